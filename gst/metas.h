// What a buffer's metas mean to the encoder, and which of them travel on.
#pragma once

#include <vector>

#include "common/pipeline/image.h"
#include "gst/handles.h"
#include "gst/properties/settings.h"

namespace cudah264::gst {

h264::Sei sei_from_metas(GstBuffer* buffer, CaptionMode captions);

// Clipped to `visible`, and counted from its corner.
std::vector<Region> regions_from_metas(GstBuffer* buffer, const GstVideoRectangle& visible);

// A buffer with the metas that still hold for the coded picture, and no pixels. The base class copies metas
// when a frame is finished; with this in the input's place, upstream has its memory back long before.
Owned<GstBuffer> metas_alone(GstBuffer* buffer, const GstVideoInfo& input, const h264::VideoFormat& coded,
                             const Settings& settings);

}  // namespace cudah264::gst
