// Removes noise in space, as the small coefficients of overlapping 8x8 cosine transforms, and then in time,
// by leaning towards the previous result where the picture has all but stood still.
#pragma once

#include "cuda/kernels/primitives/tiles.h"

namespace cudah264 {

struct Denoise {
  static constexpr const char* kName = "denoise";
  using Tiles = Tiling<56, 24>;

  Picture in;
  Picture out;
  Picture previous;  // Becomes a copy of `out`.
  bool has_previous;
  int sigma_tenths;  // The noise to expect, from 1 to 100.

  [[nodiscard]] int items() const { return Tiles::count(out); }
};

}  // namespace cudah264
