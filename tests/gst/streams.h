// Reads coded streams, with FFmpeg's decoder and GStreamer's parser.
#pragma once

#include <gst/codecparsers/gsth264parser.h>

#include <vector>

#include "tests/gst/pictures.h"

namespace cudah264::test {

// Packed I420 pictures in display order.
std::vector<Bytes> decode(const GstCaps* caps, const Buffers& stream);
Bytes joined(const std::vector<Bytes>& pictures);

struct ParsedUnit {
  std::vector<int> nal_types;
  Bytes sps_bytes;
  GstH264SPS sps{};  // Where the unit has one.
  bool cabac = false;
  bool transform_8x8 = false;
  bool b_slices = false;
  int slices = 0;
  int qp = 0;
  int idr_pic_id = -1;  // Below 0 where it is no IDR.
};

// Of a byte stream.
std::vector<ParsedUnit> parse_units(const Buffers& stream);

// The display positions, by kFrameTime from the first buffer, of the buffers that are not delta units.
std::vector<int> key_frames(const Buffers& stream);

bool contains(GstBuffer* buffer, const Bytes& wanted);

}  // namespace cudah264::test
