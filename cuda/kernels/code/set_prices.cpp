// A lane takes one count, and in the first items also a scan position or a kind of block.
#include "common/support/fixed_point.h"
#include "cuda/kernels/code/prices.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kSignPrice = 16;
constexpr int kInitialBins = 16;  // A slice's initial state counts for as much as this many bins.

// The price of one value of a context's bin.
DEVICE int bin_price(const SetPrices& k, int context, int value) {
  if (context == 0) return 0;  // There is no such bin.
  const auto tally = [&](int of) {
    const int initial = of == 1 ? k.initial_ones[context] : 256 - k.initial_ones[context];
    return kInitialBins * initial + (k.earlier != nullptr ? 256 * k.earlier->bins[context][of] : 0);
  };
  // CABAC's least probability is about 1 in 53.
  return clip3(0, 92, (log2_q8(tally(0) + tally(1)) - log2_q8(tally(value)) + 8) >> 4);
}

DEVICE int either(const SetPrices& k, int fixed, int counted) { return k.follows_counts ? counted : fixed; }

DEVICE const LevelPrices& surcharges(const SetPrices& k, int kind) {
  return kind == kLuma8x8Kind ? k.fixed.surcharges_8x8 : k.fixed.surcharges_4x4;
}

DEVICE const LevelPrices& fixed_prices(const SetPrices& k, int kind) {
  return kind == kLuma8x8Kind ? k.fixed.residual.levels_8x8 : k.fixed.residual.levels_4x4;
}

DEVICE PositionPrices price_position(const SetPrices& k, int position) {
  const int kind = lesser(position / 16, kLuma8x8Kind);
  const LevelPrices& fixed = fixed_prices(k, kind);
  const int significant = k.contexts.significant[position];
  const auto level = [&](int last) {
    return static_cast<uint8_t>(either(k, fixed.nonzero,
                                       bin_price(k, significant, 1) +
                                           bin_price(k, k.contexts.last[position], last) + kSignPrice +
                                           surcharges(k, kind).nonzero));
  };
  return {
      static_cast<uint8_t>(either(
          k, fixed.zero, bin_price(k, significant, 0) + (significant != 0 ? surcharges(k, kind).zero : 0))),
      level(0), level(1), 0};
}

DEVICE MagnitudePrices price_magnitudes(const SetPrices& k, int kind) {
  const LevelPrices& fixed = fixed_prices(k, kind);
  const PricedContexts::Magnitudes& contexts = k.contexts.magnitudes[kind];
  MagnitudePrices prices{};
  UNROLL for (int turned = 0; turned < 2; ++turned) {
    const int first = contexts.first[turned];
    prices.one[turned] = static_cast<uint8_t>(either(k, 0, bin_price(k, first, 0)));
    prices.two[turned] = static_cast<uint8_t>(
        either(k, fixed.doubling,
               bin_price(k, first, 1) + bin_price(k, contexts.more, 0) + surcharges(k, kind).doubling));
  }
  prices.more = static_cast<uint8_t>(
      either(k, fixed.doubling / 2, bin_price(k, contexts.more, 1) + surcharges(k, kind).doubling));
  const int flag = bin_price(k, contexts.block, 1) - bin_price(k, contexts.block, 0);
  prices.block = static_cast<int8_t>(lesser(127, either(k, fixed.block, flag + surcharges(k, kind).block)));
  return prices;
}

DEVICE void set_prices(const SetPrices& k, NoScratch&, int item) {
  static_assert(kPricedPositions + kBlockKinds <= SetPrices::kItems * kLanes);
  each_lane([&](int lane) {
    const int i = item * kLanes + lane;
    const int kind = i - kPricedPositions;
    if (kind < 0) k.table->positions[i] = price_position(k, i);
    if (kind >= 0 && kind < kBlockKinds) k.table->magnitudes[kind] = price_magnitudes(k, kind);
    if (i < 3)
      k.table->skips[i] = static_cast<int16_t>(k.fixed.modes.skip + (1 - i) * k.fixed.modes.skip_step);
    if (k.counts == nullptr || i >= 2 * kCountedContexts) return;
    // Old counts fade, and so small pictures still gather enough.
    k.counts->bins[i / 2][i % 2] = k.earlier != nullptr ? k.earlier->bins[i / 2][i % 2] * 3 / 4 : 0;
  });
}

}  // namespace

WARP_KERNEL(SetPrices, NoScratch, set_prices)

}  // namespace cudah264
