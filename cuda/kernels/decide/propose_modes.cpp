// Builds candidates from the searched vectors, ranks them by SATD, and prices the best by rate and
// distortion.
#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/decide/inter_pricing.h"
#include "cuda/kernels/search/subpel.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// There are three candidates of 16x16, and one for each other shape.
constexpr int kCandidates = 6;
constexpr int kPartitionBits = 3;
constexpr int kLeastBitsToSplit = 56;  // A macroblock that costs less as a whole is left whole, to save time.
// Candidates further than this behind the best SATD are not priced.
constexpr int kPricedMarginPercent = 19;
constexpr int kPricedMarginBits = 11;

struct Scratch {
  h264::MacroblockMotion candidates[kCandidates];
  int satd_costs[kCandidates];
  int side_costs[kCandidates];  // The part of satd_costs that stands for bits.
  QuarterPel predictors[kMaxSearches];
  SubpelMatch refined[kMaxSearches];
  Samples source;
  PricingScratch pricing;
};

// A partition's motion in both lists, in all its lanes.
struct Choice {
  Motion lists[2];
  int cost;
};

// A cost, with the index of a candidate or of a shape.
using Rank = Ranked<kLanes>;

// Fills the scratch with one macroblock's candidates. Lanes are laid out as in SubpelSearch.
class Proposer {
 public:
  DEVICE Proposer(const ProposeModes& k, const Place& place, Scratch& scratch)
      : k_(k),
        references_(k.references),
        place_(place),
        scratch_(scratch),
        subpel_(k.picture, k.references, k.limits, place) {
    each_lane([&](int lane) {
      if (lane < kCandidates) scratch.satd_costs[lane] = kUnaffordable;
      if (lane >= references_.searches()) return;
      const SubpelMatch* field = k.subpel_matches + lane * k_.picture.geometry.macroblocks();
      scratch.refined[lane] = field[place.index];
      scratch.predictors[lane] =
          guess_predictor(k_.picture.geometry, place, [&](int at) { return field[at].vector; });
    });
  }

  // A P picture's 16x16 candidates are its two best references. A B picture's are each list's best, and both
  // together.
  DEVICE void offer_16x16() {
    const Trial past = best_16x16(0, -1);
    const Trial other = bidirectional() ? best_16x16(1, -1) : best_16x16(0, past.motion.ref());
    offer(0, 0, single(0, per_lane([&](int) { return past; })));
    if (other.cost >= kUnaffordable) return;
    offer(1, 0, single(bidirectional() ? 1 : 0, per_lane([&](int) { return other; })));
    if (!bidirectional()) return;
    offer(2, 0,
          pair(0, per_lane([&](int) { return past.motion; }), per_lane([&](int) { return other.motion; }),
               k_.bipred_rounds));
  }

  // Refines the shapes whose integer-pel matches, in either list's nearest reference, save more than their
  // vectors cost.
  DEVICE void offer_splits() {
    if (least_satd_cost() < place_.sad_of(kLeastBitsToSplit)) return;
    // Lane s ranks shape s.
    auto promises = per_lane([&](int lane) {
      if (lane == 0 || lane >= h264::kShapes) return Rank::none();
      int gain = -kUnaffordable;
      for (int list = 0; list < (bidirectional() ? 2 : 1); ++list) {
        const IntegerPelMatch& match = integer_match(list, 0);
        int saved = match.sads[0];
        UNROLL for (int quadrant = 0; quadrant < 4; ++quadrant) {
          if (!h264::starts_partition(lane, quadrant)) continue;
          saved -= match.sads[h264::partition_of(lane, quadrant)] + place_.sad_of(1);
        }
        gain = greater(gain, saved);
      }
      return gain > 0 ? Rank::of(-gain, lane) : Rank::none();
    });
    for (int i = 0; i < k_.split_shapes; ++i) {
      const Rank best = cheapest(promises);
      if (best == Rank::none()) break;
      const int shape = best.index();
      promises = per_lane([&](int lane) { return lane == shape ? Rank::none() : promises[lane]; });
      offer(2 + shape, shape, split(shape));
    }
  }

  [[nodiscard]] DEVICE int least_satd_cost() const { return best_candidate(0).cost(); }

  // The candidate with the least SATD cost, of those whose bit is not set in `taken`.
  [[nodiscard]] DEVICE Rank best_candidate(int taken) const {
    return cheapest(per_lane([&](int lane) {
      const bool open =
          lane < kCandidates && (taken >> lane & 1) == 0 && scratch_.satd_costs[lane] < kUnaffordable;
      return open ? Rank::of(scratch_.satd_costs[lane], lane) : Rank::none();
    }));
  }

 private:
  [[nodiscard]] DEVICE bool bidirectional() const { return references_.bidirectional(); }

  [[nodiscard]] DEVICE const IntegerPelMatch& integer_match(int list, int ref) const {
    return k_
        .integer_matches[references_.search_of(list, ref) * k_.picture.geometry.macroblocks() + place_.index];
  }

  [[nodiscard]] DEVICE int side_cost(int list, Motion motion) const {
    const QuarterPel predictor = scratch_.predictors[references_.search_of(list, motion.ref())];
    return place_.sad_of(ref_bits(references_, list, motion.ref()) +
                         vector_bits(motion.x() - predictor.x, motion.y() - predictor.y));
  }

  [[nodiscard]] DEVICE Trial best_16x16(int list, int excluded_ref) const {
    Trial best{Motion::unused(), kUnaffordable};
    for (int ref = 0; ref < references_.lengths[list]; ++ref) {
      const SubpelMatch& match = scratch_.refined[references_.search_of(list, ref)];
      const Motion motion = Motion::of(ref, match.vector);
      const int cost = match.satd + side_cost(list, motion);
      if (ref != excluded_ref && cost < best.cost) best = {motion, cost};
    }
    return best;
  }

  DEVICE static Lanes<Choice> single(int list, const Lanes<Trial>& trials) {
    return per_lane([&](int lane) {
      const Trial& trial = trials[lane];
      return Choice{
          {list == 0 ? trial.motion : Motion::unused(), list == 1 ? trial.motion : Motion::unused()},
          trial.cost};
    });
  }

  // Bi-prediction. With rounds, each vector in turn is refined against the other's prediction.
  [[nodiscard]] DEVICE Lanes<Choice> pair(int shape, const Lanes<Motion>& past, const Lanes<Motion>& future,
                                          int rounds) const {
    Lanes<Motion> moving = past;
    Lanes<Motion> fixed = future;
    Lanes<Trial> best;
    const int passes = rounds > 0 ? 2 : 1;
    NO_UNROLL for (int list = 0; list < passes; ++list) {
      const auto partner = per_lane([&](int lane) { return subpel_.predict(lane, 1 - list, fixed[lane]); });
      const auto partner_cost = per_lane([&](int lane) { return side_cost(1 - list, fixed[lane]); });
      const auto weight = per_lane([&](int lane) {
        const int second = references_.second_weights[past[lane].ref()][future[lane].ref()];
        return list == 0 ? second : 64 - second;
      });
      best = subpel_.refine(
          shape, moving, 2, rounds,
          [&](int lane, Motion motion) {
            Block4 block = subpel_.predict(lane, list, motion);
            UNROLL for (int y = 0; y < 4; ++y) block.rows[y] =
                blend4(block.rows[y], partner[lane].rows[y], weight[lane]);
            return block;
          },
          [&](int lane, Motion motion) { return side_cost(list, motion) + partner_cost[lane]; });
      moving = fixed;
      fixed = per_lane([&](int lane) { return best[lane].motion; });
    }
    return per_lane([&](int lane) {
      return passes == 1 ? Choice{{fixed[lane], moving[lane]}, best[lane].cost}
                         : Choice{{moving[lane], fixed[lane]}, best[lane].cost};
    });
  }

  // Each partition takes the reference that matched it best, and starts from its own integer-pel vector or
  // the macroblock's refined one.
  [[nodiscard]] DEVICE Lanes<Trial> refine_partitions(int shape, int list) const {
    const auto starts = per_lane([&](int lane) {
      const int partition = h264::partition_of(shape, quadrant_of(lane));
      Trial best{Motion::unused(), kUnaffordable};
      for (int ref = 0; ref < references_.lengths[list]; ++ref) {
        const SubpelMatch& refined = scratch_.refined[references_.search_of(list, ref)];
        const IntegerPelMatch& match = integer_match(list, ref);
        const Motion motion = Motion::of(ref, match.vectors[partition]);
        const int cost = match.sads[partition] + side_cost(list, motion);
        if (cost < best.cost) best = {lane < 16 ? motion : Motion::of(ref, refined.vector), cost};
      }
      return best.motion;
    });
    return subpel_.refine(
        shape, starts, 0, k_.subpel_rounds,
        [&](int lane, Motion motion) { return subpel_.predict(lane, list, motion); },
        [&](int, Motion motion) { return side_cost(list, motion); });
  }

  [[nodiscard]] DEVICE Lanes<Choice> split(int shape) const {
    auto best = per_lane([](int) { return Choice{{}, kUnaffordable}; });
    const auto keep_better = [&](const Lanes<Choice>& other) {
      best =
          per_lane([&](int lane) { return other[lane].cost < best[lane].cost ? other[lane] : best[lane]; });
    };
    Lanes<Motion> past;
    Lanes<Motion> last;
    NO_UNROLL for (int list = 0; list < (bidirectional() ? 2 : 1); ++list) {
      const auto trials = refine_partitions(shape, list);
      keep_better(single(list, trials));
      last = per_lane([&](int lane) { return trials[lane].motion; });
      if (list == 0) past = last;
    }
    if (bidirectional()) keep_better(pair(shape, past, last, 0));
    return best;
  }

  DEVICE void offer(int index, int shape, const Lanes<Choice>& choices) {
    const auto over_partitions = [&](auto value_of) {
      return sum(per_lane([&](int lane) {
        const bool speaks = lane < 16 && lane % 4 == 0 && h264::starts_partition(shape, lane / 4);
        return speaks ? value_of(choices[lane]) + (lane > 0 ? place_.sad_of(kPartitionBits) : 0) : 0;
      }));
    };
    const int cost = over_partitions([](const Choice& choice) { return choice.cost; });
    const int side = over_partitions([&](const Choice& choice) {
      return (choice.lists[0].used() ? side_cost(0, choice.lists[0]) : 0) +
             (choice.lists[1].used() ? side_cost(1, choice.lists[1]) : 0);
    });
    each_lane([&](int lane) {
      if (lane >= 16 || lane % 4 != 0) return;
      UNROLL for (int list = 0; list < 2; ++list) scratch_.candidates[index].lists[list][lane / 4] =
          choices[lane].lists[list];
      if (lane != 0) return;
      scratch_.satd_costs[index] = cost;
      scratch_.side_costs[index] = side;
    });
  }

  const ProposeModes& k_;
  const ReferenceLists& references_;
  const Place& place_;
  Scratch& scratch_;
  SubpelSearch subpel_;
};

DEVICE void propose_modes(const ProposeModes& k, Scratch& scratch, int macroblock) {
  const CurrentPicture& picture = k.picture;
  const Place place(picture, macroblock);
  Proposer proposer(k, place, scratch);
  proposer.offer_16x16();
  if (k.split_shapes > 0) proposer.offer_splits();

  read_source(picture, place, scratch.source);
  const int least = proposer.least_satd_cost();
  const int limit = least + least * kPricedMarginPercent / 100 + place.sad_of(kPricedMarginBits);
  Proposal& proposal = k.proposals[macroblock];
  int taken = 0;
  int best_total = kUnaffordable;
  int best_option = 0;
  NO_UNROLL for (int option = 0; option < kMaxOptions; ++option) {
    const Rank next = option < k.priced_options ? proposer.best_candidate(taken) : Rank::none();
    if (next == Rank::none() || next.cost() > limit) {
      once([&] {
        proposal.options[option] = {};
        proposal.costs[option] = kUnaffordable;
      });
      continue;
    }
    const int index = next.index();
    taken |= 1 << index;
    const int cost = price_residual(picture.geometry, k.references, k.residual, place,
                                    scratch.candidates[index], scratch.source, scratch.pricing)
                         .coded;
    const int total = cost + place.cost_of(k.prices.inter + k.prices.vector * 16 * scratch.side_costs[index] /
                                                                place.qp.sad_per_bit);
    if (total < best_total) {
      best_total = total;
      best_option = option;
    }
    once([&] {
      proposal.options[option] = scratch.candidates[index];
      proposal.costs[option] = cost;
    });
  }
  once([&] {
    proposal.likely_option = best_option;
    for (int& word : proposal.padding) word = 0;
    proposal.likely_cost = best_total;
    proposal.likely_satd = least;
  });
}

}  // namespace

WARP_KERNEL(ProposeModes, Scratch, propose_modes)

}  // namespace cudah264
