// How the filters ahead of the encoder share a picture among warps: an item is a tile of one plane.
#pragma once

#include "cuda/kernels/primitives/plane.h"

namespace cudah264 {

struct Extent {
  int width;
  int height;

  // Of plane 0, 1 or 2 of a 4:2:0 picture of this size.
  [[nodiscard]] PORTABLE Extent of_plane(int plane) const {
    return plane == 0 ? *this : Extent{(width + 1) / 2, (height + 1) / 2};
  }
};

PORTABLE Extent extent_of(const Picture& picture) {
  return {picture.planes[0].width, picture.planes[0].height};
}

struct Tile {
  int plane;
  int x;
  int y;
};

template <int kTileWidth, int kTileHeight>
struct Tiling {
  static constexpr int kWidth = kTileWidth;
  static constexpr int kHeight = kTileHeight;

  PORTABLE static int count_in(Extent plane) {
    return divide_up(plane.width, kWidth) * divide_up(plane.height, kHeight);
  }
  PORTABLE static int count(Extent picture) { return count_in(picture) + 2 * count_in(picture.of_plane(1)); }

  PORTABLE static Tile locate(Extent picture, int item) {
    int plane = 0;
    for (; item >= count_in(picture.of_plane(plane)); ++plane) item -= count_in(picture.of_plane(plane));
    const int columns = divide_up(picture.of_plane(plane).width, kWidth);
    return {plane, item % columns * kWidth, item / columns * kHeight};
  }
};

// A quad is four samples from a multiple of four. Beyond `width` a row repeats its last sample: the quad at
// `x` is made by working out the one at last_quad(x, width) and passing it through repeat_edge().
PORTABLE int last_quad(int x, int width) { return lesser(x, (width - 1) & ~3); }

PORTABLE uint32_t repeat_edge(uint32_t quad, int x, int width) {
  if (x + 4 <= width) return quad;
  const uint32_t repeated = ((quad >> (8 * ((width - 1) & 3))) & 255) * 0x01010101;
  const uint32_t beyond = ~0U << (8 * greater(width - x, 0));
  return (quad & ~beyond) | (repeated & beyond);
}

}  // namespace cudah264
