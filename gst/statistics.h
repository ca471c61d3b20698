// The stats property and the frame-stats messages.
#pragma once

#include "gst/handles.h"
#include "gst/library.h"

namespace cudah264::gst {

// `device` is null where the element has never had one.
Owned<GstStructure> stream_statistics(cudah264_encoder* encoder, const cudah264_device_info* device);

Owned<GstStructure> frame_statistics(const cudah264_packet& packet);

}  // namespace cudah264::gst
