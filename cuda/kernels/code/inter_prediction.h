// Inter prediction (8.4.2), from references whose half-sample planes Interpolate has made.
#pragma once

#include "cuda/kernels/primitives/samples.h"

namespace cudah264 {

// Every quarter-sample position is the mean of two on the half-sample grid, which may be the same one.
// These count bytes from the origin of the whole-sample plane.
struct SamplePair {
  int first;
  int second;
};

// Finds the two blocks whose mean predicts a block of up to eight by four samples at (x, y).
DEVICE SamplePair locate(const Geometry& geometry, int x, int y, Motion motion) {
  const int corner = clip3(-12, 16 * geometry.rows + 2, y + (motion.y() >> 2)) * geometry.luma_stride +
                     clip3(-12, 16 * geometry.columns + 2, x + (motion.x() >> 2));
  const auto at = [&](int half_x, int half_y) {
    return corner + ((half_x & 1) + 2 * (half_y & 1)) * geometry.phase_bytes +
           (half_y >> 1) * geometry.luma_stride + (half_x >> 1);
  };
  const int quarter_x = motion.x() & 3;
  const int quarter_y = motion.y() & 3;
  // Positions e and r lie between an integer and a centre sample, but take the other diagonal.
  const int crossed = quarter_x == quarter_y ? quarter_x & 1 : 0;
  return {at(quarter_x >> 1, (quarter_y + crossed) >> 1),
          at((quarter_x + 1) >> 1, (quarter_y + 1 - crossed) >> 1)};
}

DEVICE Block4 predict_block(const Geometry& geometry, const Reference& reference, int x, int y,
                            Motion motion) {
  const SamplePair pair = locate(geometry, x, y, motion);
  const uint8_t* origin = geometry.luma(reference.samples).origin;
  const SkewedRows first(origin, pair.first, geometry.luma_stride);
  Block4 block;
  UNROLL for (int row = 0; row < 4; ++row) block.rows[row] = first.four(row);
  if (pair.second != pair.first) {
    const SkewedRows second(origin, pair.second, geometry.luma_stride);
    UNROLL for (int row = 0; row < 4; ++row) block.rows[row] = average4(block.rows[row], second.four(row));
  }
  if (reference.weighted) {
    UNROLL for (uint32_t& row : block.rows) row =
        weigh4(row, reference.weights.scale[0], reference.weights.offset[0]);
  }
  return block;
}

template <class Mode>
DEVICE SampleRows predict_rows(const Geometry& geometry, const ReferenceLists& references, const Place& place,
                               int plane, int lane, int list, Motion motion) {
  const Reference& reference = references.entries[list][motion.ref()];
  const RowPlace at = row_place(lane);
  const SamplePair pair = locate(geometry, 16 * place.column + at.x, 16 * place.row + at.y, motion);
  const uint8_t* origin = geometry.full_plane(reference.samples, plane).origin;
  const Bytes8 first = SkewedRows(origin, pair.first, 0).eight(0);
  const Bytes8 second = SkewedRows(origin, pair.second, 0).eight(0);
  SampleRows rows{{average4(first.low, second.low), average4(first.high, second.high)}, 0};
  if constexpr (Mode::kSmallChroma) {
    const Plane small = geometry.chroma(reference.samples, at.component);
    const SkewedRows chroma(
        small, clip3(-8, 8 * geometry.columns, 8 * place.column + at.chroma_x + (motion.x() >> 3)),
        clip3(-8, 8 * geometry.rows, 8 * place.row + at.chroma_y + (motion.y() >> 3)));
    rows.chroma = bilinear4(chroma.five(0), chroma.five(1), motion.x() & 7, motion.y() & 7);
  }
  return rows;
}

// 8.4.2.3.2 with explicit weights. Where one list is used, it stands for both.
DEVICE SampleRows weigh_rows(const SampleRows& past, const h264::Weights& past_weights,
                             const SampleRows& future, const h264::Weights& future_weights, int full_plane,
                             int component) {
  const auto weigh = [&](uint32_t first, uint32_t second, int plane) {
    const int offset = (past_weights.offset[plane] + future_weights.offset[plane] + 1) >> 1;
    const auto one = [&](int i) {
      return times_byte(past_weights.scale[plane], first, i,
                        times_byte(future_weights.scale[plane], second, i, 64 + 128 * offset)) >>
             7;
    };
    return clip4(one(0), one(1), one(2), one(3));
  };
  return {{weigh(past.luma.low, future.luma.low, full_plane),
           weigh(past.luma.high, future.luma.high, full_plane)},
          weigh(past.chroma, future.chroma, 1 + component)};
}

template <class Mode>
DEVICE void predict_plane(const Geometry& geometry, const ReferenceLists& references, const Place& place,
                          const h264::MacroblockMotion& motion, int plane, Samples& prediction) {
  const bool any_both = ballot([&](int lane) {
                          return motion.lists[0][lane / 8].used() && motion.lists[1][lane / 8].used();
                        }) != 0;
  each_lane([&](int lane) {
    const Motion past = motion.lists[0][lane / 8];
    const Motion future = motion.lists[1][lane / 8];
    const int list = past.used() ? 0 : 1;
    const Motion first = past.used() ? past : future;
    const bool both = past.used() && future.used();
    const auto predict = [&](int from, Motion by) {
      return predict_rows<Mode>(geometry, references, place, plane, lane, from, by);
    };
    SampleRows rows;
    SampleRows other;
    if (any_both) {  // With no branch between them, the two wait for memory together.
      rows = predict(list, first);
      other = predict(both ? 1 : list, both ? future : first);
    } else {
      rows = other = predict(list, first);
    }
    const Reference& one = references.entries[list][first.ref()];
    const Reference& two = both ? references.entries[1][future.ref()] : one;
    if (one.weighted || two.weighted) {
      rows = weigh_rows(rows, one.weights, other, two.weights, plane, row_place(lane).component);
    } else if (both) {
      const int weight = references.second_weights[past.ref()][future.ref()];
      rows = {
          {blend4(rows.luma.low, other.luma.low, weight), blend4(rows.luma.high, other.luma.high, weight)},
          blend4(rows.chroma, other.chroma, weight)};
    }
    if constexpr (!Mode::kSmallChroma) rows.chroma = 0;
    put_rows(prediction, lane, rows);
  });
}

// The whole warp predicts a macroblock's luma and chroma, from one list or both in each quadrant.
template <class Mode>
DEVICE void predict_inter(const Geometry& geometry, const ReferenceLists& references, const Place& place,
                          const h264::MacroblockMotion& motion, Planes<Mode>& prediction) {
  NO_UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane)
      predict_plane<Mode>(geometry, references, place, motion, plane, prediction[plane]);
}

}  // namespace cudah264
