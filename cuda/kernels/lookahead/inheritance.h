// How much a macroblock takes over from its references, and what that and its energy do to its QP.
#pragma once

#include "common/support/fixed_point.h"
#include "cuda/kernels/lookahead/lookahead.h"
#include "cuda/warp/warp.h"

namespace cudah264 {

// How far a macroblock's QP lies from its picture's, in 256ths.
DEVICE int qp_offset(const Emphasis& emphasis, const BlockMeasure& measure, uint32_t importance) {
  constexpr int kTypicalLogEnergy = 14 * 256 + 110;  // Adaptive quantisation leaves such a block alone.
  const int energy = greater<int>(measure.log_energy, emphasis.least_log_energy) - kTypicalLogEnergy;
  const int doublings = log2_q8(importance + kOwnImportance) - log2_q8(kOwnImportance);
  return (energy * emphasis.energy_strength >> 8) - (doublings * emphasis.importance_strength >> 8);
}

// The share of its references' error that a macroblock keeps, in 256ths, if it is coded at this QP. That is
// the share of its cost that prediction saves, and more the coarser its quantiser is: a difference that is
// small beside the step is not coded away.
DEVICE int inherited_share(const BlockLink& link, const BlockMeasure& measure, int qp) {
  constexpr int kUncodedCost = 400;  // At this QP:
  constexpr int kUncodedQp = 29 * 256;
  if (link.lists == 0) return 0;
  const int uncoded = scale_by_exp2_q8(kUncodedCost, (clip3(0, 51 * 256, qp) - kUncodedQp) / 6);
  return 256 - 256 * link.cost / (measure.intra_cost + uncoded);
}

}  // namespace cudah264
