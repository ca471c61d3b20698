// Builds candidates from the searched vectors, ranks them by SATD, and prices the best by rate and
// distortion. The best 16x16 one is priced first, since that shows how much more effort can pay.
#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/decide/inter_pricing.h"
#include "cuda/kernels/search/subpel.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// The candidates are two of 16x16 with one vector, a pair before and after refining, and one for each other
// shape.
constexpr int kPair = 2;
constexpr int kRefinedPair = 3;
constexpr int kCandidates = kRefinedPair + h264::kShapes;
constexpr int kPartitionBits = 3;
// A macroblock that costs less as a whole is left whole, to save time.
constexpr int kLeastBitsToSplit = 56;
constexpr int kLeastQuietBitsToSplit = 200;
// Candidates further than this behind the best SATD are not priced.
constexpr int kPricedMarginPercent = 19;
constexpr int kPricedMarginBits = 11;

struct Candidates {
  h264::MacroblockMotion candidates[kCandidates];
  int satd_costs[kCandidates];
  int side_costs[kCandidates];  // The part of satd_costs that stands for bits.
  QuarterPel predictors[kMaxSearches];
  SubpelMatch refined[kMaxSearches];
};

template <class Mode>
struct Scratch : Candidates {
  Planes<Mode> source;
  PricingScratch<Mode> pricing;
};

// A partition's motion in both lists, in all its lanes.
struct Choice {
  Motion lists[2];
  int cost;
};

// What a motion's bits are worth in a search, for vectors into one reference.
struct SideCost {
  QuarterPel predictor;
  int reference_bits;

  [[nodiscard]] DEVICE int of(const Place& place, Motion motion) const {
    return place.sad_of(reference_bits + vector_bits(motion.x() - predictor.x, motion.y() - predictor.y));
  }
};

// A cost, with the index of a candidate or of a shape.
using Rank = Ranked<kLanes>;

// Fills the scratch with one macroblock's candidates. Lanes are laid out as in SubpelSearch.
class Proposer {
 public:
  DEVICE Proposer(const ProposeModes& k, const Place& place, Candidates& scratch)
      : k_(k),
        references_(k.references),
        place_(place),
        scratch_(scratch),
        subpel_(k.picture, k.limits, place) {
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
  // together. Like want_others(), this returns a bit for each candidate that is still to be searched for.
  DEVICE uint32_t offer_16x16() {
    const Trial past = best_16x16(0, -1);
    const Trial other = bidirectional() ? best_16x16(1, -1) : best_16x16(0, past.motion.ref());
    offer_whole(0, 0, past);
    if (other.cost >= kUnaffordable) return 0;
    offer_whole(1, bidirectional() ? 1 : 0, other);
    return bidirectional() ? 1U << kPair : 0;
  }

  [[nodiscard]] DEVICE uint32_t want_others(bool quiet) const {
    if (quiet && k_.quiet_saving == QuietSaving::Search) return 0;
    const bool refines = scratch_.satd_costs[kPair] < kUnaffordable && k_.bipred_rounds > 0;
    const bool spared = quiet && k_.quiet_saving != QuietSaving::None;
    const uint32_t shapes = promising_shapes(spared ? kLeastQuietBitsToSplit : kLeastBitsToSplit);
    return (shapes | (refines ? 1 : 0)) << kRefinedPair;
  }

  // Searches for a candidate from kPair on. They all take this one path, since a GPU slows down where its
  // warps are spread over more code than its instruction caches hold.
  DEVICE void search(int index) {
    const int shape = greater(0, index - kRefinedPair);
    auto best = per_lane([](int) { return Choice{{}, kUnaffordable}; });
    const auto keep_better = [&](const Lanes<Choice>& other) {
      best =
          per_lane([&](int lane) { return other[lane].cost < best[lane].cost ? other[lane] : best[lane]; });
    };
    auto past = per_lane([&](int) { return scratch_.candidates[0].lists[0][0]; });
    auto last = per_lane([&](int) { return scratch_.candidates[bidirectional() ? 1 : 0].lists[1][0]; });
    NO_UNROLL for (int list = 0; shape > 0 && list < (bidirectional() ? 2 : 1); ++list) {
      const auto trials = refine_partitions(shape, list);
      keep_better(single(list, trials));
      last = per_lane([&](int lane) { return trials[lane].motion; });
      if (list == 0) past = last;
    }
    if (bidirectional()) keep_better(pair(shape, past, last, index == kRefinedPair ? k_.bipred_rounds : 0));
    if (index == kRefinedPair) {
      if (ballot([&](int lane) { return best[lane].cost < scratch_.satd_costs[kPair]; }) == 0) return;
      once([&] { scratch_.satd_costs[kPair] = kUnaffordable; });
    }
    offer(index, shape, best);
  }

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

  [[nodiscard]] DEVICE SideCost side_costs_in(int list, int ref) const {
    return {scratch_.predictors[references_.search_of(list, ref)], ref_bits(references_, list, ref)};
  }

  [[nodiscard]] DEVICE int side_cost(int list, Motion motion) const {
    return side_costs_in(list, motion.ref()).of(place_, motion);
  }

  // SubpelSearch::refine() in one list. combine(lane, block) makes the whole prediction of that list's.
  template <class F>
  [[nodiscard]] DEVICE Lanes<Trial> refine(int shape, int list, const Lanes<Motion>& starts, int first_round,
                                           int rounds, F combine) const {
    const auto reference = per_lane([&](int lane) { return references_.entries[list][starts[lane].ref()]; });
    const auto side = per_lane([&](int lane) { return side_costs_in(list, starts[lane].ref()); });
    return subpel_.refine(
        shape, starts, first_round, rounds,
        [&](int lane, Motion motion) {
          return combine(lane, subpel_.predict(lane, reference[lane], motion));
        },
        [&](int lane, Motion motion) { return side[lane].of(place_, motion); });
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
      const auto partner = per_lane([&](int lane) {
        return subpel_.predict(lane, references_.entries[1 - list][fixed[lane].ref()], fixed[lane]);
      });
      const auto weight = per_lane([&](int lane) {
        const int second = references_.second_weights[past[lane].ref()][future[lane].ref()];
        return list == 0 ? second : 64 - second;
      });
      best = refine(shape, list, moving, 2, rounds, [&](int lane, Block4 block) {
        UNROLL for (int y = 0; y < 4; ++y) block.rows[y] =
            blend4(block.rows[y], partner[lane].rows[y], weight[lane]);
        return block;
      });
      best = per_lane([&](int lane) {
        return Trial{best[lane].motion, best[lane].cost + side_cost(1 - list, fixed[lane])};
      });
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
        if (match.sads[0] == IntegerPelMatch::kNotSearched) continue;
        const int cost = match.sads[partition] + side_cost(list, motion);
        if (cost < best.cost) best = {lane < 16 ? motion : Motion::of(ref, refined.vector), cost};
      }
      return best.motion;
    });
    return refine(shape, list, starts, 0, k_.split_rounds, [](int, const Block4& block) { return block; });
  }

  // A bit for the best of the shapes whose integer-pel matches, in either list's nearest reference, save more
  // than their vectors cost.
  [[nodiscard]] DEVICE uint32_t promising_shapes(int least_bits) const {
    if (k_.split_shapes == 0 || best_candidate(0).cost() < place_.sad_of(least_bits)) return 0;
    // Lane 4s + q has what the partition of shape s that starts in quadrant q costs.
    auto gains = per_lane([](int) { return -kUnaffordable; });
    NO_UNROLL for (int list = 0; list < (bidirectional() ? 2 : 1); ++list) {
      const IntegerPelMatch& match = integer_match(list, 0);
      const auto costs = group_sum<4>(per_lane([&](int lane) {
        const int shape = lane / 4 % h264::kShapes;
        if (!h264::starts_partition(shape, lane % 4)) return 0;
        return match.sads[h264::partition_of(shape, lane % 4)] + place_.sad_of(k_.split_bits);
      }));
      gains = per_lane([&](int lane) { return greater(gains[lane], match.sads[0] - costs[lane]); });
    }
    uint32_t shapes = 0;
    NO_UNROLL for (int i = 0; i < k_.split_shapes; ++i) {
      const Rank best = cheapest(per_lane([&](int lane) {
        const int shape = lane / 4 % h264::kShapes;
        const bool open = shape > 0 && (shapes >> shape & 1) == 0 && (gains[lane] > 0 || k_.splits_always);
        return open ? Rank::of(-gains[lane], shape) : Rank::none();
      }));
      if (best == Rank::none()) break;
      shapes |= 1U << best.index();
    }
    return shapes;
  }

  DEVICE void offer_whole(int index, int list, Trial trial) {
    each_index(8, [&](int i) {
      scratch_.candidates[index].lists[i / 4][i % 4] = i / 4 == list ? trial.motion : Motion::unused();
      if (i != 0) return;
      scratch_.satd_costs[index] = trial.cost;
      scratch_.side_costs[index] = side_cost(list, trial.motion);
    });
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
  Candidates& scratch_;
  SubpelSearch subpel_;
};

// Prices candidates, and writes them into a macroblock's proposal.
template <class Mode, bool kEstimates>
class Shortlist {
 public:
  DEVICE Shortlist(const ProposeModes& k, const Place& place, Scratch<Mode>& scratch)
      : k_(k), place_(place), scratch_(scratch), proposal_(k.proposals[place.index]) {}

  [[nodiscard]] DEVICE bool full() const { return count_ == kMaxOptions; }
  [[nodiscard]] DEVICE bool quiet() const { return quiet_; }

  DEVICE void add(int candidate) {
    predict_inter(k_.picture.geometry, k_.references, place_, scratch_.candidates[candidate],
                  scratch_.pricing.prediction);
    const int error = plain_error(place_, scratch_.source, scratch_.pricing.prediction);
    const bool spared = k_.quiet_saving != QuietSaving::None &&
                        (count_ == 0 ? error < place_.cost_of(16 * kSurelyQuietBits) : quiet_);
    const ResidualCost cost =
        spared ? cost_without_levels(error, likely_bias_)
               : weigh_residual<kEstimates>(k_.residual, place_, scratch_.source, scratch_.pricing);
    if (count_ == 0) quiet_ = cost.coded == cost.dropped;
    const int vector_price = k_.prices.vector * 16 * scratch_.side_costs[candidate] / place_.qp.sad_per_bit;
    const int total = cost.coded + place_.cost_of(k_.prices.inter + vector_price);
    if (total < likely_cost_) {
      likely_cost_ = total;
      likely_option_ = count_;
      likely_bias_ = cost.dropped - error;
      likely_candidate_ = candidate;
    }
    once([&] {
      proposal_.options[count_] = scratch_.candidates[candidate];
      proposal_.costs[count_] = cost.coded;
      proposal_.dropped[count_] = cost.dropped;
    });
    ++count_;
  }

  DEVICE void finish(int least_satd) const {
    each_index(kMaxOptions, [&](int option) {
      if (option >= count_) {
        proposal_.options[option] = {};
        proposal_.costs[option] = proposal_.dropped[option] = kUnaffordable;
      }
      if (option != 0) return;
      proposal_.likely_option = likely_option_;
      proposal_.likely_cost = likely_cost_;
      proposal_.likely_satd = least_satd;
      proposal_.error_bias = likely_bias_;
      proposal_.quiet = int{quiet_};
      proposal_.padding = 0;
      proposal_.intra_cost = kUnaffordable;
      proposal_.intra_type = static_cast<int>(h264::MbType::Intra16x16);
      k_.provisional[place_.index] = scratch_.candidates[likely_candidate_];
    });
  }

 private:
  const ProposeModes& k_;
  const Place& place_;
  Scratch<Mode>& scratch_;
  Proposal& proposal_;
  int count_ = 0;
  int likely_cost_ = kUnaffordable;
  int likely_option_ = 0;
  int likely_bias_ = 0;
  int likely_candidate_ = 0;
  bool quiet_ = false;
};

template <class Mode, bool kEstimates = false>
DEVICE void propose_modes(const ProposeModes& k, Scratch<Mode>& scratch, int macroblock) {
  const Place place(k.picture, macroblock);
  Proposer proposer(k, place, scratch);
  uint32_t wanted = proposer.offer_16x16();
  read_source(k.picture, place, scratch.source);

  Shortlist<Mode, kEstimates> shortlist(k, place, scratch);
  int least = 0;
  int first = -1;
  int taken = 0;
  // The turn before rank 0 prices the first candidate. It is in the loop so that the GPU has that code once.
  NO_UNROLL for (int rank = -1; rank < k.priced_options && !shortlist.full(); ++rank) {
    NO_UNROLL for (; wanted != 0; wanted &= wanted - 1) proposer.search(lowest_bit(wanted));
    const Rank next = proposer.best_candidate(taken);
    if (rank <= 0) least = next.cost();
    const int limit = least + least * kPricedMarginPercent / 100 + place.sad_of(kPricedMarginBits);
    if (next == Rank::none() || next.cost() > limit) break;
    if (next.index() != first) shortlist.add(next.index());
    if (rank >= 0) {
      taken |= 1 << next.index();
      continue;
    }
    first = next.index();
    wanted = proposer.want_others(shortlist.quiet());
  }
  shortlist.finish(least);
}

DEVICE void propose_by_estimate(const ProposeByEstimate& k, Scratch<Lossy420>& scratch, int macroblock) {
  propose_modes<Lossy420, true>(k, scratch, macroblock);
}

}  // namespace

CODING_KERNEL(ProposeModes, Scratch, 1, /*resident=*/20, propose_modes)
BOUNDED_KERNEL(ProposeByEstimate, Scratch<Lossy420>, 1, /*resident=*/28, propose_by_estimate)

}  // namespace cudah264
