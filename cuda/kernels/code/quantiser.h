// Chooses levels by rate and distortion, a run of coefficients in each lane.
//
// Coefficients are scaled to 64ths of a quantiser step, where squared error is distortion up to a constant.
#pragma once

#include "cuda/kernels/primitives/place.h"

namespace cudah264 {

inline constexpr int kStep = 64;
inline constexpr int kRounding = 29;      // Under a half: the lower of two levels is the cheaper.
inline constexpr int kSmallestKept = 36;  // No coefficient up to this is worth a level,
inline constexpr int kLargestOne = 88;    // and none up to this is worth more than one.
inline constexpr int kDoublingPrice = 40;
inline constexpr int kBarred = 1 << 27;  // The cost of a choice that is not open.

// A residual sample beyond this says that the inverse transform may have left 16 bits (8.5.12.2).
inline constexpr int kLargestResidual = 400;

DEVICE int scale_coefficient(int coefficient, int forward_scale, int shift) {
  const auto scaled =
      static_cast<int>(static_cast<uint32_t>(magnitude(coefficient)) * forward_scale >> shift);
  return coefficient < 0 ? -scaled : scaled;
}

// The distortion of a coefficient that is dropped. It grows more slowly from eight steps, and not at all from
// 32, which bounds all sums.
DEVICE int dropped_error(int size) { return lesser(size, 511) * lesser(size, 2047); }

DEVICE int with_sign_of(int scaled, int level) { return scaled < 0 ? -level : level; }

// What the choices for one coefficient cost, over dropping it at no price.
struct CoefficientCosts {
  int zero;
  int level;   // To be added to one of the magnitudes below,
  int last;    // or this.
  int one[2];  // Indexed as in MagnitudePrices.
  int larger[2];
  int larger_level;
};

// Prices a run of scan positions, at one macroblock's worth of a bit.
class LevelCosts {
 public:
  LevelCosts() = default;
  DEVICE LevelCosts(const PriceTable& table, int kind, int first, const Place& place)
      : positions_(&table.positions[first_position_of(kind) + first]),
        magnitudes_(load<MagnitudePrices>(&table.magnitudes[kind])),
        unit_((place.qp.bit_cost + 8) >> 4) {}

  [[nodiscard]] DEVICE int block() const { return unit_ * magnitudes_.block; }
  [[nodiscard]] DEVICE int zero(int i) const { return unit_ * positions_[i].zero; }

  [[nodiscard]] DEVICE CoefficientCosts of(int i, int scaled) const {
    const auto prices = load<uint32_t>(positions_ + i);
    const int size = magnitude(scaled);
    const int level = greater(2, (size + kRounding) >> 6);
    const int error = size - level * kStep;
    const int beyond_two = lesser(magnitudes_.more * (level - 2), kDoublingPrice * highest_bit(level));
    const int one = size > kSmallestKept ? kStep * (kStep - 2 * lesser(size, 511)) : kBarred;
    const int larger =
        size > kLargestOne ? error * error - dropped_error(size) + unit_ * beyond_two : kBarred;
    return {unit_ * byte_of(prices, 0),
            unit_ * byte_of(prices, 1),
            unit_ * byte_of(prices, 2),
            {one + unit_ * magnitudes_.one[0], one + unit_ * magnitudes_.one[1]},
            {larger + unit_ * magnitudes_.two[0], larger + unit_ * magnitudes_.two[1]},
            level};
  }

 private:
  const PositionPrices* positions_;
  MagnitudePrices magnitudes_;
  int unit_;
};

// A way through the trellis. A block's levels are of any size up to its `turn`-th coefficient, which is the
// last that is larger than one, and are ones and zeros from there to its `length`-th, which is the last
// level. These two numbers settle all the others' prices, and so their levels.
struct Path {
  int cost;
  int turn;  // 0 where no level is larger than one.
  int length;
};

DEVICE Path cheaper(const Path& a, const Path& b) { return b.cost < a.cost ? b : a; }
DEVICE Path cheaper_or_shorter(const Path& a, const Path& b) {
  const bool second = b.cost < a.cost || (b.cost == a.cost && b.length < a.length);
  return {lesser(a.cost, b.cost), second ? b.turn : a.turn, second ? b.length : a.length};
}

// The best paths through kLength coefficients in scan order: a 4x4 block, or an eighth of an 8x8 block. Costs
// are relative to dropping the whole run, so a block is worth coding where its path's is negative.
template <int kLength>
struct Run {
  int scaled[kLength];
  int dropped;  // The distortion with no levels at all.
  // For a block that goes on: the whole run lies after the turn, or before it, or holds it.
  int after_turn;
  int before_turn;
  Path turning;
  // For a block that ends here: the run lies after the turn, or holds it.
  Path ending_after_turn;
  Path ending_turned;

  // The best path of a run that is a whole block.
  [[nodiscard]] DEVICE Path best() const { return cheaper_or_shorter(ending_after_turn, ending_turned); }
};

template <bool kAnyLarger, int kLength>
DEVICE void walk_trellis(const LevelCosts& costs, Run<kLength>& run) {
  UNROLL for (int i = 0; i < kLength; ++i) {
    const CoefficientCosts own = costs.of(i, run.scaled[i]);
    const int after = lesser(own.zero, own.one[0] + own.level);
    run.ending_after_turn =
        cheaper(run.ending_after_turn, {run.after_turn + own.one[0] + own.last, 0, i + 1});
    if constexpr (kAnyLarger) {
      const int turn_here = run.before_turn + own.larger[0];
      Path ending =
          cheaper({run.turning.cost + own.one[0], run.turning.turn, i + 1}, {turn_here, i + 1, i + 1});
      ending.cost += own.last;
      run.ending_turned = cheaper(run.ending_turned, ending);
      run.turning =
          cheaper({run.turning.cost + after, run.turning.turn, 0}, {turn_here + own.level, i + 1, 0});
    }
    run.after_turn += after;
    run.before_turn +=
        lesser(own.zero, (kAnyLarger ? lesser(own.one[1], own.larger[1]) : own.one[1]) + own.level);
  }
}

// Most runs have no coefficient that could be a level, and most of the others none that could be more than
// one.
template <int kLength>
DEVICE Run<kLength> search_levels(const int (&scaled)[kLength], const LevelCosts& costs) {
  Run<kLength> run{{}, 0, 0, 0, {kBarred, 0, 0}, {kBarred, 0, 0}, {kBarred, 0, 0}};
  int largest = 0;
  UNROLL for (int i = 0; i < kLength; ++i) {
    run.scaled[i] = scaled[i];
    largest = greater(largest, magnitude(scaled[i]));
    run.dropped += dropped_error(magnitude(scaled[i]));
  }
  if (largest > kLargestOne) {
    walk_trellis<true>(costs, run);
  } else if (largest > kSmallestKept) {
    walk_trellis<false>(costs, run);
  } else {
    UNROLL for (int i = 0; i < kLength; ++i) run.after_turn += costs.zero(i);
    run.before_turn = run.after_turn;
  }
  return run;
}

// The levels along a path, whose turn and length count from the run's start and may lie outside it.
template <int kLength>
DEVICE void follow_path(const Run<kLength>& run, const LevelCosts& costs, int turn, int length,
                        int (&levels)[kLength]) {
  UNROLL for (int& level : levels) level = 0;
  if (length <= 0) return;
  UNROLL for (int i = 0; i < kLength; ++i) {
    const CoefficientCosts own = costs.of(i, run.scaled[i]);
    const bool larger = i + 1 == turn || (i < turn && own.larger[1] < own.one[1]);
    const int cost = larger ? own.larger[1] : i < turn ? own.one[1] : own.one[0];
    const bool kept = i < length && (i + 1 == turn || i + 1 == length || cost + own.level < own.zero);
    levels[i] = !kept ? 0 : with_sign_of(run.scaled[i], larger ? own.larger_level : 1);
  }
}

// A DC coefficient that has a transform of its own is priced alone, at the fixed prices.
struct LoneLevel {
  int level;
  int cost;  // Not above zero.
};

DEVICE LoneLevel choose_lone_level(int scaled, const LevelPrices& prices, const Place& place) {
  const int size = magnitude(scaled);
  const int level = greater(1, (size + kRounding) >> 6);
  const int error = size - level * kStep;
  const int cost = error * error - dropped_error(size) +
                   place.cost_of(prices.nonzero + prices.doubling * highest_bit(level));
  return cost < 0 ? LoneLevel{with_sign_of(scaled, level), cost} : LoneLevel{0, 0};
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
