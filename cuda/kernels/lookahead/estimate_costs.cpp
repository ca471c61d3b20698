// Each macroblock refines its coarse vectors at half size, and takes the cheapest of intra, either list and
// both.
#include "cuda/kernels/lookahead/group.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kSlightWeight = 2;  // In 64ths. A camera's pictures differ by this much outside fades.

DEVICE Block4 predict(const Plane& reference, const GroupPlace& place, QuarterPel vector) {
  const SkewedRows rows(reference, clip3(-8, reference.width, place.x + (vector.x >> 2)),
                        clip3(-8, reference.height, place.y + (vector.y >> 2)));
  Block4 block;
  UNROLL for (int y = 0; y < 4; ++y) {
    block.rows[y] = bilinear4(rows.five(y), rows.five(y + 1), 2 * (vector.x & 3), 2 * (vector.y & 3));
  }
  return block;
}

struct Estimator {
  const EstimateCosts& k;
  const EstimateCosts::Case& job;
  Lanes<GroupPlace> places;
  Lanes<Block4> source;
  PlaneWeight past_weight;

  [[nodiscard]] DEVICE PlaneWeight weight(int list) const { return list == 0 ? past_weight : job.weights[1]; }
  [[nodiscard]] DEVICE bool weighted(int list) const { return weight(list).changes_anything(); }

  // Whether the weights are so strong that a search with them can miss a block that has not changed.
  [[nodiscard]] DEVICE bool misleading(int list) const {
    return magnitude(weight(list).scale - 64) > kSlightWeight ||
           magnitude(weight(list).offset) > 2 * kSlightWeight;
  }

  [[nodiscard]] DEVICE Block4 prediction(int lane, int list, QuarterPel vector, bool weigh) const {
    Block4 block = predict(k.half.plane(job.references[list]), places[lane], vector);
    if (weigh) {
      UNROLL for (uint32_t& row : block.rows) row = weigh4(row, weight(list).scale, weight(list).offset);
    }
    return block;
  }

  template <class F>
  [[nodiscard]] DEVICE Lanes<int> cost_of(F prediction_of) const {
    return group_sum<4>(per_lane(
        [&](int lane) { return satd_4x4(source[lane], prediction_of(lane)) + kLeastBlockCost / 4; }));
  }

  [[nodiscard]] DEVICE Lanes<int> cost_of_both(const Lanes<QuarterPel>& past, const Lanes<QuarterPel>& future,
                                               bool weigh) const {
    return cost_of([&](int lane) {
      Block4 block = prediction(lane, 0, past[lane], weigh && weighted(0));
      const Block4 other = prediction(lane, 1, future[lane], weigh && weighted(1));
      UNROLL for (int y = 0; y < 4; ++y) block.rows[y] =
          blend4(block.rows[y], other.rows[y], job.second_weight);
      return block;
    });
  }

  // Takes the pyramid's vectors to quarter samples, one axis at a time, and gives their costs.
  DEVICE Lanes<int> refine(int list, Lanes<QuarterPel>& vectors) const {
    vectors = per_lane([&](int lane) {
      const IntegerPel coarse = job.fields[list][places[lane].macroblock];
      return quarter_pel(4 * coarse.x, 4 * coarse.y);
    });
    auto best = per_lane([](int) { return kUnaffordable; });
    NO_UNROLL for (int trial = -1; trial < 8; ++trial) {
      if (ballot([&](int lane) { return best[lane] > 2 * kLeastBlockCost; }) == 0) break;
      const int step = trial < 0 ? 0 : trial < 4 ? 2 : 1;
      const auto moved = per_lane([&](int lane) {
        return quarter_pel(vectors[lane].x + step * ring_x(trial & 3),
                           vectors[lane].y + step * ring_y(trial & 3));
      });
      const auto cost =
          cost_of([&](int lane) { return prediction(lane, list, moved[lane], weighted(list)); });
      each_lane([&](int lane) {
        if (cost[lane] >= best[lane]) return;
        best[lane] = cost[lane];
        vectors[lane] = moved[lane];
      });
    }
    return best;
  }

  // What it costs to send vectors, judged by how they differ from the macroblock before.
  [[nodiscard]] DEVICE Lanes<int> vector_cost(const Lanes<QuarterPel>& vectors) const {
    const auto words = per_lane([&](int lane) { return Motion::of(0, vectors[lane]).word; });
    const auto others = shuffle(words, [](int lane) { return lane < 4 ? lane + 4 : lane - 4; });
    return per_lane([&](int lane) {
      const Motion other{others[lane]};
      return 2 * (vector_bits((vectors[lane].x - other.x()) / 2, (vectors[lane].y - other.y()) / 2) - 2);
    });
  }
};

DEVICE void estimate_costs(const EstimateCosts& k, NoScratch&, int item) {
  const int index = item / groups_of(k.geometry);
  const EstimateCosts::Case& job = k.cases[index];
  const Plane half = k.half.plane(job.source);
  const auto places = group_places(k.geometry, item % groups_of(k.geometry));
  const Estimator estimator{k, job, places, per_lane([&](int lane) {
                              return load_block4(half.at(places[lane].x, places[lane].y), half.stride);
                            }),
                            index == 0 && k.fade != nullptr ? *k.fade : job.weights[0]};

  const auto intra =
      per_lane([&](int lane) { return int{job.measures[places[lane].macroblock].intra_cost}; });
  Lanes<int> best = intra;
  auto lists = per_lane([](int) { return 0; });
  const auto consider = [&](int used, const Lanes<int>& cost, const Lanes<int>& side_cost) {
    each_lane([&](int lane) {
      if (cost[lane] + side_cost[lane] >= best[lane]) return;
      best[lane] = cost[lane] + side_cost[lane];
      lists[lane] = used;
    });
  };

  Lanes<QuarterPel> past;
  const auto past_cost = estimator.refine(0, past);
  const auto past_side = estimator.vector_cost(past);
  consider(1, past_cost, past_side);
  Lanes<QuarterPel> future = past;
  Lanes<int> both_sides = past_side;
  const bool bidirectional = job.references[1] != nullptr;
  if (bidirectional) {
    const auto future_cost = estimator.refine(1, future);
    const auto future_side = estimator.vector_cost(future);
    consider(2, future_cost, future_side);
    both_sides = per_lane([&](int lane) { return past_side[lane] + future_side[lane]; });
    consider(3, estimator.cost_of_both(past, future, true), both_sides);
  }

  Tally<EstimateTotals>& tally = k.tallies[index];
  const auto add_to = [&](unsigned long long& total, const Lanes<int>& costs) {
    const auto amount = static_cast<unsigned long long>(group_total(places, costs));
    once([&] { atomic_add(&total, amount); });
  };
  add_to(tally.totals.cost, best);
  if (estimator.weighted(0) || (bidirectional && estimator.weighted(1))) {
    // The weights may yet be turned down, so the link is the better of the two.
    auto plain = intra;
    // A window that opens changes the picture's mean as a fade does, and the search has then led the rest of
    // the picture astray, though that has not changed at all.
    const auto consider_unmoved = [&](int list, Lanes<QuarterPel>& vectors) {
      const auto cost = estimator.cost_of([&](int lane) {
        return estimator.prediction(lane, list, {0, 0}, false);
      });
      each_lane([&](int lane) {
        plain[lane] = lesser(plain[lane], cost[lane]);
        if (cost[lane] >= best[lane]) return;
        best[lane] = cost[lane];
        lists[lane] = 1 << list;
        vectors[lane] = {0, 0};
      });
    };
    NO_UNROLL for (int used = 1; used <= (bidirectional ? 3 : 1); ++used) {
      const auto cost =
          used == 3 ? estimator.cost_of_both(past, future, false) : estimator.cost_of([&](int lane) {
            return estimator.prediction(lane, used - 1, used == 1 ? past[lane] : future[lane], false);
          });
      const auto side = per_lane([&](int lane) {
        return used == 1 ? past_side[lane] : both_sides[lane] - (used == 2 ? past_side[lane] : 0);
      });
      consider(used, cost, side);
      plain = per_lane([&](int lane) { return lesser(plain[lane], cost[lane] + side[lane]); });
    }
    if (estimator.misleading(0)) consider_unmoved(0, past);
    if (bidirectional && estimator.misleading(1)) consider_unmoved(1, future);
    add_to(tally.totals.unweighted_cost, plain);
  }
  once([&] { finish_item(groups_of(k.geometry), tally, k.totals[index], [](const EstimateTotals&) {}); });
  each_lane([&](int lane) {
    if (!places[lane].leads) return;
    job.links[places[lane].macroblock] = {
        {past[lane], future[lane]}, static_cast<uint16_t>(best[lane]), static_cast<uint16_t>(lists[lane])};
  });
}

}  // namespace

WARP_KERNEL(EstimateCosts, NoScratch, estimate_costs)

}  // namespace cudah264
