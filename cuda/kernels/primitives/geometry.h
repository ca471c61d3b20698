// Where a picture's planes lie in its buffer: Cb, Cr, Y, and then a reference's three half-sample planes. In
// 4:4:4, those are three more pictures of Cb, Cr and Y. All planes have a margin, so that a block outside the
// picture is read by clamping its corner.
#pragma once

#include <cstddef>

#include "cuda/kernels/primitives/divisor.h"
#include "cuda/kernels/primitives/plane.h"

namespace cudah264 {

inline constexpr int kMargin = 16;

struct Geometry {
  int columns;  // In macroblocks.
  int rows;
  int luma_stride;
  int chroma_stride;
  int luma_bytes;
  int chroma_bytes;
  int chroma_side;  // Of a macroblock: 8, or 16 in 4:4:4.
  int phase_bytes;  // From a plane to the one that lies half a sample to its right.
  Divisor by_columns;
  Divisor by_macroblocks;

  static Geometry of(int columns, int rows, bool full_chroma = false) {
    const int chroma_side = full_chroma ? 16 : 8;
    const int luma_stride = 16 * columns + 2 * kMargin;
    const int chroma_stride = round_up(chroma_side * columns + 2 * kMargin, 16);
    const int luma_bytes = luma_stride * (16 * rows + 2 * kMargin);
    return {.columns = columns,
            .rows = rows,
            .luma_stride = luma_stride,
            .chroma_stride = chroma_stride,
            .luma_bytes = luma_bytes,
            .chroma_bytes = chroma_stride * (chroma_side * rows + 2 * kMargin),
            .chroma_side = chroma_side,
            .phase_bytes = full_chroma ? 3 * luma_bytes : luma_bytes,
            .by_columns = Divisor::of(columns),
            .by_macroblocks = Divisor::of(columns * rows)};
  }

  [[nodiscard]] PORTABLE bool full_chroma() const { return chroma_side == 16; }
  // How many planes have luma's size, and are predicted, coded and filtered as it is.
  [[nodiscard]] PORTABLE int full_planes() const { return full_chroma() ? 3 : 1; }

  [[nodiscard]] PORTABLE int macroblocks() const { return columns * rows; }
  [[nodiscard]] PORTABLE int row_of(int macroblock) const { return macroblock / by_columns; }
  [[nodiscard]] PORTABLE int column_of(int macroblock) const {
    return macroblock - row_of(macroblock) * columns;
  }
  [[nodiscard]] size_t picture_bytes() const { return size_t{2} * chroma_bytes + luma_bytes; }
  [[nodiscard]] size_t reference_bytes() const { return picture_bytes() + size_t{3} * phase_bytes; }

  [[nodiscard]] PORTABLE Plane chroma(uint8_t* buffer, int component) const {
    return {buffer + (component * chroma_bytes + kMargin * chroma_stride + kMargin), chroma_stride,
            chroma_side * columns, chroma_side * rows};
  }
  // One of full_planes(). Bit 0 of `phase` moves half a sample right, and bit 1 half a sample down.
  [[nodiscard]] PORTABLE Plane full_plane(uint8_t* buffer, int index, int phase = 0) const {
    const int before = index == 0 ? 2 : index - 1;
    return {buffer + (before * chroma_bytes + phase * phase_bytes + kMargin * luma_stride + kMargin),
            luma_stride, 16 * columns, 16 * rows};
  }
  [[nodiscard]] PORTABLE Plane luma(uint8_t* buffer, int phase = 0) const {
    return full_plane(buffer, 0, phase);
  }
  [[nodiscard]] PORTABLE Plane plane(uint8_t* buffer, int index) const {
    return index == 0 ? luma(buffer) : chroma(buffer, index - 1);
  }
};

}  // namespace cudah264
