// A team matches one block. Its warps share the window's rows, 16 by 2 positions at a time.
#include "cuda/kernels/lookahead/pyramid_matcher.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kWarps = 4;

struct Scratch {
  int costs[kWarps];
  Vector vectors[kWarps];
};

DEVICE void search_window(const SearchWindow& k, Scratch& scratch, int item) {
  const SearchPyramid::Pair& pair = k.pairs[item / k.blocks()];
  const int block = item % k.blocks();
  each_warp<kWarps>([&](int warp) {
    Matcher matcher(k, pair, block % k.columns_at(k.level), block / k.columns_at(k.level), {0, 0});
    const int range = matcher.range();
    for (int top = 2 * warp - range; top < range; top += 2 * kWarps) {
      for (int left = -range; left < range; left += 16) {
        matcher.improve([&](int lane) { return Vector{left + lane % 16, top + lane / 16}; });
      }
    }
    once([&] {
      scratch.costs[warp] = matcher.cost();
      scratch.vectors[warp] = matcher.best();
    });
  });
  int best = 0;
  for (int warp = 1; warp < kWarps; ++warp) best = scratch.costs[warp] < scratch.costs[best] ? warp : best;
  first_warp([&] {
    once([&] {
      pair.field[(k.level - 1) * k.geometry.macroblocks() + block] = {
          static_cast<int16_t>(scratch.vectors[best].x), static_cast<int16_t>(scratch.vectors[best].y)};
    });
  });
}

}  // namespace

TEAM_KERNEL(SearchWindow, Scratch, kWarps, search_window)

}  // namespace cudah264
