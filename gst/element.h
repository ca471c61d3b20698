// cudah264enc.
#pragma once

#include <gst/gst.h>

#include "gst/library.h"

namespace cudah264::gst {

// A program that links the element statically passes null.
bool register_element(GstPlugin* plugin);

// Makes an element that is still in NULL work on `device`, whatever its backend property says.
void supply_device(GstElement* element, DeviceHandle device);

}  // namespace cudah264::gst
