// A quick stand-in for the quantiser, where one prediction of a macroblock in 4:2:0 is compared with another.
#pragma once

#include "cuda/kernels/code/residual_4x4.h"
#include "cuda/kernels/code/texture.h"

namespace cudah264 {

// In sixteenths of a bit: a level, each quantiser step of its size, and a block that has levels. They are
// low, because the 8x8 transform often does better.
inline constexpr int kEstimatedLevelPrice = 40;
inline constexpr int kEstimatedStepPrice = 20;
inline constexpr int kEstimatedBlockPrice = 16;

// The whole warp takes the 4x4 transform, and drops or keeps each coefficient by itself, at fixed prices.
// That is about a quarter of price_residual()'s work. The coded cost is off by much the same for all good
// predictions of a macroblock, so such costs are for comparing with each other.
DEVICE ResidualCost estimate_residual(const ResidualCoding& coding, const Place& place, const Samples& source,
                                      const Samples& prediction) {
  const int level_cost = place.cost_of(kEstimatedLevelPrice);
  const int size_cost = place.cost_of(kEstimatedStepPrice) / kStep;
  const auto costs = per_lane([&](int lane) {
    const int own = lane % kBlocksOf<Lossy420>;  // Spare lanes repeat a block, which saves a branch.
    Coefficients<16> scaled;
    Quantiser4x4(own < 16 ? place.qp.qp : place.qp.chroma_qp)
        .transform(block_of(source, own), block_of(prediction, own), scaled);
    ResidualCost block{place.cost_of(kEstimatedBlockPrice), 0};
    UNROLL for (const int size : scaled.sizes) {
      const int dropped = dropped_error(size);
      block += {lesser(dropped, level_cost + size_cost * lesser(size, 511)), dropped};
    }
    return lane == own ? ResidualCost{lesser(block.coded, block.dropped), block.dropped} : ResidualCost{};
  });
  const TextureWeight texture(coding.texture_weight, source, prediction);
  return {texture.scale(sum(per_lane([&](int lane) { return costs[lane].coded; }))),
          texture.scale(sum(per_lane([&](int lane) { return costs[lane].dropped; })))};
}

}  // namespace cudah264
