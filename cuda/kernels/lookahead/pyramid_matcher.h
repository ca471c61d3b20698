// A warp matches one 8x8 block of a pyramid level, and each lane tries its own vector.
#pragma once

#include "cuda/kernels/lookahead/lookahead.h"
#include "cuda/kernels/primitives/blocks.h"

namespace cudah264 {

inline constexpr int kSadPerBit = 2;  // Keeps flat areas on their parents' vectors.

struct Vector {
  int x;
  int y;
};

class Matcher {
 public:
  DEVICE Matcher(const SearchPyramid& k, const SearchPyramid::Pair& pair, int x, int y, Vector expected)
      : reference_(k.geometry.pyramid(pair.reference, k.level)),
        block_(load_block8(k.geometry.pyramid(pair.source, k.level), 8 * x, 8 * y)),
        corner_{8 * x, 8 * y},
        expected_(expected),
        range_(divide_up(k.range, 1 << k.level)) {
    unweigh(block_, pair.weight_scale, pair.weight_offset);
  }

  // Tries vector_of(lane) in every lane, and says whether one was better than the best so far.
  template <class F>
  DEVICE bool improve(F vector_of) {
    Lanes<int> xs;
    Lanes<int> ys;
    const auto winner = cheapest(per_lane([&](int lane) {
      const Vector wanted = vector_of(lane);
      const int x = xs[lane] = clip3(-range_, range_, wanted.x);
      const int y = ys[lane] = clip3(-range_, range_, wanted.y);
      const int cost = sad_8x8(block_, reference_, corner_.x + x, corner_.y + y) +
                       kSadPerBit * vector_bits(x - expected_.x, y - expected_.y);
      return Ranked<kLanes>::of(cost, lane);
    }));
    if (winner.cost() >= cost_) return false;
    cost_ = winner.cost();
    best_ = {from_lane(xs, winner.index()), from_lane(ys, winner.index())};
    return true;
  }

  [[nodiscard]] DEVICE Vector best() const { return best_; }
  [[nodiscard]] DEVICE int cost() const { return cost_; }
  [[nodiscard]] DEVICE int range() const { return range_; }

 private:
  Plane reference_;
  Block8 block_;
  Vector corner_;
  Vector expected_;
  int range_;
  Vector best_{0, 0};
  int cost_ = kUnaffordable;
};

}  // namespace cudah264
