// Finds a buffer's pixels for the library.
#pragma once

#include <memory>

#include "gst/handles.h"
#include "gst/library.h"
#include "gst/memory/placement.h"

namespace cudah264::gst {

// The part of a buffer's frame that is shown.
GstVideoRectangle visible_part(GstBuffer* buffer, const GstVideoInfo& info);

// Maps the buffer for as long as the result lasts, and fills in the frame's size, planes and memory. Memory
// that `device` cannot reach is read through the host. Throws a Failure where the buffer holds no whole
// frame.
std::shared_ptr<GstVideoFrame> map_pixels(GstBuffer* buffer, const GstVideoInfo& info,
                                          const ChosenDevice& device, cudah264_frame& frame);

}  // namespace cudah264::gst
