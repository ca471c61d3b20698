// A team walks along one row of a tile, behind the row above. For each macroblock its warps price one
// candidate each against the true predictors: skip, the proposals, and motion that the neighbours suggest.
#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/decide/inter_pricing.h"
#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

using h264::MacroblockMotion;

constexpr int kSkipWarp = 0;
constexpr int kProposalWarp = 1;
constexpr int kFirstNeighbourWarp = 2;
constexpr int kWarps = 4;

// One warp's bid for the macroblock. The cheapest is committed.
struct Offer {
  MacroblockMotion motion;
  int cost;
  Decision decision;
};

// What a macroblock needs that does not depend on its neighbours. It is fetched a step ahead.
template <class Mode>
struct Inputs {
  Proposal proposal;
  Planes<Mode> source;
  MacroblockQp qp;
  int still;
};

// What a warp knows of the macroblock's neighbours.
struct Surroundings {
  h264::Border border;
  Decision above[4];  // By border cell. Zero where that is not in the tile.
  MacroblockMotion inferred;
};

template <class Mode>
struct WarpScratch : Surroundings {
  PricingScratch<Mode> pricing;
};

// Even and odd columns take turns in `inputs` and `offers`, so that one can be filled while the other is
// read.
template <class Mode>
struct Scratch {
  WarpScratch<Mode> warps[kWarps];
  Inputs<Mode> inputs[2];
  Offer offers[2][kWarps];
  int ticket;
};

struct TileRow {
  int row;
  int left;  // The tile's bounds, ends excluded.
  int right;
  int top;

  [[nodiscard]] DEVICE bool holds(const Place& place, int border_cell) const {
    const h264::BorderCell at = h264::border_cell(border_cell);
    return place.column + at.dx >= left && place.column + at.dx < right && place.row + at.dy >= top;
  }
};

// Lanes 0 to 11 fetch the border's motion, and 12 to 15 the decisions above, waiting for what this pass has
// still to settle. All take one path, so that they wait together.
DEVICE void gather_border(const CommitMotion& k, const TileRow& tile, const Place& place,
                          const MacroblockMotion& previous, Surroundings& own) {
  each_index(2 * h264::kBorderCells + 4, [&](int i) {
    const bool decision = i >= 2 * h264::kBorderCells;
    const int list = i / h264::kBorderCells % 2;
    const int cell = i % h264::kBorderCells;
    const h264::BorderCell at = h264::border_cell(cell);
    const int macroblock = border_macroblock(k.picture, place.column, place.row, cell);
    const bool inside = tile.holds(place, cell);
    const int other = greater(macroblock, 0);
    const uint32_t* from = decision
                               ? &k.decisions[other].word
                               : &(inside ? k.motion : k.provisional)[other].lists[list][at.quadrant].word;
    uint32_t word = macroblock >= 0 && inside && at.dy == 0 ? previous.lists[list][at.quadrant].word : 0;
    if (macroblock >= 0 && (inside ? at.dy != 0 : !decision)) word = await(const_cast<uint32_t*>(from));
    *(decision ? &own.above[cell].word : &own.border.lists[list][cell].word) = word;
  });
}

// How long the intra wavefront would take to finish this macroblock. A neighbour in another tile that may be
// intra is taken to lie half way to the budget.
DEVICE int intra_depth(const CommitMotion& k, const TileRow& tile, const Place& place, const Offer& previous,
                       const Proposal& proposal, const Surroundings& own) {
  if (proposal.intra_cost >= kUnaffordable) return 1;  // It will not be intra, whatever its depth.
  const auto type = static_cast<h264::MbType>(proposal.intra_type);
  const int deepest = -minimum(per_lane([&](int cell) {
    const bool needed = cell <= 4 && cell != 2 && (cell != 3 || type != h264::MbType::Intra16x16);
    if (!needed || own.border.lists[0][cell] != Motion::unused() || own.border.lists[1][cell].used())
      return 0;
    if (!tile.holds(place, cell)) return -k.intra_budget / 2;
    return -(cell == 4 ? previous.decision : own.above[cell]).intra_depth();
  }));
  return deepest + (type == h264::MbType::Intra16x16 ? 1 : type == h264::MbType::Intra8x8 ? 2 : 3);
}

// A skip is cheaper among skips. A neighbour that is not in the tile is taken to be like the other one.
DEVICE int skip_price(const PriceTable& table, Decision left, Decision above) {
  const int known = int{left.word != 0} + int{above.word != 0};
  const int skipped = int{left.skipped()} + int{above.skipped()};
  return table.skips[known == 0 ? 1 : known == 1 ? 2 * skipped : skipped];
}

// Intra coding grows dearer with the square of its depth, by a quarter at the budget, so that long chains
// break where inter coding is nearly as good.
DEVICE int intra_cost(const Proposal& proposal, int depth, int budget) {
  if (budget == 0 || proposal.intra_cost >= kUnaffordable / 32) return proposal.intra_cost;
  const int share = lesser(16 * depth / budget, 128);
  return proposal.intra_cost + (proposal.intra_cost >> 10) * share * share;
}

// Offers the cheapest of the proposed options and intra. Lanes 8o to 8o + 7 price the vectors of option o.
DEVICE void offer_proposals(const CommitMotion& k, const Place& place, const Proposal& proposal, int depth,
                            const Surroundings& own, Offer& offer) {
  const auto bits = group_sum<8>(per_lane([&](int lane) {
    if (proposal.costs[lane / 8] == kUnaffordable) return 0;
    return price_motion(k.prices, k.references, proposal.options[lane / 8], own.border, own.inferred,
                        lane / 4 % 2, lane % 4);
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
    offer.cost = forced ? -kUnaffordable / 8 : lesser(rival, best.cost());
    offer.decision = Decision::of(false, intra ? depth : 0,
                                  intra && proposal.intra_type != static_cast<int>(h264::MbType::Intra16x16));
  });
}

// One list of the 16x16 motion that a neighbour warp tries: the true predictor for the likely proposal's
// references, or the motion to the left or above.
DEVICE Motion suggestion(const Motion* border, Motion likely, int which) {
  const h264::Neighbours near = h264::neighbours_of(0, border, nullptr);
  if (which > 0) return which == 1 ? near.a : which == 2 ? near.b : near.c;
  return likely.used() ? h264::predict_motion(0, likely.ref(), near) : likely;
}

// Puts into `motion` the rank-th suggestion that is new. Lanes 2s and 2s + 1 work out suggestion s.
DEVICE bool choose_suggestion(const Proposal& proposal, const Surroundings& own, int rank,
                              MacroblockMotion& motion) {
  const MacroblockMotion& likely = proposal.options[proposal.likely_option];
  const auto words = per_lane([&](int lane) {
    return lane < 8 ? suggestion(own.border.lists[lane % 2], likely.lists[lane % 2][0], lane / 2).word : 0U;
  });
  // Lane 8s + i compares list i % 2 of suggestion s with what is known.
  const auto spread = shuffle(words, [](int lane) { return lane / 8 * 2 + lane % 2; });
  const auto earlier = shuffle(words, [](int lane) { return lane % 8; });
  const auto equals = [&](int lane, const MacroblockMotion& other) {
    return spread[lane] == other.lists[lane % 2][lane / 2 % 4].word;
  };
  const uint32_t as_skip = ballot([&](int lane) { return equals(lane, own.inferred); });
  const uint32_t as_likely = ballot([&](int lane) { return equals(lane, likely); });
  const uint32_t as_other = ballot([&](int lane) { return spread[lane] == earlier[lane]; });
  const uint32_t used = ballot([&](int lane) { return Motion{spread[lane]}.used(); });
  uint32_t fresh = ballot([&](int s) {
    if (s >= 4) return false;
    const uint32_t pairs = as_other >> (8 * s);
    const bool repeated = (pairs & pairs >> 1 & 0x55 & ((1 << 2 * s) - 1)) != 0;
    return byte_of(used, s) != 0 && byte_of(as_skip, s) != 255 && byte_of(as_likely, s) != 255 && !repeated;
  });
  static_assert(kWarps - kFirstNeighbourWarp == 2);
  if (rank == 1) fresh &= fresh - 1;
  if (fresh == 0) return false;
  const auto chosen = shuffle(words, [&](int lane) { return 2 * lowest_bit(fresh) + lane / 4 % 2; });
  each_index(8, [&](int lane) { motion.lists[lane / 4][lane % 4] = {chosen[lane]}; });
  return true;
}

DEVICE bool reachable(const VectorLimits& limits, const Place& place, const MacroblockMotion& motion) {
  return ballot([&](int lane) {
           const Motion one = motion.lists[lane / 4 % 2][lane % 4];
           return one.used() && !limits.allows(place.row, one.x(), one.y());
         }) == 0;
}

// The header of a 16x16 macroblock, in sixteenths of a bit. Lanes 0 and 1 take a list each.
DEVICE int price_unsplit(const CommitMotion& k, const MacroblockMotion& motion, const h264::Border& border) {
  return k.prices.inter + k.prices.vector * sum(per_lane([&](int lane) {
                            const Motion own = motion.lists[lane % 2][0];
                            const Motion predicted = h264::predict_motion(
                                0, own.ref(), h264::neighbours_of(0, border.lists[lane % 2], nullptr));
                            const int bits = ref_bits(k.references, lane % 2, own.ref()) +
                                             vector_bits(own.x() - predicted.x(), own.y() - predicted.y());
                            return lane < 2 && own.used() ? bits : 0;
                          }));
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

DEVICE bool spared_levels(const CommitMotion& k, const Proposal& proposal) {
  return k.quiet_saving != QuietSaving::None && !proposal.likely_has_levels();
}

template <class Mode>
DEVICE ResidualCost price_predicted(const CommitMotion& k, const Place& place, const Inputs<Mode>& inputs,
                                    const MacroblockMotion& motion, WarpScratch<Mode>& own) {
  const Proposal& proposal = inputs.proposal;
  const int option = option_with(proposal, motion);
  if (option >= 0) return {proposal.costs[option], proposal.dropped[option]};
  predict_inter(k.picture.geometry, k.references, place, motion, own.pricing.prediction);
  if (spared_levels(k, proposal))
    return cost_without_levels(plain_error(place, inputs.source, own.pricing.prediction),
                               proposal.error_bias);
  return price_residual(k.residual, place, inputs.source, own.pricing);
}

// Prices motion that the neighbours imply: that of a skip in the skip warp, and a suggestion in the others.
template <class Mode>
DEVICE void offer_predicted(const CommitMotion& k, const Place& place, const Inputs<Mode>& inputs, int warp,
                            int skip_price, WarpScratch<Mode>& own, Offer& offer) {
  const bool inferred = warp == kSkipWarp;
  if (inferred)
    each_index(8, [&](int i) { offer.motion.lists[i / 4][i % 4] = own.inferred.lists[i / 4][i % 4]; });
  int cost = kUnaffordable / 4;
  bool skipped = false;
  if ((inferred || choose_suggestion(inputs.proposal, own, warp - kFirstNeighbourWarp, offer.motion)) &&
      reachable(k.limits, place, offer.motion)) {
    const int bits =
        inferred && k.skip.b_slice() ? k.prices.direct : price_unsplit(k, offer.motion, own.border);
    const ResidualCost residual = price_predicted(k, place, inputs, offer.motion, own);
    cost = residual.coded + place.cost_of(bits);
    const int skip_cost = k.residual.drop_levels ? -1 : residual.dropped + place.cost_of(skip_price);
    skipped = inferred && skip_cost <= cost;
    if (skipped) cost = skip_cost;
  }
  once([&] {
    offer.cost = cost;
    offer.decision = Decision::of(skipped, 0);
  });
}

// Whether a skip has just the motion that the searches found best, and that needs no levels. It is then taken
// without pricing anything else.
DEVICE bool skip_is_likely(const CommitMotion& k, const Place& place, const Proposal& proposal,
                           const MacroblockMotion& inferred) {
  return spared_levels(k, proposal) && !k.refresh.holds(place.row) &&
         proposal.dropped[proposal.likely_option] < proposal.intra_cost &&
         option_with(proposal, inferred) == proposal.likely_option;
}

DEVICE void offer_skip(const MacroblockMotion& inferred, Offer& offer) {
  each_index(8, [&](int i) {
    offer.motion.lists[i / 4][i % 4] = inferred.lists[i / 4][i % 4];
    if (i != 0) return;
    offer.cost = 0;
    offer.decision = Decision::of(true, 0);
  });
}

// One lane's share of Inputs, on its way from memory.
template <class Mode>
struct InputShare {
  Bytes16 proposal;
  ByPlane<SampleRows, Mode> source;
  MacroblockQp qp;
  int still;
};
constexpr int kProposalPieces = sizeof(Proposal) / sizeof(Bytes16);

template <class Mode>
DEVICE Lanes<InputShare<Mode>> read_inputs(const CommitMotion& k, int column, int row) {
  const Place place(k.picture, column, row);
  return per_lane([&](int lane) {
    InputShare<Mode> share{load<Bytes16>(reinterpret_cast<const Bytes16*>(k.proposals + place.index) +
                                         lesser(lane, kProposalPieces - 1)),
                           {},
                           place.qp,
                           k.skip.still_quadrants(place.index)};
    UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) share.source[plane] =
        read_rows<Mode>(k.picture.geometry, k.picture.source, place, plane, lane);
    return share;
  });
}

template <class Mode>
DEVICE void keep_inputs(const Lanes<InputShare<Mode>>& shares, Inputs<Mode>& inputs) {
  each_lane([&](int lane) {
    UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane)
        put_rows(inputs.source[plane], lane, shares[lane].source[plane]);
    if (lane < kProposalPieces)
      store(reinterpret_cast<Bytes16*>(&inputs.proposal) + lane, shares[lane].proposal);
    if (lane != 0) return;
    inputs.qp = shares[lane].qp;
    inputs.still = shares[lane].still;
  });
}

template <class Mode>
DEVICE void make_offer(const CommitMotion& k, const TileRow& tile, int column, const Offer& previous,
                       int warp, Scratch<Mode>& scratch) {
  const Inputs<Mode>& inputs = scratch.inputs[column % 2];
  WarpScratch<Mode>& own = scratch.warps[warp];
  Offer& offer = scratch.offers[column % 2][warp];
  const Place place(k.picture, column, tile.row, inputs.qp);
  // The warp with the least to do fetches ahead, and works while that is on its way.
  Lanes<InputShare<Mode>> next;
  if (warp == kProposalWarp) next = read_inputs<Mode>(k, lesser(column + 1, tile.right - 1), tile.row);
  gather_border(k, tile, place, previous.motion, own);
  each_index(8, [&](int i) {
    own.inferred.lists[i / 4][i % 4] = k.skip.infer(own.border, inputs.still, i / 4, i % 4);
  });
  if (skip_is_likely(k, place, inputs.proposal, own.inferred)) {
    offer_skip(own.inferred, offer);
  } else if (warp == kProposalWarp) {
    offer_proposals(k, place, inputs.proposal, intra_depth(k, tile, place, previous, inputs.proposal, own),
                    own, offer);
  } else {
    offer_predicted(
        k, place, inputs, warp,
        skip_price(*k.residual.table, column > tile.left ? previous.decision : Decision{0}, own.above[1]),
        own, offer);
  }
  if (warp == kProposalWarp) keep_inputs(next, scratch.inputs[1 - column % 2]);
}

template <class Mode>
DEVICE void commit_motion(const CommitMotion& k, Scratch<Mode>& scratch, int) {
  const Geometry& geometry = k.picture.geometry;
  each_warp<kWarps>([&](int warp) {
    if (warp == 0) once([&] { scratch.ticket = static_cast<int>(atomic_add(k.tickets, 1U)); });
  });
  // Every tile's first row comes before any second row.
  const int tiles = k.tiles_across() * k.tiles_down();
  const int left = scratch.ticket % tiles % k.tiles_across() * k.tile_columns;
  const int top = scratch.ticket % tiles / k.tiles_across() * k.tile_rows;
  const TileRow tile{top + scratch.ticket / tiles, left, lesser(left + k.tile_columns, geometry.columns),
                     top};
  if (tile.row >= geometry.rows) return;

  const int warps = lesser(kWarps, kFirstNeighbourWarp + k.neighbour_options);
  first_warp([&] { keep_inputs(read_inputs<Mode>(k, tile.left, tile.row), scratch.inputs[tile.left % 2]); });
  int winner = 0;
  for (int column = tile.left; column < tile.right; ++column) {
    const Offer* offers = scratch.offers[column % 2];
    const Offer& previous = scratch.offers[1 - column % 2][winner];
    each_warp<kWarps>([&](int warp) {
      if (warp < warps) make_offer(k, tile, column, previous, warp, scratch);
    });
    winner = 0;
    int least = offers[0].cost;
    UNROLL for (int warp = 1; warp < kWarps; ++warp) {
      const int cost = warp < warps ? offers[warp].cost : least;
      if (cost < least) winner = warp;
      least = lesser(least, cost);
    }
    const int macroblock = tile.row * geometry.columns + column;
    first_warp([&] {
      each_index(8, [&](int i) {
        publish(&k.motion[macroblock].lists[i / 4][i % 4].word,
                offers[winner].motion.lists[i / 4][i % 4].word);
        if (i == 0) publish(&k.decisions[macroblock].word, offers[winner].decision.word);
      });
    });
  }
}

}  // namespace

CODING_KERNEL(CommitMotion, Scratch, kWarps, /*resident=*/20, commit_motion)

}  // namespace cudah264
