#include "cuda/kernels/ingest/scale.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// A lane makes eight samples of a row, so the warp shares its weights.
DEVICE void scale_height(const ScaleHeight& kernel, NoScratch& /*scratch*/, int item) {
  constexpr int kShift = Taps::kWeightBits - HalfScaled::kFractionBits;
  const Tile tile = ScaleHeight::Tiles::locate(kernel.out.sizes[0], kernel.out.sizes[1], item);
  const Plane& in = kernel.in.planes[tile.plane];
  const Taps& taps = kernel.taps[lesser(tile.plane, 1)];
  const int first = taps.first[tile.y];

  each_lane([&](int lane) {
    const int x = tile.x + 8 * lane;
    if (x >= in.width) return;
    int sums[8] = {};
    for (int tap = 0; tap < taps.count; ++tap) {
      const int weight = taps.weights[tap * taps.positions + tile.y];
      const auto samples = load<Bytes8>(in.at(x, first + tap));
      UNROLL for (int i = 0; i < 8; ++i) sums[i] +=
          weight * byte_of(i < 4 ? samples.low : samples.high, i % 4);
    }
    const auto half_word = [&](int i) {
      return uint32_t{static_cast<uint16_t>((sums[i] + (1 << (kShift - 1))) >> kShift)};
    };
    Bytes16 pairs{};
    UNROLL for (int i = 0; i < 4; ++i) pairs.words[i] = half_word(2 * i) | half_word(2 * i + 1) << 16;
    store(kernel.out.at(tile.plane, x, tile.y), pairs);
  });
}

// A lane makes eight samples of a column, which share their weights.
DEVICE void scale_width(const ScaleWidth& kernel, NoScratch& /*scratch*/, int item) {
  constexpr int kShift = Taps::kWeightBits + HalfScaled::kFractionBits;
  constexpr int kRows = ScaleWidth::Tiles::kHeight;
  const Tile tile = ScaleWidth::Tiles::locate(kernel.out, item);
  const Plane& out = kernel.out.planes[tile.plane];
  const Taps& taps = kernel.taps[lesser(tile.plane, 1)];
  const int stride = kernel.in.stride(tile.plane);

  each_lane([&](int lane) {
    const int x = tile.x + lane;
    if (x >= out.width) return;
    const int16_t* in = kernel.in.at(tile.plane, taps.first[x], tile.y);
    int sums[kRows] = {};
    for (int tap = 0; tap < taps.count; ++tap) {
      const int weight = taps.weights[tap * taps.positions + x];
      UNROLL for (int row = 0; row < kRows; ++row) sums[row] += weight * in[row * stride + tap];
    }
    UNROLL for (int row = 0; row < kRows; ++row) {
      *out.at(x, tile.y + row) =
          static_cast<uint8_t>(clip_sample((sums[row] + (1 << (kShift - 1))) >> kShift));
    }
  });
}

}  // namespace

WARP_KERNEL(ScaleHeight, NoScratch, scale_height)
WARP_KERNEL(ScaleWidth, NoScratch, scale_width)

}  // namespace cudah264
