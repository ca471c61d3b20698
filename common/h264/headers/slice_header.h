// 7.3.3
#pragma once

#include "common/h264/bit_writer.h"
#include "common/h264/headers/syntax.h"

namespace cudah264::h264 {

inline constexpr int kCabacInitIdc = 0;

constexpr int reference_lists(SliceType type) {
  if (type == SliceType::I) return 0;
  return type == SliceType::P ? 1 : 2;
}

void write_slice_header(const Sequence& sequence, const SliceHeader& header, int first_mb_in_slice,
                        BitWriter& out);

}  // namespace cudah264::h264
