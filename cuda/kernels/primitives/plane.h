// Pictures in device memory.
#pragma once

#include "common/support/portable.h"

namespace cudah264 {

// Samples in rows. Sample (0, 0) and the stride are aligned to 16 bytes.
struct Plane {
  uint8_t* origin;
  int stride;
  int width;
  int height;

  [[nodiscard]] PORTABLE uint8_t* at(int x, int y) const { return origin + (y * stride + x); }
};

// 4:2:0 or 4:4:4, in whole macroblocks.
struct Picture {
  Plane planes[3];

  [[nodiscard]] PORTABLE bool full_chroma() const { return planes[1].width == planes[0].width; }
};

}  // namespace cudah264
