// Quarter-pixel search by SATD. Each half of the warp tries one candidate, a lane to each 4x4 block, and each
// partition of a shape follows its own vector.
#pragma once

#include "common/h264/tables/transform.h"
#include "cuda/kernels/code/inter_prediction.h"

namespace cudah264 {

DEVICE int quadrant_of(int lane) { return (lane >> 2) & 3; }

// A partition's vector and cost, in all its lanes.
struct Trial {
  Motion motion;
  int cost;
};

// A refinement ends when every partition costs less than these. 0 is never.
struct GoodCosts {
  int for_any_step;
  int for_diagonal_steps;
};

class SubpelSearch {
 public:
  DEVICE SubpelSearch(const CurrentPicture& picture, const VectorLimits& limits, const Place& place)
      : geometry_(picture.geometry), limits_(limits), place_(place) {
    const Plane luma = picture.geometry.luma(picture.source);
    source_ = per_lane([&](int lane) { return load_block4(luma.at(x_of(lane), y_of(lane)), luma.stride); });
  }

  [[nodiscard]] DEVICE Block4 predict(int lane, const Reference& reference, Motion motion) const {
    return predict_block(geometry_, reference, x_of(lane), y_of(lane), motion);
  }

  // The SATD of each lane's partition.
  template <class F>
  [[nodiscard]] DEVICE Lanes<int> satd(int shape, F prediction_of) const {
    auto sums =
        group_sum<4>(per_lane([&](int lane) { return satd_4x4(source_[lane], prediction_of(lane)); }));
    UNROLL for (int axis = 0; axis < 2; ++axis) {
      if ((shape & (2 >> axis)) != 0) continue;
      const auto others = shuffle_xor(sums, 4 << axis);
      sums = per_lane([&](int lane) { return sums[lane] + others[lane]; });
    }
    return sums;
  }

  // Starts from the better of the two halves' `starts`, which are within reach and have one reference. Rounds
  // from `first_round` try a pair of opposite steps each: across and down by a half, then by a quarter, then
  // the diagonals. prediction_of(lane, motion) gives a block, and side_cost(lane, motion) what else the
  // motion costs.
  template <class Predict, class SideCost>
  [[nodiscard]] DEVICE Lanes<Trial> refine(int shape, const Lanes<Motion>& starts, int first_round,
                                           int rounds, Predict prediction_of, SideCost side_cost,
                                           GoodCosts good = {}) const {
    auto best = per_lane([&](int lane) { return Trial{starts[lane], kUnaffordable}; });
    NO_UNROLL for (int i = -1; i < rounds; ++i) {
      const int round = first_round + i;
      // A digit for each step: none, the two halves, and the four quarters.
      const int digit = i < 0 ? 0 : round < 2 ? 1 + round : 3 + ((round - 2) & 3);
      const int dx = (0x1101020 >> (4 * digit)) & 3;
      const int dy = ((0x0221311 >> (4 * digit)) & 3) - 1;
      const auto words = per_lane([&](int lane) {
        const Motion from = best[lane].motion;
        const int sign = 1 - 2 * (lane / 16);
        const int x = from.x() + sign * dx;
        const int y = from.y() + sign * dy;
        return limits_.allows(place_.row, x, y) ? Motion::of(from.ref(), x, y).word : from.word;
      });
      const auto satds = satd(shape, [&](int lane) { return prediction_of(lane, Motion{words[lane]}); });
      const auto own = per_lane([&](int lane) {
        return Ranked<2>::of(satds[lane] + side_cost(lane, Motion{words[lane]}), lane / 16);
      });
      const auto better = cheapest_across_groups<16>(own);
      const auto other_words = shuffle_xor(words, 16);
      each_lane([&](int lane) {
        if (better[lane].cost() < best[lane].cost)
          best[lane] = {{better[lane] == own[lane] ? words[lane] : other_words[lane]}, better[lane].cost()};
      });
      const int bar = round >= 3 ? good.for_diagonal_steps : good.for_any_step;
      if (bar > 0 && ballot([&](int lane) { return best[lane].cost >= bar; }) == 0) break;
    }
    return best;
  }

 private:
  [[nodiscard]] DEVICE int x_of(int lane) const { return 16 * place_.column + h264::block_x(lane & 15); }
  [[nodiscard]] DEVICE int y_of(int lane) const { return 16 * place_.row + h264::block_y(lane & 15); }

  const Geometry& geometry_;
  const VectorLimits& limits_;
  const Place& place_;
  Lanes<Block4> source_;
};

}  // namespace cudah264
