// The contexts of residual() (7.3.5.3).
#pragma once

#include "common/h264/entropy/cabac_bin.h"

namespace cudah264::h264::cabac {

// A ctxBlockCat: the first ctxIdx of each syntax element (Tables 9-34 and 9-40).
struct Category {
  int coded_block_flag;
  int significant;
  int last;
  int level;
  int first_position;
  int coefficients;

  // From one of luma's, the same for Cb or Cr in 4:4:4.
  [[nodiscard]] PORTABLE constexpr Category in_plane(int plane) const {
    const int by = plane * kPlaneStride;
    return {coded_block_flag + by, significant + by, last + by, level + by, first_position, coefficients};
  }
};

inline constexpr Category kLumaDc{85, 105, 166, 227, 0, 16};
inline constexpr Category kLumaAc{89, 120, 181, 237, 1, 15};
inline constexpr Category kLuma4x4{93, 134, 195, 247, 0, 16};
inline constexpr Category kChromaDc{97, 149, 210, 257, 0, 4};
inline constexpr Category kChromaAc{101, 152, 213, 266, 1, 15};
inline constexpr Category kLuma8x8{kCodedBlockFlag8x8, 402, 417, 426, 0, 64};

// Table 9-43, for frames.
inline constexpr uint8_t kSignificantInc8x8[64] = {
    0,  1,  2, 3, 4, 5,  5,  4,  4,  3, 3, 4,  4,  4,  5,  5,  4,  4,  4,  4,  3,
    3,  6,  7, 7, 7, 8,  9,  10, 9,  8, 7, 7,  6,  11, 12, 13, 11, 6,  7,  8,  9,
    14, 10, 9, 8, 6, 11, 12, 13, 11, 6, 9, 14, 10, 9,  11, 12, 13, 11, 14, 10, 12};
inline constexpr uint8_t kLastInc8x8[64] = {0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2,
                                            2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4,
                                            4, 4, 4, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 7, 7, 7, 7, 8, 8, 8};

}  // namespace cudah264::h264::cabac
