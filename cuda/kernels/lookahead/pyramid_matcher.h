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

// The block that is an item's work.
struct PyramidBlock {
  const SearchPyramid::Pair& pair;
  int index;
  int column;
  int row;
  PlaneWeight weight;

  DEVICE PyramidBlock(const SearchPyramid& k, int item)
      : pair(k.pairs[item / k.level.by_blocks]),
        index(item - item / k.level.by_blocks * k.level.blocks()),
        column(index - index / k.level.by_columns * k.level.columns),
        row(index / k.level.by_columns),
        weight(item == index && k.fade != nullptr ? *k.fade : pair.weight) {}
};

// The whole warp reads a block. Where there is a fade to take off, the lanes share that work.
DEVICE Block8 read_block(const PyramidLevel& level, const PyramidBlock& at) {
  const Plane source = level.plane(at.pair.source);
  if (!at.weight.changes_anything()) return load_block8(source, 8 * at.column, 8 * at.row);
  const auto words = per_lane([&](int lane) {
    return unweigh4(load<uint32_t>(source.at(8 * at.column + 4 * (lane % 2), 8 * at.row + lane / 2 % 8)),
                    at.weight.scale, at.weight.offset);
  });
  Block8 block;
  UNROLL for (int y = 0; y < 8; ++y) block.rows[y] = {from_lane(words, 2 * y), from_lane(words, 2 * y + 1)};
  return block;
}

// How far vectors reach, in a level's samples.
DEVICE int range_of(const SearchPyramid& k) { return ((k.range - 1) >> k.level.number) + 1; }

class Matcher {
 public:
  DEVICE Matcher(const SearchPyramid& k, const PyramidBlock& at, Vector expected)
      : reference_(k.level.plane(at.pair.reference)),
        block_(read_block(k.level, at)),
        corner_{8 * at.column, 8 * at.row},
        expected_(expected),
        range_(range_of(k)) {}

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
