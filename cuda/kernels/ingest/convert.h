// Makes 8-bit planes of YUV, grey or packed RGB. It can halve chroma's columns and rows, but not double them.
#pragma once

#include <cstddef>

#include "cuda/kernels/primitives/tiles.h"

namespace cudah264 {

// Where one of Y, Cb and Cr comes from. Whatever the format, a value is a weighted sum of one pixel's bytes:
// that picks a byte of packed YUV, rounds a 16-bit word, or applies a row of the RGB matrix.
struct Component {
  static constexpr int kWeightBits = 16;

  const uint8_t* origin;  // Need not be aligned, though it is faster so.
  ptrdiff_t stride;
  Extent size;
  int pixel_bytes;    // 1 to 4.
  bool low_ten_bits;  // The pixel is a word, whose low 10 bits are moved to its top before it is weighted.
  int weights[4];
  int bias;

  // Chroma with twice the columns or rows of the output is filtered down. Taps sum to 4.
  bool halve_columns;
  bool halve_rows;
  int column_taps[3];  // For columns 2x - 1 to 2x + 1.
  int row_taps[4];     // For rows 2y - 1 to 2y + 2.
};

struct Convert {
  static constexpr const char* kName = "convert";
  using Tiles = Tiling<128, 4>;

  Component components[3];
  Extent size;  // Of the image. Beyond it, `out` repeats the last column and row.
  Picture out;

  [[nodiscard]] int items() const { return Tiles::count(out); }
};

}  // namespace cudah264
