// Keeps a frame's first field, and makes the other rows as they were at its time. The second fields of this
// frame and of the one before lie on either side of that time, so no later frame is needed.
#pragma once

#include "cuda/kernels/primitives/tiles.h"

namespace cudah264 {

struct Deinterlace {
  static constexpr const char* kName = "deinterlace";
  using Tiles = Tiling<128, 4>;

  Picture in;
  Picture previous;  // The frame before, as it came in.
  Picture out;       // Rows below `size` are not written.
  Extent size;       // Of the image.
  int kept_parity;   // 0 where the top field is the first.
  bool has_previous;

  [[nodiscard]] int items() const { return Tiles::count(out); }
};

}  // namespace cudah264
