// Every level is averaged straight from the full-size samples, so that no level has to wait for another.
#include "cuda/kernels/lookahead/lookahead.h"
#include "cuda/kernels/primitives/margin.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// The mean of the square of full-size samples under one sample of a level.
template <int kLevel>
DEVICE int shrink(const Plane& luma, int x, int y) {
  constexpr int kSize = 1 << kLevel;
  int total = kSize * kSize / 2;
  UNROLL for (int row = 0; row < kSize; ++row) {
    const uint8_t* at = luma.at(x * kSize, y * kSize + row);
    if constexpr (kSize == 2) {
      total = sad4(load<uint16_t>(at), 0, total);
    } else {
      UNROLL for (int i = 0; i < kSize; i += 4) total = sad4(load<uint32_t>(at + i), 0, total);
    }
  }
  return total >> (2 * kLevel);
}

template <int kLevel>
DEVICE void shrink_row(const BuildPyramid& k, int y) {
  const Plane luma = k.geometry.luma(k.source);
  const Plane level = k.geometry.pyramid(k.source, kLevel);
  const int from_y = clip3(0, level.height - 1, y);
  each_index(divide_up(level.width + 2 * kMargin, 4), [&](int word) {
    const int x = 4 * word - kMargin;
    const auto one = [&](int i) { return shrink<kLevel>(luma, clip3(0, level.width - 1, x + i), from_y); };
    store(level.at(x, y), pack4(one(0), one(1), one(2), one(3)));
  });
}

DEVICE void build_pyramid(const BuildPyramid& k, NoScratch&, int item) {
  int level = 0;
  while (item >= k.rows_at(level)) item -= k.rows_at(level++);
  const int y = item - kMargin;
  if (level == 0) fill_margin_row(k.geometry.luma(k.source), y);
  if (level == 1) shrink_row<1>(k, y);
  if (level == 2) shrink_row<2>(k, y);
  if (level == 3) shrink_row<3>(k, y);
}

}  // namespace

WARP_KERNEL(BuildPyramid, NoScratch, build_pyramid)

}  // namespace cudah264
