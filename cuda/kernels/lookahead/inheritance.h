// How much a macroblock takes over from its references, and what that and its energy do to its QP.
#pragma once

#include "common/support/fixed_point.h"
#include "cuda/kernels/lookahead/lookahead.h"
#include "cuda/warp/warp.h"

namespace cudah264 {

// Whether a macroblock is blank, or only continues its neighbour's lines, with no noise at all. Much of a
// screen is so, and next to nothing that a camera sees.
DEVICE bool is_plain(const BlockMeasure& measure) {
  constexpr int kMostIntraCost = 23;  // An exact prediction costs 16.
  constexpr int kMostLogEnergy = 7 * 256;
  return measure.intra_cost <= kMostIntraCost || measure.log_energy < kMostLogEnergy;
}

// How far a macroblock's QP lies from its picture's, in 256ths.
DEVICE int qp_offset(const Emphasis& emphasis, const BlockMeasure& measure, uint32_t importance) {
  constexpr int kTypicalLogEnergy = 14 * 256 + 110;  // Adaptive quantisation leaves such a block alone.
  // A plain one shows every trace of what has passed over it, and has no noise that a finer step would have
  // to code. So it counts as having this many halvings less.
  constexpr int kPlainHalvings = 8;
  const int energy = greater<int>(measure.log_energy, emphasis.least_log_energy) - kTypicalLogEnergy -
                     (is_plain(measure) ? 256 * kPlainHalvings : 0);
  const int doublings = log2_q8(importance + kOwnImportance) - log2_q8(kOwnImportance);
  return (energy * emphasis.energy_strength >> 8) - (doublings * emphasis.importance_strength >> 8);
}

// The share of its references' error that a macroblock keeps, in 256ths, if it is coded at this QP. That is
// the share of its cost that prediction saves, and more the coarser its quantiser is: a difference that is
// small beside the step is not coded away. That holds where intra prediction looks as good as motion, too: a
// flat block is still skipped.
DEVICE int inherited_share(const BlockLink& link, const BlockMeasure& measure, int qp) {
  constexpr int kUncodedCost = 400;  // At this QP:
  constexpr int kUncodedQp = 29 * 256;
  const int uncoded = scale_by_exp2_q8(kUncodedCost, (clip3(0, 51 * 256, qp) - kUncodedQp) / 6);
  return 256 - 256 * link.cost / (measure.intra_cost + uncoded);
}

}  // namespace cudah264
