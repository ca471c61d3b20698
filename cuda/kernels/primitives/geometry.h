// Where a picture's planes lie in its buffer: Cb, Cr, Y, and then a source's pyramid or a reference's three
// half-sample planes. All have a margin, so that a block outside the picture is read by clamping its corner.
#pragma once

#include <cstddef>

#include "cuda/kernels/primitives/plane.h"

namespace cudah264 {

inline constexpr int kMargin = 16;
inline constexpr int kPyramidLevels = 3;  // Below full size.

struct Geometry {
  int columns;  // In macroblocks.
  int rows;
  int luma_stride;
  int chroma_stride;
  int luma_bytes;
  int chroma_bytes;

  static Geometry of(int columns, int rows) {
    const int luma_stride = 16 * columns + 2 * kMargin;
    const int chroma_stride = round_up(8 * columns + 2 * kMargin, 16);
    return {columns,
            rows,
            luma_stride,
            chroma_stride,
            luma_stride * (16 * rows + 2 * kMargin),
            chroma_stride * (8 * rows + 2 * kMargin)};
  }

  [[nodiscard]] PORTABLE int macroblocks() const { return columns * rows; }
  [[nodiscard]] size_t picture_bytes() const { return size_t{2} * chroma_bytes + luma_bytes; }
  [[nodiscard]] size_t source_bytes() const { return picture_bytes() + pyramid_bytes(kPyramidLevels); }
  [[nodiscard]] size_t reference_bytes() const { return picture_bytes() + size_t{3} * luma_bytes; }

  [[nodiscard]] PORTABLE Plane chroma(uint8_t* buffer, int component) const {
    return {buffer + (component * chroma_bytes + kMargin * chroma_stride + kMargin), chroma_stride,
            8 * columns, 8 * rows};
  }
  // Bit 0 of `phase` moves half a sample right, and bit 1 half a sample down.
  [[nodiscard]] PORTABLE Plane luma(uint8_t* buffer, int phase = 0) const {
    return {buffer + (2 * chroma_bytes + phase * luma_bytes + kMargin * luma_stride + kMargin), luma_stride,
            16 * columns, 16 * rows};
  }
  [[nodiscard]] PORTABLE Plane plane(uint8_t* buffer, int index) const {
    return index == 0 ? luma(buffer) : chroma(buffer, index - 1);
  }
  // Luma halved `level` times, from 1.
  [[nodiscard]] PORTABLE Plane pyramid(uint8_t* buffer, int level) const {
    const int stride = pyramid_stride(level);
    return {buffer + (2 * chroma_bytes + luma_bytes + pyramid_bytes(level - 1) + kMargin * stride + kMargin),
            stride, 16 * columns >> level, 16 * rows >> level};
  }

  [[nodiscard]] PORTABLE int pyramid_stride(int level) const {
    return level == 1 ? chroma_stride : round_up((16 * columns >> level) + 2 * kMargin, 16);
  }
  // Of the first so many levels.
  [[nodiscard]] PORTABLE int pyramid_bytes(int levels) const {
    int bytes = 0;
    for (int level = 1; level <= kPyramidLevels; ++level) {
      if (level <= levels) bytes += pyramid_stride(level) * ((16 * rows >> level) + 2 * kMargin);
    }
    return bytes;
  }
};

}  // namespace cudah264
