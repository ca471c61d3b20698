// What a buffer's metas mean to the encoder, and which of them travel on.
#pragma once

#include <vector>

#include "gst/handles.h"
#include "gst/library.h"
#include "gst/properties/properties.h"

namespace cudah264::gst {

struct SeiMessages {
  std::vector<std::vector<uint8_t>> payloads;
  std::vector<cudah264_sei> messages;  // These point into the payloads.
};

SeiMessages sei_from_metas(GstBuffer* buffer, CaptionMode captions);

// Clipped to `visible`, and counted from its corner.
std::vector<cudah264_region> regions_from_metas(GstBuffer* buffer, const GstVideoRectangle& visible);

// A buffer with the metas that still hold for the coded picture, and no pixels. The base class copies metas
// when a frame is finished; with this in the input's place, upstream has its memory back long before.
Owned<GstBuffer> metas_alone(GstBuffer* buffer, const GstVideoInfo& input, const cudah264_stream_info& coded,
                             const PropertySnapshot& properties);

// The custom meta GstCudaH264FrameMeta tells a packet's temporal layer, and whether it repairs a loss.
void register_frame_meta();
void add_frame_meta(GstBuffer* buffer, const cudah264_packet& packet);

}  // namespace cudah264::gst
