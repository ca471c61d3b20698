// A warp tries one change of a macroblock's motion after another, and keeps each that lowers the cost.
#include "cuda/kernels/decide/inter_pricing.h"
#include "cuda/kernels/decide/polish.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

using h264::MacroblockMotion;

// The macroblocks to the right, below left, below and below right predict their motion from this one.
constexpr int kFollowers = 4;
constexpr int kSides = 4;  // Left, right, above and below.
constexpr int kAllQuadrants = 15;

// What a macroblock's header depends on.
struct Header {
  MacroblockMotion motion;
  MacroblockMotion inferred;
  h264::Border border;
  int still;
  bool inter;
  bool without_levels;
};

template <class Mode>
struct Scratch {
  Header own;  // With the motion that is being tried.
  Header followers[kFollowers];
  MacroblockMotion best;
  Motion sides[kSides][2];  // The motion of a quadrant that touches each side.
  Planes<Mode> source;
  PricingScratch<Mode> pricing;
};

DEVICE int follower_dx(int follower) { return follower == 0 ? 1 : follower - 2; }
DEVICE int follower_dy(int follower) { return follower == 0 ? 0 : 1; }

// The quadrants, as bits, of the partition that holds one.
DEVICE int partition_mask(int shape, int quadrant) {
  return shape == 0 ? kAllQuadrants : shape == 1 ? 3 << (quadrant & 2) : (shape == 2 ? 5 : 1) << quadrant;
}

template <class Mode>
class Polisher {
 public:
  DEVICE Polisher(const PolishMotion& k, const Place& place, Scratch<Mode>& scratch)
      : k_(k), place_(place), scratch_(scratch) {
    read_source(k.picture, place, scratch.source);
    each_lane([&](int lane) {
      read_header(place.column + follower_dx(lane / 8), place.row + follower_dy(lane / 8), lane % 8,
                  scratch.followers[lane / 8]);
      if (lane < 8) {
        read_header(place.column, place.row, lane, scratch.own);
        scratch.best.lists[lane / 4][lane % 4] = k.motion[place.index].lists[lane / 4][lane % 4];
        scratch.sides[lane / 2][lane % 2] = side_motion(lane / 2, lane % 2);
      }
    });
    each_index(8, [&](int i) { infer(scratch.own, i); });
  }

  // Tries giving the quadrants in `mask` the motion that motion_of(list, quadrant) names.
  template <class F>
  DEVICE void propose(int mask, F motion_of) {
    each_index(8, [&](int i) {
      scratch_.own.motion.lists[i / 4][i % 4] =
          (mask >> i % 4 & 1) != 0 ? motion_of(i / 4, i % 4) : scratch_.best.lists[i / 4][i % 4];
    });
  }

  // Keeps the motion in the scratch's own header, if it is new, allowed, and cheaper than the best.
  DEVICE void price_trial() {
    const MacroblockMotion& motion = scratch_.own.motion;
    const bool first = cost_ == kUnaffordable;
    const uint32_t barred = ballot([&](int lane) {
      const Motion one = motion.lists[lane / 4 % 2][lane % 4];
      return one.used() ? !k_.limits.allows(place_.row, one.x(), one.y())
                        : !motion.lists[1 - lane / 4 % 2][lane % 4].used();
    });
    if (!first && (barred != 0 || motion == scratch_.best)) return;
    const int followers = followers_price();
    const auto own_price = [&](bool without_levels) {
      return sum(per_lane(
          [&](int lane) { return lane < 8 ? price_header(scratch_.own, without_levels, lane) : 0; }));
    };
    const int bare_header = place_.cost_of(own_price(true) + followers);
    // No trial is likely to halve the cost of the residual.
    if (bare_header + residual_cost_ / 2 >= cost_) return;
    predict_inter(k_.picture.geometry, k_.references, place_, motion, scratch_.pricing.prediction);
    const ResidualCost residual = price_residual(k_.residual, place_, scratch_.source, scratch_.pricing);
    const int bare = residual.dropped + bare_header;
    const int coded = residual.coded + place_.cost_of(own_price(false) + followers);
    if (lesser(bare, coded) >= cost_) return;
    cost_ = lesser(bare, coded);
    residual_cost_ = residual.coded;
    without_levels_ = bare <= coded;
    each_index(8, [&](int i) { scratch_.best.lists[i / 4][i % 4] = motion.lists[i / 4][i % 4]; });
  }

  [[nodiscard]] DEVICE bool skips() const {
    return without_levels_ && scratch_.best == scratch_.own.inferred;
  }

  DEVICE void write() const {
    each_index(8, [&](int i) {
      k_.motion[place_.index].lists[i / 4][i % 4] = scratch_.best.lists[i / 4][i % 4];
      if (i == 0) k_.decisions[place_.index] = Decision::of(without_levels_, 0);
    });
  }

 private:
  [[nodiscard]] DEVICE int index_of(int column, int row) const {
    const Geometry& geometry = k_.picture.geometry;
    const bool inside = column >= 0 && column < geometry.columns && row >= 0 && row < geometry.rows;
    return inside ? row * geometry.columns + column : -1;
  }

  [[nodiscard]] DEVICE Motion side_motion(int side, int list) const {
    const int step = 2 * (side % 2) - 1;
    const int index = index_of(place_.column + (side < 2 ? step : 0), place_.row + (side < 2 ? 0 : step));
    return index < 0 ? Motion::unused() : k_.motion[index].lists[list][step > 0 ? 0 : 1 + side / 2];
  }

  // Eight lanes share a header, and `part` is a lane's place among them.
  DEVICE void read_header(int column, int row, int part, Header& header) const {
    const int index = index_of(column, row);
    if (part == 0) header.inter = index >= 0 && !k_.motion[index].intra();
    if (index < 0) return;
    header.motion.lists[part / 4][part % 4] = k_.motion[index].lists[part / 4][part % 4];
    if (part < h264::kBorderCells) {
      const int other = border_macroblock(k_.picture, column, row, part);
      UNROLL for (int list = 0; list < 2; ++list) {
        header.border.lists[list][part] =
            other < 0 ? Motion::unavailable()
                      : k_.motion[other].lists[list][h264::border_cell(part).quadrant];
      }
    } else if (part == h264::kBorderCells) {
      header.still = k_.skip.still_quadrants(index);
      header.without_levels = k_.decisions[index].skipped();
    }
  }

  DEVICE void infer(Header& header, int part) const {
    header.inferred.lists[part / 4][part % 4] =
        k_.skip.infer(header.border, header.still, part / 4, part % 4);
  }

  [[nodiscard]] DEVICE int price_header(const Header& header, bool without_levels, int part) const {
    if (header.motion == header.inferred && (without_levels || k_.skip.b_slice()))
      return part != 0 ? 0 : without_levels ? k_.residual.table->skips[1] : k_.prices.direct;
    return price_motion(k_.prices, k_.references, header.motion, header.border, header.inferred, part / 4,
                        part % 4);
  }

  // Puts the trial's motion into the followers' borders, and prices their headers.
  [[nodiscard]] DEVICE int followers_price() {
    each_lane([&](int lane) {
      Header& header = scratch_.followers[lane / 8];
      if (!header.inter || lane % 8 >= h264::kBorderCells) return;
      const h264::BorderCell at = h264::border_cell(lane % 8);
      if (at.dx != -follower_dx(lane / 8) || at.dy != -follower_dy(lane / 8)) return;
      UNROLL for (int list = 0; list < 2; ++list) {
        Motion& cell = header.border.lists[list][lane % 8];
        if (cell.available()) cell = scratch_.own.motion.lists[list][at.quadrant];
      }
    });
    each_lane([&](int lane) {
      if (scratch_.followers[lane / 8].inter) infer(scratch_.followers[lane / 8], lane % 8);
    });
    return sum(per_lane([&](int lane) {
      const Header& header = scratch_.followers[lane / 8];
      return header.inter ? price_header(header, header.without_levels, lane % 8) : 0;
    }));
  }

  const PolishMotion& k_;
  const Place& place_;
  Scratch<Mode>& scratch_;
  int cost_ = kUnaffordable;
  int residual_cost_ = 0;
  bool without_levels_ = false;
};

// Trials are numbered, so that one loop holds the only copy of the pricing. A skip takes only the first kind.
constexpr int kWholeTrials = 1 + kSides;  // The inferred motion, and each side's, for the macroblock.
constexpr int kHalfTrials = kWholeTrials + kSides;  // Each side's for the half that touches it.
constexpr int kTrialsOfPartition = 3 + 2 * 4;  // The inferred motion, two sides', and a step of each vector.
constexpr int kTrials = kHalfTrials + 4 * kTrialsOfPartition;

// Returns false where this macroblock has no such trial.
template <class Mode>
DEVICE bool propose_trial(Polisher<Mode>& polisher, const Scratch<Mode>& scratch, int trial) {
  const auto inferred = [&](int list, int quadrant) { return scratch.own.inferred.lists[list][quadrant]; };
  const auto from_side = [&](int side) {
    return [&scratch, side](int list, int) { return scratch.sides[side][list]; };
  };
  if (trial == 0) {
    polisher.propose(kAllQuadrants, inferred);
  } else if (trial < kHalfTrials) {
    const int side = (trial - 1) % kSides;
    polisher.propose(trial < kWholeTrials ? kAllQuadrants : 0xc3a5 >> (4 * side) & 15, from_side(side));
  } else {
    const int quadrant = (trial - kHalfTrials) / kTrialsOfPartition;
    const int kind = (trial - kHalfTrials) % kTrialsOfPartition;
    const int shape = h264::shape_of(scratch.best);
    if (!h264::starts_partition(shape, quadrant) || (shape == 0 && kind < 3)) return false;
    const int mask = partition_mask(shape, quadrant);
    if (kind == 0) {
      polisher.propose(mask, inferred);
    } else if (kind < 3) {
      polisher.propose(mask, from_side(kind == 1 ? quadrant % 2 : 2 + quadrant / 2));
    } else {
      polisher.propose(mask, [&](int list, int at) {
        const Motion own = scratch.best.lists[list][at];
        const int step = (kind - 3) % 4;
        const bool moves = own.used() && list == (kind - 3) / 4;
        return moves ? Motion::of(own.ref(), own.x() + ring_x(step), own.y() + ring_y(step)) : own;
      });
    }
  }
  return true;
}

template <class Mode>
DEVICE void polish_motion(const PolishMotion& k, Scratch<Mode>& scratch, int item) {
  const Geometry& geometry = k.picture.geometry;
  const int column = item % k.items_across() * PolishMotion::kAcross + k.phase % PolishMotion::kAcross;
  const int row = item / k.items_across() * PolishMotion::kDown + k.phase / PolishMotion::kAcross;
  if (column >= geometry.columns || row >= geometry.rows) return;
  const Place place(k.picture, column, row);
  if (k.motion[place.index].intra()) return;
  Polisher<Mode> polisher(k, place, scratch);
  // The first to be priced is the motion that it has.
  NO_UNROLL for (int trial = -1; trial < kTrials; ++trial) {
    if (trial >= kWholeTrials && polisher.skips()) break;
    if (trial < 0 || propose_trial(polisher, scratch, trial)) polisher.price_trial();
  }
  polisher.write();
}

}  // namespace

CODING_KERNEL(PolishMotion, Scratch, 1, /*resident=*/16, polish_motion)

}  // namespace cudah264
