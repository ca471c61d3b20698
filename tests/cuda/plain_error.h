// The plain version of the price of a quiet macroblock.
#pragma once

#include "common/h264/tables/transform.h"
#include "cuda/kernels/primitives/ranked.h"
#include "tests/cuda/plain_coding.h"

namespace cudah264::plain {

// In (quantiser step / 64)^2. It is rounded and bounded for each row of a quadrant, with its four chroma
// samples.
inline int squared_error(const Pixels& source, const Pixels& prediction, const MacroblockQp& qp) {
  const auto error = [&](int plane, int left, int y, int count) {
    const int own_qp = plane == 0 ? qp.qp : qp.chroma_qp;
    const int64_t forward = h264::scale_4x4(own_qp % 6, 0).forward;
    int64_t total = 0;
    for (int x = left; x < left + count; ++x) {
      const int64_t difference = source[plane][y][x] - prediction[plane][y][x];
      total += difference * difference;
    }
    return total * (forward * forward >> 2 * (own_qp / 6));
  };
  int64_t total = 0;
  for (int quadrant = 0; quadrant < 4; ++quadrant) {
    for (int row = 0; row < 8; ++row) {
      const int64_t share = error(0, 8 * (quadrant % 2), 8 * (quadrant / 2) + row, 8) +
                            error(1 + row / 4, 4 * (quadrant % 2), 4 * (quadrant / 2) + row % 4, 4);
      total += std::min<int64_t>(share >> 14, kUnaffordable / 256);
    }
  }
  return static_cast<int>(total);
}

}  // namespace cudah264::plain
