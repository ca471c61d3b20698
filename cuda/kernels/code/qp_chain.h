// 7.4.5: a macroblock that sends no QP has that of the last one in its slice that did.
#pragma once

#include "cuda/kernels/primitives/picture_views.h"
#include "cuda/warp/warp.h"

namespace cudah264 {

struct QpChain {
  const PictureLayout& layout;
  const h264::Macroblock* records;  // These two are as in CodedOutput.
  const uint32_t* last_qps;
  int slice_qp;

  // The QP that holds after so many macroblocks of a row. The whole warp calls this.
  [[nodiscard]] DEVICE int after(int row, int macroblocks) const {
    const Geometry& geometry = layout.geometry;
    const h264::Macroblock* own = records + row * geometry.columns;
    int found = static_cast<int>(last_qps[row]);
    if (found >> 8 > macroblocks) {
      found = last_not_zero(0, macroblocks, [&](int x) {
        return h264::sends_qp(own[x].type, own[x].coded_block_pattern) ? 256 | own[x].qp : 0;
      });
    }
    if (found == 0) {
      const int slice = h264::slice_of_row(row, layout.slices, geometry.rows);
      found = last_not_zero(h264::first_row_of_slice(slice, layout.slices, geometry.rows), row,
                            [&](int y) { return static_cast<int>(last_qps[y]); });
    }
    return found != 0 ? found & 255 : slice_qp;
  }

 private:
  // The last value that is not zero among value_at(first) to value_at(end - 1), or zero.
  template <class F>
  DEVICE static int last_not_zero(int first, int end, F value_at) {
    NO_UNROLL for (; end > first; end -= kLanes) {
      const auto values =
          per_lane([&](int lane) { return end - 1 - lane >= first ? value_at(end - 1 - lane) : 0; });
      const uint32_t found = ballot([&](int lane) { return values[lane] != 0; });
      if (found != 0) return from_lane(values, lowest_bit(found));
    }
    return 0;
  }
};

}  // namespace cudah264
