// How the filters ahead of the encoder share a picture among warps: an item is a tile of one plane.
#pragma once

#include "cuda/kernels/primitives/plane.h"

namespace cudah264 {

// How many times chroma's columns and rows are halved. The default is 4:2:0.
struct Subsampling {
  int across = 1;
  int down = 1;
  bool operator==(const Subsampling&) const = default;
};
inline constexpr Subsampling kFullChroma{0, 0};

struct Extent {
  int width;
  int height;
  bool operator==(const Extent&) const = default;

  // Of plane 0, 1 or 2 of a picture of this size.
  [[nodiscard]] PORTABLE Extent of_plane(int plane, Subsampling chroma = {}) const {
    if (plane == 0) return *this;
    return {(width + chroma.across) >> chroma.across, (height + chroma.down) >> chroma.down};
  }
};

PORTABLE Extent extent_of(const Picture& picture, int plane = 0) {
  return {picture.planes[plane].width, picture.planes[plane].height};
}

PORTABLE Subsampling subsampling_of(const Picture& picture) {
  return {picture.full_chroma() ? 0 : 1, picture.planes[1].height == picture.planes[0].height ? 0 : 1};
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
  PORTABLE static int count(Extent luma, Extent chroma) { return count_in(luma) + 2 * count_in(chroma); }
  PORTABLE static int count(const Picture& picture) {
    return count(extent_of(picture), extent_of(picture, 1));
  }

  PORTABLE static Tile locate(Extent luma, Extent chroma, int item) {
    int plane = 0;
    for (; item >= count_in(plane == 0 ? luma : chroma); ++plane)
      item -= count_in(plane == 0 ? luma : chroma);
    const int columns = divide_up(plane == 0 ? luma.width : chroma.width, kWidth);
    return {plane, item % columns * kWidth, item / columns * kHeight};
  }
  PORTABLE static Tile locate(const Picture& picture, int item) {
    return locate(extent_of(picture), extent_of(picture, 1), item);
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
