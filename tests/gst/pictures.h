// Raw frames to encode, and measures of what comes back.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gst/handles.h"

namespace cudah264::test {

using gst::own;
using gst::Owned;
using Bytes = std::vector<uint8_t>;
using Buffers = std::vector<Owned<GstBuffer>>;

inline constexpr GstClockTime kFrameTime = 40 * GST_MSECOND;

// At 25 frames a second. `more` is further fields, which may replace the frame rate.
std::string raw_caps(const std::string& format = "I420", int width = 64, int height = 48,
                     const std::string& more = "");
GstVideoInfo info_of(const std::string& caps);

// A textured scene that drifts with `index`, stamped index * kFrameTime. `noise` is the reach of added grain.
Owned<GstBuffer> scene(const std::string& caps, int index, int noise = 0);

// By GStreamer's own converter, which also scales.
Owned<GstBuffer> convert(GstBuffer* buffer, const GstVideoInfo& from, const GstVideoInfo& to);

// The planes of an I420 frame, with no padding.
Bytes packed(GstBuffer* buffer, const GstVideoInfo& info);

Bytes bytes_of(GstBuffer* buffer);
Bytes bytes_of(const Buffers& buffers);
double psnr(const Bytes& first, const Bytes& second);

}  // namespace cudah264::test
