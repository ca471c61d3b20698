// Chooses levels by rate and distortion, a run of coefficients in each lane.
//
// Coefficients are scaled to 64ths of a quantiser step, where squared error is distortion up to a constant.
#pragma once

#include "cuda/kernels/primitives/place.h"

namespace cudah264 {

inline constexpr int kStep = 64;
inline constexpr int kRounding = 26;         // Under a half: the lower of two levels is the cheaper.
inline constexpr int kSmallestKept = 36;     // No run with nothing above this is worth a level.
inline constexpr int kLargestDropped = 511;  // Counting no more for a dropped coefficient bounds all sums.

// A residual sample beyond this says that the inverse transform may have left 16 bits (8.5.12.2).
inline constexpr int kLargestResidual = 400;

DEVICE int scale_coefficient(int coefficient, int forward_scale, int shift) {
  const auto scaled =
      static_cast<int>(static_cast<uint32_t>(magnitude(coefficient)) * forward_scale >> shift);
  return coefficient < 0 ? -scaled : scaled;
}

// Turns prices in bits into distortion, at this macroblock's worth of a bit.
DEVICE LevelPrices as_costs(const LevelPrices& prices, const Place& place) {
  return {place.cost_of(prices.nonzero), place.cost_of(prices.zero), place.cost_of(prices.doubling),
          place.cost_of(prices.block)};
}

// The levels chosen for kLength coefficients in scan order: a 4x4 block, or an eighth of an 8x8 block. Costs
// are relative to dropping the whole run, so a run is worth coding where they are negative.
template <int kLength>
struct Run {
  int levels[kLength];  // Each is chosen as if a later level followed it.
  int dropped;          // The distortion with no levels at all.
  int through;          // The cost of all the levels and zeros, for where a later run has levels too.
  int ending;           // The least cost at which the block can end in this run.
  int length;           // How many coefficients that ending keeps; 0 where no level is worth keeping.
};

// Rounds each coefficient, and keeps its level where the distortion that it removes pays for its bits.
template <int kLength>
DEVICE Run<kLength> choose_levels(const int (&scaled)[kLength], const LevelPrices& costs) {
  Run<kLength> run{{}, 0, kLength * costs.zero, kUnaffordable >> 6, 0};
  int largest = 0;
  UNROLL for (const int value : scaled) {
    const int size = lesser(magnitude(value), kLargestDropped);
    largest = greater(largest, size);
    run.dropped += size * size;
  }
  if (largest <= kSmallestKept) return run;
  run.through = 0;
  UNROLL for (int i = 0; i < kLength; ++i) {
    const int size = magnitude(scaled[i]);
    const int level = greater(1, (size + kRounding) >> 6);
    const int error = size - level * kStep;
    const int bounded = lesser(size, kLargestDropped);
    const int kept = error * error - bounded * bounded + costs.nonzero + costs.doubling * highest_bit(level);
    const bool keep = kept < costs.zero;
    run.through += keep ? kept : costs.zero;
    run.levels[i] = !keep ? 0 : scaled[i] < 0 ? -level : level;
    if (keep && run.through < run.ending) {
      run.ending = run.through;
      run.length = i + 1;
    }
  }
  return run;
}

// Adds four residual samples, still in 64ths, to their prediction, and tracks the largest.
DEVICE uint32_t add_residual(uint32_t prediction, int a, int b, int c, int d, int& largest) {
  const auto one = [&](int index, int value) {
    const int residual = (value + 32) >> 6;
    largest = greater(largest, magnitude(residual));
    return clip_sample(byte_of(prediction, index) + residual);
  };
  return pack4(one(0, a), one(1, b), one(2, c), one(3, d));
}

// A macroblock's levels, by the slots of macroblock.h.
struct alignas(16) Levels {
  int16_t slots[h264::kSlots][16];
};

// The start of a slot, for a block that runs on into the next ones.
DEVICE int16_t* slot_of(Levels& levels, int slot) { return reinterpret_cast<int16_t*>(&levels) + 16 * slot; }

}  // namespace cudah264
