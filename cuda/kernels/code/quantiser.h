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

// A residual sample beyond this says that the inverse transform may have left 16 bits (8.5.12.2).
inline constexpr int kLargestResidual = 400;

DEVICE int scaled_size(int coefficient, int forward_scale, int shift) {
  return static_cast<int>(static_cast<uint32_t>(magnitude(coefficient)) * forward_scale >> shift);
}

DEVICE int with_sign_of(int coefficient, int size) { return coefficient < 0 ? -size : size; }

DEVICE int scale_coefficient(int coefficient, int forward_scale, int shift) {
  return with_sign_of(coefficient, scaled_size(coefficient, forward_scale, shift));
}

// Scaled coefficients in scan order. Pricing has no use for their signs, and so does not pay for them.
template <int kLength>
struct Coefficients {
  int sizes[kLength];
  uint32_t negative;  // A bit for each.

  // `negative` starts at zero.
  DEVICE void set(int i, int size, bool is_negative) {
    sizes[i] = size;
    negative |= is_negative ? 1U << i : 0;
  }
};

// The distortion of a coefficient that is dropped. It grows more slowly from eight steps, and not at all from
// 32, which bounds all sums.
DEVICE int dropped_error(int size) { return lesser(size, 511) * lesser(size, 2047); }

DEVICE int larger_level(int size) { return greater(2, (size + kRounding) >> 6); }

// What the choices at a run of scan positions cost, over dropping their coefficients at no price. These costs
// are multiplied by kLength, which leaves room for a position in their low bits.
template <int kLength>
class LevelCosts {
 public:
  // The cost of a choice that is not open. No sum may have two of them.
  static constexpr int kBarred = 1 << 30;
  static constexpr int kShift = kLength == 16 ? 4 : 3;
  static_assert(kLength == 1 << kShift);

  LevelCosts() = default;
  DEVICE LevelCosts(const PriceTable& table, int kind, int first, const Place& place)
      : positions_(load<Positions>(&table.positions[first_position_of(kind) + first])),
        unit_(kLength * ((place.qp.bit_cost + 8) >> 4)) {
    const auto prices = load<MagnitudePrices>(&table.magnitudes[kind]);
    block_ = unit_ * prices.block;
    one_ = kLength * kStep * kStep + unit_ * prices.one[0];
    two_ = unit_ * prices.two[0];
    more_ = prices.more;
    earlier_one_ = unit_ * (prices.one[1] - prices.one[0]);
    earlier_larger_ = unit_ * (prices.two[1] - prices.two[0]);
  }

  // Of a block that has levels, and the same where its first position is not sent. Neither is multiplied.
  [[nodiscard]] DEVICE int block() const { return block_ >> kShift; }
  [[nodiscard]] DEVICE int ac_block() const { return (block_ - zero(0)) >> kShift; }

  // As in PositionPrices. The last level's cost carries its position.
  [[nodiscard]] DEVICE int zero(int i) const { return times_byte(unit_, positions_.words[i], 0, 0); }
  [[nodiscard]] DEVICE int level(int i) const { return times_byte(unit_, positions_.words[i], 1, 0); }
  [[nodiscard]] DEVICE int last(int i) const { return times_byte(unit_, positions_.words[i], 2, i); }

  // Of a magnitude at the turn or after it, and what it costs more before the turn.
  [[nodiscard]] DEVICE int one(int size) const {
    return size > kSmallestKept ? one_ - kLength * 2 * kStep * lesser(size, 511) : kBarred;
  }
  [[nodiscard]] DEVICE int larger(int size) const {
    const int level = larger_level(size);
    const int error = size - level * kStep;
    const int beyond_two = lesser(more_ * level - 2 * more_, kDoublingPrice * highest_bit(level));
    const int cost = kLength * (error * error - dropped_error(size)) + two_ + unit_ * beyond_two;
    return size > kLargestOne ? cost : kBarred;
  }
  [[nodiscard]] DEVICE int earlier_one() const { return earlier_one_; }
  [[nodiscard]] DEVICE int earlier_larger() const { return earlier_larger_; }

 private:
  struct alignas(16) Positions {
    uint32_t words[kLength];
  };

  Positions positions_;
  int unit_;  // Of a price. AssignQps keeps a bit's cost under 2^15, so this suits times_byte().
  int block_;
  int one_;
  int two_;
  int more_;
  int earlier_one_;
  int earlier_larger_;
};

// A way through the trellis. A block's levels are of any size up to its `turn`-th coefficient, which is the
// last that is larger than one, and are ones and zeros from there to its `length`-th, which is the last
// level. These two numbers settle all the others' prices, and so their levels.
struct Path {
  int cost;
  int turn;  // 0 where no level is larger than one.
  int length;
};

// The best paths through kLength coefficients in scan order: a 4x4 block, or an eighth of an 8x8 block. Costs
// are relative to dropping the whole run, so a block is worth coding where its path's is negative. Of equal
// paths the shortest is the best, and of those the one that turns first.
template <int kLength>
class Run {
 public:
  Run() = default;

  // Walks from the last coefficient to the first. Most groups have none that could be a level, and most of
  // the others none that could be more than one. A warp runs every branch that any lane takes, so the long
  // ways add to each other and repeat nothing.
  DEVICE Run(const Coefficients<kLength>& coefficients, const LevelCosts<kLength>& costs)
      : coefficients_(coefficients) {
    dropped_ = after_turn_ = before_turn_ = turning_at_ = turned_at_ = 0;
    turning_ = ending_after_turn_ = ending_turned_ = kBarred;
    kept_after_ = kept_before_ = larger_before_ = 0;
    UNROLL for (int first = kLength - kGroup; first >= 0; first -= kGroup) {
      const int* sizes = coefficients.sizes + first;
      int largest = 0;
      UNROLL for (int i = 0; i < kGroup; ++i) largest = greater(largest, sizes[i]);
      if (largest <= kSmallestKept) {
        pass_zeros(costs, first, sizes);
        continue;
      }
      int larger[kGroup];
      UNROLL for (int& cost : larger) cost = kBarred;
      if (largest > kLargestOne) {
        UNROLL for (int i = 0; i < kGroup; ++i) larger[i] = costs.larger(sizes[i]);
      }
      UNROLL for (int i = kGroup - 1; i >= 0; --i) step(costs, first + i, sizes[i], larger[i]);
    }
  }

  // The distortion with no levels at all.
  [[nodiscard]] DEVICE int dropped() const { return dropped_; }
  [[nodiscard]] DEVICE bool may_have_levels() const { return ending_after_turn_ < kBarred / 2; }

  // For a block that goes on: the whole run lies after the turn, or before it, or holds it.
  [[nodiscard]] DEVICE int after_turn() const { return after_turn_ >> kShift; }
  [[nodiscard]] DEVICE int before_turn() const { return before_turn_ >> kShift; }
  [[nodiscard]] DEVICE Path turning() const { return {turning_ >> kShift, turning_at_, 0}; }

  // For a block that ends here: the run lies after the turn, or holds it.
  [[nodiscard]] DEVICE Path ending_after_turn() const { return ending(ending_after_turn_, 0); }
  [[nodiscard]] DEVICE Path ending_turned() const { return ending(ending_turned_, turned_at_); }

  // The best path of a run that is a whole block.
  [[nodiscard]] DEVICE Path best() const {
    return ending(lesser(ending_after_turn_, ending_turned_),
                  ending_turned_ < ending_after_turn_ ? turned_at_ : 0);
  }

  // The levels along a path, whose turn and length are 0 where they lie before the run, and kLength + 1
  // where they lie beyond it.
  DEVICE void follow(int turn, int length, int (&levels)[kLength]) const {
    const uint32_t to_turn = (1U << turn) - 1;
    const uint32_t to_end = (1U << length) - 1;
    const uint32_t before = to_turn >> 1;
    const uint32_t forced = (to_turn ^ before) | (to_end ^ to_end >> 1);
    const uint32_t kept = (forced | (kept_before_ & before) | (kept_after_ & ~before)) & to_end;
    const uint32_t larger = (larger_before_ | ~before) & to_turn & kept;
    UNROLL for (int& level : levels) level = 0;
    UNROLL for (int i = 0; i < kLength; ++i) {
      if (i % kGroup == 0 && kept >> i == 0) break;
      const int size =
          (larger >> i & 1) != 0 ? larger_level(coefficients_.sizes[i]) : int{(kept >> i & 1) != 0};
      levels[i] = (coefficients_.negative >> i & 1) != 0 ? -size : size;
    }
  }

 private:
  static constexpr int kBarred = LevelCosts<kLength>::kBarred;
  static constexpr int kShift = LevelCosts<kLength>::kShift;
  static constexpr int kGroup = 4;  // Smaller groups skip more, and take more branches to do it.

  DEVICE static Path ending(int cost, int turn) { return {cost >> kShift, turn, (cost & (kLength - 1)) + 1}; }

  DEVICE void pass_zeros(const LevelCosts<kLength>& costs, int first, const int* sizes) {
    int zeros = 0;
    UNROLL for (int i = 0; i < kGroup; ++i) {
      zeros += costs.zero(first + i);
      dropped_ += sizes[i] * sizes[i];
    }
    after_turn_ += zeros;
    before_turn_ += zeros;
    turning_ += zeros;
    ending_after_turn_ += zeros;
    ending_turned_ += zeros;
  }

  DEVICE void step(const LevelCosts<kLength>& costs, int i, int size, int larger) {
    const int zero = costs.zero(i);
    const int level = costs.level(i);
    const int one = costs.one(size);
    const int earlier_one = one + costs.earlier_one();
    const int earlier_larger = larger + costs.earlier_larger();
    const int after = lesser(zero, level + one);
    const int before = lesser(zero, level + lesser(earlier_one, earlier_larger));
    if (after < zero) kept_after_ |= 1U << i;
    if (before < zero) kept_before_ |= 1U << i;
    if (earlier_larger < earlier_one) larger_before_ |= 1U << i;

    // A level here is followed by ones, or is the last.
    const int rest = lesser(ending_after_turn_ + level, costs.last(i));
    turn_if_no_dearer(ending_turned_, turned_at_, before, larger + rest, i);
    turn_if_no_dearer(turning_, turning_at_, before, larger + level + after_turn_, i);
    ending_after_turn_ = lesser(ending_after_turn_ + zero, one + rest);
    after_turn_ += after;
    before_turn_ += before;
    dropped_ += dropped_error(size);
  }

  // A path that turns later goes on through position i, unless the one that turns there is as good.
  DEVICE static void turn_if_no_dearer(int& cost, int& turn, int going_on, int turning_here, int i) {
    if (turning_here <= cost + going_on) turn = i + 1;
    cost = lesser(cost + going_on, turning_here);
  }

  Coefficients<kLength> coefficients_;
  int dropped_;
  // In LevelCosts' units, for the coefficients that have been walked.
  int after_turn_;
  int before_turn_;
  int turning_;
  int ending_after_turn_;
  int ending_turned_;
  int turning_at_;
  int turned_at_;
  // Bit i says what coefficient i becomes where it is neither the turn nor the last level.
  uint32_t kept_after_;
  uint32_t kept_before_;
  uint32_t larger_before_;
};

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

inline constexpr int kResidualRounding = 32;

// Adds four residual samples, still in 64ths and with kResidualRounding, to their prediction, and tracks the
// largest.
DEVICE uint32_t add_residual(uint32_t prediction, int a, int b, int c, int d, int& largest) {
  const auto one = [&](int index, int value) {
    const int residual = value >> 6;
    largest = greater(largest, magnitude(residual));
    return times_byte(1, prediction, index, residual);
  };
  return clip4(one(0, a), one(1, b), one(2, c), one(3, d));
}

// A macroblock's levels, by the slots of macroblock.h.
struct alignas(16) Levels {
  int16_t slots[h264::kSlots][16];
};

// Stores half a slot.
DEVICE void store_levels(int16_t* half, const int* levels) {
  Bytes16 packed;
  UNROLL for (int i = 0; i < 4; ++i) {
    packed.words[i] =
        (static_cast<uint32_t>(levels[2 * i]) & 0xffff) | static_cast<uint32_t>(levels[2 * i + 1]) << 16;
  }
  store(half, packed);
}

// The start of a slot, for a block that runs on into the next ones.
DEVICE int16_t* slot_of(Levels& levels, int slot) { return reinterpret_cast<int16_t*>(&levels) + 16 * slot; }

}  // namespace cudah264
