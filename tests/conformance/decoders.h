// Two independent decoders, and a comparison that names where pictures differ.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <vector>

#include "common/h264/headers/syntax.h"

namespace cudah264::conformance {

using Bytes = std::vector<uint8_t>;
using Pictures = std::vector<Bytes>;  // Cropped I420 or Y444, in display order.

struct Stream {
  h264::VideoFormat format;
  std::vector<Bytes> access_units;  // In the byte-stream format.
};

// Runs the ffmpeg program once for all the streams, since it is slow to start. Unless they are `damaged`,
// anything that it complains of fails the test.
std::vector<Pictures> decode_with_ffmpeg(const std::vector<Stream>& streams, bool damaged = false);

// Not for B-frames, which OpenH264 2.3 decodes wrongly, nor for High 4:4:4, which it lacks.
// Any error fails the test, unless it `conceals` them.
Pictures decode_with_openh264(const Stream& stream, bool conceals = false);

// A failure names the first frame and macroblock that differ.
testing::AssertionResult same_pictures(const h264::VideoFormat& format, const Pictures& expected,
                                       const Pictures& actual);

double psnr(const Bytes& a, const Bytes& b);

}  // namespace cudah264::conformance
