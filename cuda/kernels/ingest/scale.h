// A separable resampler: first to the new height, then to the new width.
#pragma once

#include "cuda/kernels/primitives/tiles.h"

namespace cudah264 {

// A filter for each output position along one axis of a plane.
struct Taps {
  static constexpr int kWeightBits = 14;

  const int* first;    // By output position. All `count` taps lie within the input.
  const int* weights;  // By tap, then by output position.
  int count;
  int positions;
};

// Planes of the input's width and the output's height. They keep the filter's overshoot and a fraction.
struct HalfScaled {
  static constexpr int kFractionBits = 6;

  int16_t* planes[3];
  Extent sizes[2];  // Of luma and chroma, in whole macroblocks.

  [[nodiscard]] PORTABLE int stride(int plane) const { return sizes[lesser(plane, 1)].width; }
  [[nodiscard]] PORTABLE int16_t* at(int plane, int x, int y) const {
    return planes[plane] + (y * stride(plane) + x);
  }
};

struct ScaleHeight {
  static constexpr const char* kName = "scale-height";
  using Tiles = Tiling<256, 1>;

  Picture in;
  Taps taps[2];  // Luma and chroma.
  HalfScaled out;

  [[nodiscard]] int items() const { return Tiles::count(out.sizes[0], out.sizes[1]); }
};

struct ScaleWidth {
  static constexpr const char* kName = "scale-width";
  using Tiles = Tiling<32, 8>;

  HalfScaled in;
  Taps taps[2];
  Picture out;

  [[nodiscard]] int items() const { return Tiles::count(out); }
};

}  // namespace cudah264
