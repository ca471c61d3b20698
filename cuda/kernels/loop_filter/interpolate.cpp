// The half-sample positions of 8.4.2.2.1. A lane makes four columns of a strip, sliding the six-tap filter
// down them.
#include "cuda/kernels/loop_filter/loop_filter.h"
#include "cuda/kernels/primitives/margin.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

DEVICE int six_tap(int a, int b, int c, int d, int e, int f) { return a + f - 5 * (b + e) + 20 * (c + d); }

DEVICE void interpolate_columns(const Interpolate& k, int plane, int x, int top) {
  constexpr int kLines = Interpolate::kStripHeight + 5;
  const Plane luma = k.geometry.full_plane(k.samples, plane);
  uint32_t samples[kLines];
  int across[kLines][4];
  UNROLL for (int line = 0; line < kLines; ++line) {
    const int y = top + line - 2;
    const uint32_t before = load4_clamped(luma, x - 4, y);
    const uint32_t here = samples[line] = load4_clamped(luma, x, y);
    const uint32_t after = load4_clamped(luma, x + 4, y);
    across[line][0] = dot4(before, pack4(0, 0, 1, -5), dot4(here, pack4(20, 20, -5, 1), 0));
    across[line][1] =
        dot4(before, pack4(0, 0, 0, 1), dot4(here, pack4(-5, 20, 20, -5), dot4(after, pack4(1, 0, 0, 0), 0)));
    across[line][2] = dot4(here, pack4(1, -5, 20, 20), dot4(after, pack4(-5, 1, 0, 0), 0));
    across[line][3] = dot4(here, pack4(0, 1, -5, 20), dot4(after, pack4(20, -5, 1, 0), 0));
  }
  UNROLL for (int row = 0; row < Interpolate::kStripHeight; ++row) {
    const int y = top + row;
    const auto put = [&](int phase, int shift, auto value_of) {
      const auto one = [&](int i) { return clip_sample((value_of(i) + (1 << (shift - 1))) >> shift); };
      store(k.geometry.full_plane(k.samples, plane, phase).at(x, y), pack4(one(0), one(1), one(2), one(3)));
    };
    const auto down = [&](auto at) {
      return six_tap(at(row), at(row + 1), at(row + 2), at(row + 3), at(row + 4), at(row + 5));
    };
    put(1, 5, [&](int i) { return across[row + 2][i]; });
    put(2, 5, [&](int i) { return down([&](int line) { return byte_of(samples[line], i); }); });
    put(3, 10, [&](int i) { return down([&](int line) { return across[line][i]; }); });
    if (x < 0 || x >= luma.width || y < 0 || y >= luma.height) store(luma.at(x, y), samples[row + 2]);
  }
}

DEVICE void interpolate(const Interpolate& k, NoScratch&, int item) {
  const int plane = int{item >= k.strips()} + int{item >= 2 * k.strips()};
  if (plane > 0 && !k.geometry.full_chroma()) {
    for (int component = 0; component < 2; ++component) {
      fill_margin_row(k.geometry.chroma(k.samples, component), item - k.strips() - kMargin);
    }
    return;
  }
  const int strip = item - plane * k.strips();
  each_lane([&](int lane) {
    const int x = strip % k.strips_across() * Interpolate::kStripWidth + 4 * lane;
    if (x >= k.geometry.luma_stride) return;
    interpolate_columns(k, plane, x - kMargin,
                        strip / k.strips_across() * Interpolate::kStripHeight - kMargin);
  });
}

}  // namespace

WARP_KERNEL(Interpolate, NoScratch, interpolate)

}  // namespace cudah264
