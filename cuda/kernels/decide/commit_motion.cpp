// A team walks along one row of a tile, behind the row above. For each macroblock its first warp looks at the
// neighbours and names the candidates. Then the warps price one each against the true predictors: skip, the
// proposals, and motion that the neighbours suggest.
#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/decide/inter_pricing.h"
#include "cuda/kernels/decide/suggestions.h"
#include "cuda/kernels/decide/surroundings.h"
#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

using h264::MacroblockMotion;

constexpr int kSkipWarp = 0;
constexpr int kProposalWarp = 1;
constexpr int kFirstNeighbourWarp = 2;
constexpr int kWarps = 4;

constexpr int kNoOffer = kUnaffordable / 4;

// One warp's bid for the macroblock. The cheapest is committed.
struct Offer {
  MacroblockMotion motion;
  Decision decision;
  int header_price;  // Negative where the warp has no candidate.
};

// What a macroblock needs that does not depend on its neighbours. It is fetched a step ahead.
template <class Mode>
struct Inputs {
  Proposal proposal;
  Planes<Mode> source;
  MacroblockQp qp;
  int still;
  bool spares_levels;  // The likely option has none, so others are priced by their squared error.
  bool may_skip_at_once;
};

// Even and odd columns take turns in `inputs`, so that one can be filled while the other is read.
template <class Mode>
struct Scratch {
  PricingScratch<Mode> pricing[kWarps];
  Inputs<Mode> inputs[2];
  Offer offers[kWarps];  // The skip warp's motion is what a decoder would infer.
  alignas(16) int costs[kWarps];
  Surroundings around;
  bool needs_pricing;
  int ticket;

  [[nodiscard]] DEVICE const MacroblockMotion& inferred() const { return offers[kSkipWarp].motion; }
};

// Intra coding grows dearer with the square of its depth, by a quarter at the budget, so that long chains
// break where inter coding is nearly as good.
DEVICE int intra_cost(const Proposal& proposal, int depth, int budget) {
  if (budget == 0 || proposal.intra_cost >= kUnaffordable / 32) return proposal.intra_cost;
  const int share = lesser(16 * depth / budget, 128);
  return proposal.intra_cost + (proposal.intra_cost >> 10) * share * share;
}

// Offers the cheapest of the proposed options and intra. Lanes 8o to 8o + 7 price the vectors of option o.
template <class Mode>
DEVICE void offer_proposals(const CommitMotion& k, const Place& place, const Proposal& proposal,
                            Scratch<Mode>& scratch) {
  const int depth = intra_depth(k, proposal, scratch.around);
  Offer& offer = scratch.offers[kProposalWarp];
  const auto bits = group_sum<8>(per_lane([&](int lane) {
    if (proposal.costs[lane / 8] == kUnaffordable) return 0;
    return price_motion(k.prices, k.references, proposal.options[lane / 8], scratch.around.border,
                        scratch.inferred(), lane / 4 % 2, lane % 4);
  }));
  const auto best = cheapest(per_lane([&](int lane) {
    return Ranked<kMaxOptions>::of(
        lesser(proposal.costs[lane / 8] + place.cost_of(bits[lane]), kUnaffordable / 2), lane / 8);
  }));
  const bool forced = k.refresh.holds(place.row);
  const int rival = intra_cost(proposal, depth, k.intra_budget);
  const bool intra = forced || rival < best.cost();
  each_index(8, [&](int i) {
    offer.motion.lists[i / 4][i % 4] =
        intra ? Motion::unused() : proposal.options[best.index()].lists[i / 4][i % 4];
    if (i != 0) return;
    scratch.costs[kProposalWarp] = forced ? -kUnaffordable / 8 : lesser(rival, best.cost());
    offer.decision = Decision::of(false, intra ? depth : 0,
                                  intra && proposal.intra_type != static_cast<int>(h264::MbType::Intra16x16));
  });
}

// The proposed option that has this motion, or -1. Lanes 8o to 8o + 7 compare option o.
DEVICE int option_with(const Proposal& proposal, const MacroblockMotion& motion) {
  uint32_t same = ballot([&](int lane) {
    return proposal.options[lane / 8].lists[lane / 4 % 2][lane % 4] == motion.lists[lane / 4 % 2][lane % 4];
  });
  UNROLL for (int step = 1; step < 8; step *= 2) same &= same >> step;
  same &= 0x01010101;
  return same == 0 ? -1 : lowest_bit(same) / 8;
}

template <bool kEstimates, class Mode>
DEVICE ResidualCost price_predicted(const CommitMotion& k, const Place& place, const Inputs<Mode>& inputs,
                                    const MacroblockMotion& motion, PricingScratch<Mode>& own) {
  const Proposal& proposal = inputs.proposal;
  const int option = option_with(proposal, motion);
  if (option >= 0) return {proposal.costs[option], proposal.dropped[option]};
  predict_inter(k.picture.geometry, k.references, place, motion, own.prediction);
  if (inputs.spares_levels)
    return cost_without_levels(plain_error(place, inputs.source, own.prediction), proposal.error_bias);
  return weigh_residual<kEstimates>(k.residual, place, inputs.source, own);
}

// Prices motion that the neighbours imply: that of a skip in the skip warp, and a suggestion in the others.
template <bool kEstimates, class Mode>
DEVICE void offer_predicted(const CommitMotion& k, const Place& place, const Inputs<Mode>& inputs, int warp,
                            Scratch<Mode>& scratch) {
  Offer& offer = scratch.offers[warp];
  if (offer.header_price < 0) return;
  const int price_of_skip = warp == kSkipWarp ? skip_price(*k.residual.table, scratch.around) : 0;
  const ResidualCost residual =
      price_predicted<kEstimates>(k, place, inputs, offer.motion, scratch.pricing[warp]);
  const int cost = residual.coded + place.cost_of(offer.header_price);
  const int skip_cost = k.residual.drop_levels ? -1 : residual.dropped + place.cost_of(price_of_skip);
  const bool skipped = warp == kSkipWarp && skip_cost <= cost;
  once([&] {
    scratch.costs[warp] = skipped ? skip_cost : cost;
    offer.decision = Decision::of(skipped, 0);
  });
}

// Gives the skip warp the price of its header, and each neighbour warp the next suggestion that is new. Lanes
// 8w to 8w + 7 serve warp w.
template <class Mode>
DEVICE void name_candidates(const CommitMotion& k, int row, const Proposal& proposal,
                            Scratch<Mode>& scratch) {
  static_assert(kWarps - kFirstNeighbourWarp == 2);
  const Suggestions suggestions(k.references, scratch.around.border, proposal.options[proposal.likely_option],
                                scratch.inferred());
  const auto left_for = [&](int warp) {  // A bit for each suggestion that no earlier warp takes.
    const uint32_t fresh = suggestions.fresh();
    if (warp < kFirstNeighbourWarp) return 1U << Suggestions::kOfSkip;
    if (warp >= kFirstNeighbourWarp + k.neighbour_options) return 0U;
    return warp == kFirstNeighbourWarp ? fresh : fresh & (fresh - 1);
  };
  const auto which_of = [&](int lane) { return lowest_bit(left_for(lane / 8) | 1U << Suggestions::kOfSkip); };
  const auto words = suggestions.motion(which_of, [](int lane) { return lane / 4 % 2; });
  const auto bits = suggestions.bits(which_of);
  const auto motions = per_lane([&](int lane) {
    return Motion{lane / 8 == kSkipWarp ? scratch.inferred().lists[lane / 4 % 2][lane % 4].word
                                        : words[lane]};
  });
  const uint32_t out_of_reach = ballot([&](int lane) {
    const bool allowed = k.limits.allows(row, motions[lane].x(), motions[lane].y());
    return motions[lane].used() && !allowed;
  });
  each_lane([&](int lane) {
    const int warp = lane / 8;
    Offer& offer = scratch.offers[warp];
    offer.motion.lists[lane / 4 % 2][lane % 4] = motions[lane];
    if (lane % 8 != 0) return;
    const int price = warp == kSkipWarp && k.skip.b_slice() ? k.prices.direct
                                                            : k.prices.inter + k.prices.vector * bits[lane];
    offer.header_price = left_for(warp) != 0 && byte_of(out_of_reach, warp) == 0 ? price : -1;
  });
}

// Reads the neighbours, and either takes a skip at once or leaves candidates for the warps to price.
template <class Mode>
DEVICE void survey(const CommitMotion& k, const TileRow& tile, int column, const Offer& previous,
                   Scratch<Mode>& scratch) {
  const Inputs<Mode>& inputs = scratch.inputs[column % 2];
  gather_border(k, tile, column, previous.motion, previous.decision, scratch.around);
  each_lane([&](int lane) {
    const Motion inferred = k.skip.infer(scratch.around.border, inputs.still, lane / 4 % 2, lane % 4);
    if (lane < 8) scratch.offers[kSkipWarp].motion.lists[lane / 4][lane % 4] = inferred;
  });
  // A skip that has just the motion that the searches found best, and needs no levels, is taken without
  // pricing.
  const bool skips = inputs.may_skip_at_once &&
                     option_with(inputs.proposal, scratch.inferred()) == inputs.proposal.likely_option;
  each_lane([&](int warp) {
    if (warp >= kWarps) return;
    scratch.costs[warp] = kNoOffer;
    scratch.offers[warp].decision = Decision::of(skips, 0);
    if (warp == kSkipWarp) scratch.needs_pricing = !skips;
  });
  if (!skips) name_candidates(k, tile.row, inputs.proposal, scratch);
}

// Commits the first of the cheapest offers, and returns it.
template <class Mode>
DEVICE const Offer& settle(const CommitMotion& k, int macroblock, const Scratch<Mode>& scratch) {
  int winner = 0;
  int least = scratch.costs[0];
  UNROLL for (int warp = 1; warp < kWarps; ++warp) {
    winner = scratch.costs[warp] < least ? warp : winner;
    least = lesser(least, scratch.costs[warp]);
  }
  const Offer& offer = scratch.offers[winner];
  each_lane([&](int i) {
    if (i < 8) publish(&k.motion[macroblock].lists[i / 4][i % 4].word, offer.motion.lists[i / 4][i % 4].word);
    if (i == 0) publish(&k.decisions[macroblock].word, offer.decision.word);
  });
  return offer;
}

template <class Mode>
DEVICE void fetch_inputs(const CommitMotion& k, int column, int row, Inputs<Mode>& inputs) {
  constexpr int kPieces = sizeof(Proposal) / sizeof(Bytes16);
  const Place place(k.picture, column, row);
  const int still = k.skip.still_quadrants(place.index);
  const auto pieces = per_lane([&](int lane) {
    return load<Bytes16>(reinterpret_cast<const Bytes16*>(k.proposals + place.index) +
                         lesser(lane, kPieces - 1));
  });
  read_source(k.picture, place, inputs.source);
  each_lane([&](int lane) {
    if (lane < kPieces) store(reinterpret_cast<Bytes16*>(&inputs.proposal) + lane, pieces[lane]);
  });
  const Proposal& proposal = inputs.proposal;
  once([&] {
    inputs.qp = place.qp;
    inputs.still = still;
    inputs.spares_levels = k.quiet_saving != QuietSaving::None && !proposal.likely_has_levels();
    inputs.may_skip_at_once = inputs.spares_levels && !k.refresh.holds(row) &&
                              proposal.dropped[proposal.likely_option] < proposal.intra_cost;
  });
}

template <class Mode, bool kEstimates = false>
DEVICE void commit_motion(const CommitMotion& k, Scratch<Mode>& scratch, int) {
  const Geometry& geometry = k.picture.geometry;
  each_warp<kWarps>([&](int warp) {
    if (warp == 0) once([&] { scratch.ticket = static_cast<int>(atomic_add(k.tickets, 1U)); });
  });
  // Every tile's first row comes before any second row.
  const int tiles = k.tiles_across() * k.tiles_down();
  const int left = scratch.ticket % tiles % k.tiles_across() * k.tile_columns;
  const int top = scratch.ticket % tiles / k.tiles_across() * k.tile_rows;
  const int row = top + scratch.ticket / tiles;
  if (row >= geometry.rows) return;
  const TileRow tile{row, left, lesser(left + k.tile_columns, geometry.columns), top,
                     k.picture.has_row_above(row)};

  // The first turn only fetches, and the last only settles.
  NO_UNROLL for (int column = tile.left - 1; column <= tile.right; ++column) {
    const bool in_tile = column >= tile.left && column < tile.right;
    each_warp<kWarps>([&](int warp) {
      if (warp == 0) {
        const Offer& previous =
            column > tile.left ? settle(k, row * geometry.columns + column - 1, scratch) : scratch.offers[0];
        if (in_tile) survey(k, tile, column, previous, scratch);
      } else if (warp == 1 && column + 1 < tile.right) {
        fetch_inputs(k, column + 1, row, scratch.inputs[(column + 1) % 2]);
      }
    });
    if (!in_tile || !scratch.needs_pricing) continue;
    const Inputs<Mode>& inputs = scratch.inputs[column % 2];
    const Place place(k.picture, column, row, inputs.qp);
    each_warp<kWarps>([&](int warp) {
      if (warp == kProposalWarp) {
        offer_proposals(k, place, inputs.proposal, scratch);
      } else {
        offer_predicted<kEstimates>(k, place, inputs, warp, scratch);
      }
    });
  }
}

DEVICE void commit_by_estimate(const CommitByEstimate& k, Scratch<Lossy420>& scratch, int item) {
  commit_motion<Lossy420, true>(k, scratch, item);
}

}  // namespace

CODING_KERNEL(CommitMotion, Scratch, kWarps, /*resident=*/20, commit_motion)
BOUNDED_KERNEL(CommitByEstimate, Scratch<Lossy420>, kWarps, /*resident=*/32, commit_by_estimate)

}  // namespace cudah264
