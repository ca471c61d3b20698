// A plane's edge samples, repeated outwards.
#pragma once

#include "cuda/kernels/primitives/geometry.h"
#include "cuda/warp/warp.h"

namespace cudah264 {

// The four samples at x, a multiple of four, without reading outside the plane.
DEVICE uint32_t load4_clamped(const Plane& plane, int x, int y) {
  const int inside = clip3(0, plane.width - 4, x);
  const auto word = load<uint32_t>(plane.at(inside, clip3(0, plane.height - 1, y)));
  if (x == inside) return word;
  return (x < 0 ? word & 255 : word >> 24) * 0x01010101;
}

// The whole warp fills what of row y lies in the margin.
DEVICE void fill_margin_row(const Plane& plane, int y) {
  const int skipped = y >= 0 && y < plane.height ? plane.width : 0;
  each_index((plane.width - skipped + 2 * kMargin) / 4, [&](int word) {
    const int x = 4 * word - kMargin + (4 * word < kMargin ? 0 : skipped);
    store(plane.at(x, y), load4_clamped(plane, x, y));
  });
}

}  // namespace cudah264
