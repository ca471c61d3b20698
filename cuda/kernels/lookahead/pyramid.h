// Where the levels of a source's pyramid lie in their buffer, and their vectors in a field of coarse motion.
#pragma once

#include "cuda/kernels/primitives/geometry.h"

namespace cudah264 {

inline constexpr int kPyramidLevels = 3;  // Below full size.

// Luma halved `number` times, with a margin, in blocks of 8x8. A block has a parent on the level above, but
// at the top.
struct PyramidLevel {
  int number;  // From 1.
  int columns;
  int rows;
  int first_vector;  // Its place in a field. The parents' vectors follow this level's.
  Divisor by_columns;
  Divisor by_blocks;
  int origin;  // These four make the level's Plane.
  int stride;
  int width;
  int height;

  [[nodiscard]] PORTABLE int blocks() const { return columns * rows; }
  [[nodiscard]] PORTABLE Plane plane(uint8_t* buffer) const {
    return {buffer + origin, stride, width, height};
  }
};

struct Pyramid {
  PyramidLevel levels[kPyramidLevels];  // From the largest.
  int bytes;
  int vectors;  // In a field.

  static Pyramid of(const Geometry& geometry) {
    Pyramid pyramid{};
    for (int number = 1; number <= kPyramidLevels; ++number) {
      const int columns = ((geometry.columns - 1) >> (number - 1)) + 1;
      const int rows = ((geometry.rows - 1) >> (number - 1)) + 1;
      const int width = 16 * geometry.columns >> number;
      const int height = 16 * geometry.rows >> number;
      const int stride = round_up(width + 2 * kMargin, 16);
      pyramid.levels[number - 1] = {.number = number,
                                    .columns = columns,
                                    .rows = rows,
                                    .first_vector = pyramid.vectors,
                                    .by_columns = Divisor::of(columns),
                                    .by_blocks = Divisor::of(columns * rows),
                                    .origin = pyramid.bytes + kMargin * stride + kMargin,
                                    .stride = stride,
                                    .width = width,
                                    .height = height};
      pyramid.bytes += stride * (height + 2 * kMargin);
      pyramid.vectors += columns * rows;
    }
    return pyramid;
  }
};

}  // namespace cudah264
