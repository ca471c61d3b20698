// Lane 4c + q matches quadrant q of candidate c. The larger partitions have no search of their own: where the
// quadrants share a vector, their sums stand for them.
#include "cuda/kernels/primitives/place.h"
#include "cuda/kernels/search/search.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// How many steps the macroblock may take at each radius, and then each quadrant by itself.
constexpr int kMaxIterations = 8;
constexpr int kQuadrantIterations = 1;
constexpr int kGoodCost = 512;  // On a screen, a match that costs less ends the search.

struct Best {
  int cost;
  uint32_t motion;
};

class Search {
 public:
  DEVICE Search(const CurrentPicture& picture, const VectorLimits& limits, const Place& place,
                const SearchedSource& from, QuarterPel predictor)
      : limits_(limits),
        place_(place),
        reference_(picture.geometry.luma(from.samples)),
        predictor_(predictor) {
    each_lane([&](int lane) {
      source_[lane] = load_block8(picture.geometry.luma(picture.source), x_of(lane), y_of(lane));
      unweigh(source_[lane], from.weight_scale, from.weight_offset);
      UNROLL for (Lanes<Best>& best : best_) best[lane] = {kUnaffordable, 0};
    });
  }

  // Tries vector_of(lane), which is in pixels. `merge` says that a candidate's four lanes have the same
  // vector, so that it counts for the larger partitions too.
  template <class F>
  DEVICE void attempt(bool merge, F vector_of) {
    Lanes<uint32_t> motions;
    const auto sads = per_lane([&](int lane) {
      const QuarterPel wanted = vector_of(lane);
      const int x = clip3(-limits_.max_x / 4, limits_.max_x / 4, wanted.x);
      const int y = clip3(-limits_.max_y / 4, limits_.max_down(place_.row) >> 2, wanted.y);
      motions[lane] = Motion::of(0, 4 * x, 4 * y).word;
      return sad_8x8(source_[lane], reference_, x_of(lane) + x, y_of(lane) + y);
    });
    const auto beside = shuffle_xor(sads, 1);
    const auto below = shuffle_xor(sads, 2);
    const auto opposite = shuffle_xor(sads, 3);
    each_lane([&](int lane) {
      const int own = sads[lane] + vector_cost(motions[lane]);
      const int costs[h264::kShapes] = {own + beside[lane] + below[lane] + opposite[lane], own + beside[lane],
                                        own + below[lane], own};
      UNROLL for (int shape = 0; shape < h264::kShapes; ++shape) {
        Best& best = best_[shape][lane];
        if ((merge || shape == h264::kShape8x8) && costs[shape] < best.cost)
          best = {costs[shape], motions[lane]};
      }
    });
  }

  // In each lane, the best of all candidates for the partition that holds its quadrant.
  [[nodiscard]] DEVICE Lanes<Best> winners(int shape) const {
    const auto ranked = cheapest_across_groups<4>(
        per_lane([&](int lane) { return Ranked<kLanes>::of(best_[shape][lane].cost, lane); }));
    const auto motions = shuffle(per_lane([&](int lane) { return best_[shape][lane].motion; }),
                                 [&](int lane) { return ranked[lane].index(); });
    return per_lane([&](int lane) { return Best{ranked[lane].cost(), motions[lane]}; });
  }

  // That of the best 16x16 vector so far.
  [[nodiscard]] DEVICE int least_cost() const {
    return minimum(per_lane([&](int lane) { return best_[0][lane].cost; }));
  }

  // Steps around a shape's best vectors until they stop improving.
  DEVICE void descend(int shape, int step, int iterations) {
    auto centres = winners(shape);
    for (int i = 0; i < iterations; ++i) {
      attempt(shape == 0, [&](int lane) {
        const Motion centre{centres[lane].motion};
        return quarter_pel(centre.x() / 4 + step * ring_x(lane / 4),
                           centre.y() / 4 + step * ring_y(lane / 4));
      });
      if (i + 1 == iterations ||
          ballot([&](int lane) { return best_[shape][lane].cost < centres[lane].cost; }) == 0)
        break;
      centres = winners(shape);
    }
  }

  [[nodiscard]] DEVICE int vector_cost(uint32_t word) const {
    const Motion motion{word};
    return place_.sad_of(vector_bits(motion.x() - predictor_.x, motion.y() - predictor_.y));
  }

 private:
  [[nodiscard]] DEVICE int x_of(int lane) const { return 16 * place_.column + 8 * (lane & 1); }
  [[nodiscard]] DEVICE int y_of(int lane) const { return 16 * place_.row + 4 * (lane & 2); }

  const VectorLimits& limits_;
  const Place& place_;
  Plane reference_;
  QuarterPel predictor_;
  Lanes<Block8> source_;
  Lanes<Best> best_[h264::kShapes];
};

// Text gives a descent no slope to follow, and its lines mislead the pyramid. So this tries every move
// straight up or down, from the shortest, and the short ones sideways, until one fits.
DEVICE void search_scrolls(Search& search) {
  constexpr int kReach = 64;
  constexpr int kSidewaysReach = 16;
  for (int first = 1; first < kReach && search.least_cost() > kGoodCost; first += 4) {
    const auto move = [&](int lane) { return (first + lane / 8) * ((lane & 4) != 0 ? -1 : 1); };
    search.attempt(true, [&](int lane) { return quarter_pel(0, move(lane)); });
    if (first < kSidewaysReach) search.attempt(true, [&](int lane) { return quarter_pel(move(lane), 0); });
  }
}

// A zoom or a dragged window moves text aslant. This tries all such moves that are short, four mirror images
// and two lengths at a time.
DEVICE void search_slants(Search& search) {
  constexpr int kReach = 6;
  for (int first = 0; first < kReach * kReach && search.least_cost() > kGoodCost; first += 2) {
    search.attempt(true, [&](int lane) {
      const int move = first + lane / 16;
      return quarter_pel((1 + move % kReach) * ((lane & 4) != 0 ? -1 : 1),
                         (1 + move / kReach) * ((lane & 8) != 0 ? -1 : 1));
    });
  }
}

// A search that is not `wanted` only passes its seed on, for the neighbours to guess their predictors from.
DEVICE void search_reference(const SearchIntegerPel& k, const Place& place, int index, bool wanted) {
  const CurrentPicture& picture = k.picture;
  const Geometry& geometry = picture.geometry;
  IntegerPelMatch& match = k.matches[index * geometry.macroblocks() + place.index];
  const SearchIntegerPel::Seeds& seeds = k.seeds[index];
  const auto seed_at = [&](int macroblock) {  // In pixels.
    if (seeds.links == nullptr) return quarter_pel(0, 0);
    const QuarterPel vector = seeds.links[macroblock].vectors[seeds.list];
    return quarter_pel(clip3(-1023, 1023, (vector.x * seeds.scale + 256) >> 9),
                       clip3(-511, 511, (vector.y * seeds.scale + 256) >> 9));
  };
  if (!wanted) {
    const QuarterPel seed = seed_at(place.index);
    each_index(h264::kPartitions, [&](int partition) {
      match.vectors[partition] = quarter_pel(4 * seed.x, 4 * seed.y);
      match.sads[partition] = IntegerPelMatch::kNotSearched;
    });
    return;
  }
  const QuarterPel expected = guess_predictor(geometry, place, seed_at);

  Search search(picture, k.limits, place, k.sources[index], quarter_pel(4 * expected.x, 4 * expected.y));
  // The first eight candidates are zero and the seeds of the macroblock, its four neighbours and two corners.
  search.attempt(true, [&](int lane) {
    const int candidate = lane / 4;
    if (candidate == 6) return quarter_pel(0, 0);
    const int near = candidate == 4 ? 8 : candidate;
    return seed_at(clip3(0, geometry.rows - 1, place.row + ring_y(near)) * geometry.columns +
                   clip3(0, geometry.columns - 1, place.column + ring_x(near)));
  });
  if (search.least_cost() >= place.sad_of(k.good_match.for_integer_steps)) {
    for (int step = k.first_step; step > 0; step /= 2) search.descend(0, step, kMaxIterations);
  }
  if (k.search_scrolls && index == 0) {
    search_scrolls(search);
    search_slants(search);
  }
  if (k.search_quadrants && search.least_cost() >= place.sad_of(k.good_match.for_quadrants))
    search.descend(h264::kShape8x8, 1, kQuadrantIterations);

  UNROLL for (int shape = 0; shape < h264::kShapes; ++shape) {
    const auto winners = search.winners(shape);
    each_lane([&](int lane) {
      if (lane >= 4 || !h264::starts_partition(shape, lane)) return;
      const int partition = h264::partition_of(shape, lane);
      const Motion motion{winners[lane].motion};
      match.vectors[partition] = quarter_pel(motion.x(), motion.y());
      match.sads[partition] = static_cast<uint16_t>(winners[lane].cost - search.vector_cost(motion.word));
    });
  }
}

DEVICE void search_integer_pel(const SearchIntegerPel& k, NoScratch&, int item) {
  const int macroblocks = k.picture.geometry.macroblocks();
  const int turn = item / k.picture.geometry.by_macroblocks;
  const Place place(k.picture, item - turn * macroblocks);
  const int list = k.further ? int{turn + 1 >= k.lengths[0]} : turn;
  const int nearest = list * k.lengths[0];
  search_reference(k, place, k.further ? turn + 1 + list : nearest,
                   !k.further || k.matches[nearest * macroblocks + place.index].sads[0] >=
                                     place.sad_of(k.good_match.for_further_references));
}

}  // namespace

WARP_KERNEL(SearchIntegerPel, NoScratch, search_integer_pel)

}  // namespace cudah264
