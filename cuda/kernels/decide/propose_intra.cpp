// The source's own samples stand in for the neighbours, which are not reconstructed yet.
#include "cuda/kernels/code/intra_coder.h"
#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/decide/estimated_residual.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// About what a split type's modes and first levels take, in sixteenths of a bit. A cheap macroblock cannot
// earn that back, and those are most of a picture.
constexpr int kSplitPrice = 480;

// An estimate knows nothing of the error that a block would inherit from those before it, so it is raised.
// These are in sixteenths.
constexpr int kUnsplitEstimateWeight = 17;
constexpr int kSplitEstimateWeight = 19;
// The modes of four 8x8 blocks, in sixteenths of a bit. Coding tries Intra 16x16 beside them, so they are
// proposed even where they seem to cost somewhat more.
constexpr int kEstimatedModesPrice = 160;
constexpr int kSplitPreference = 300;

DEVICE bool is_split_promising(const ProposeIntra& k, const Place& place, const Proposal& proposal,
                               int unsplit_cost) {
  return int64_t{100} * (unsplit_cost + place.cost_of(kSplitPrice)) <
         int64_t{k.split_reach} * proposal.likely_cost;
}

// Predicts each 8x8 block from the source around it, in the mode with the least SATD. Lane 4m + q takes
// quarter q of mode m, which leaves out the last of the nine.
DEVICE void predict_8x8_from_source(IntraScratch<Lossy420>& scratch, Samples& prediction) {
  const Samples& source = scratch.source[0];
  NO_UNROLL for (int index = 0; index < 4; ++index) {
    const IntraBlock block = intra_block<8>(scratch.surround[0], 8 * (index % 2), 8 * (index / 2));
    make_palettes<8>(scratch.surround[0], source, per_lane([&](int) { return block; }), &scratch.palette_8x8);
    const auto x_of = [](int lane) { return 4 * (lane & 1); };
    const auto y_of = [](int lane) { return 2 * (lane & 2); };
    const auto corner = [&](auto& samples, int lane) {
      return &samples.luma[block.y + y_of(lane)][block.x + x_of(lane)];
    };
    const auto quarters = per_lane(
        [&](int lane) { return scratch.palette_8x8.predict_block<8>(lane / 4, x_of(lane), y_of(lane)); });
    const auto satds = group_sum<4>(
        per_lane([&](int lane) { return satd_4x4(load_block4(corner(source, lane), 16), quarters[lane]); }));
    const int allowed = h264::allowed_directions(block.has_left, block.has_top);
    const auto best = cheapest(per_lane([&](int lane) {
      return (allowed >> (lane / 4) & 1) != 0 ? Ranked<8>::of(satds[lane], lane / 4) : Ranked<8>::none();
    }));
    each_lane([&](int lane) {
      if (lane / 4 == best.index()) store_block4(corner(prediction, lane), 16, quarters[lane]);
    });
  }
}

// After IntraCoder::predict_16x16(). Without the 8x8 transform, the 8x8 blocks stand in for 4x4 ones.
DEVICE IntraChoice estimate_intra(const ProposeIntra& k, const Place& place, const Proposal& proposal,
                                  IntraScratch<Lossy420>& scratch) {
  ResidualCoding coding = k.residual;
  coding.texture_weight = 0;
  Samples& prediction = scratch.unsplit.samples[0];
  const int header = place.cost_of(k.intra.header_price);
  const h264::MbType split_type = k.intra.try_8x8 ? h264::MbType::Intra8x8 : h264::MbType::Intra4x4;
  const bool may_split = k.intra.try_8x8 || k.intra.try_4x4;
  int unsplit = 0;
  // Two turns of a loop, so that the GPU has the estimate's code once.
  NO_UNROLL for (bool split = false;; split = true) {
    const int sixteenth = estimate_residual(coding, place, scratch.source[0], prediction).coded / 16;
    if (split) {
      const int cost = sixteenth * kSplitEstimateWeight + header + place.cost_of(kEstimatedModesPrice);
      const bool near = cost < unsplit + place.cost_of(kSplitPreference);
      return {near ? split_type : h264::MbType::Intra16x16, {lesser(cost, unsplit), false}};
    }
    unsplit = sixteenth * kUnsplitEstimateWeight + header;
    if (!may_split || !is_split_promising(k, place, proposal, unsplit))
      return {h264::MbType::Intra16x16, {unsplit, false}};
    predict_8x8_from_source(scratch, prediction);
  }
}

template <class Mode>
DEVICE IntraChoice price_intra(const ProposeIntra& k, const Place& place, const Proposal& proposal,
                               IntraCoder<Mode, IntraGoal::Costs>& coder) {
  const bool forced = k.refresh.holds(place.row);
  const IntraCost unsplit = coder.code_16x16();
  const bool split = forced || is_split_promising(k, place, proposal, unsplit.cost);
  return choose_intra(coder, unsplit, split && k.intra.try_8x8, split && k.intra.try_4x4,
                      forced ? kUnaffordable : proposal.likely_cost + proposal.likely_cost / 16);
}

template <class Mode, bool kEstimates = false>
DEVICE void propose_intra(const ProposeIntra& k, IntraScratch<Mode>& scratch, int macroblock) {
  const CurrentPicture& picture = k.picture;
  const Place place(picture, macroblock);
  Proposal& proposal = k.proposals[macroblock];
  const bool forced = k.refresh.holds(place.row);
  // Where motion needs no levels, intra wins only narrowly, and then costs the neighbours their predictors.
  const bool cheap = proposal.quiet != 0 || proposal.likely_cost < place.cost_of(2 * k.intra.header_price);
  // Where the source repeats the reference's, all that motion leaves is coding error. The real neighbours
  // have that too, so intra coding would promise to remove it, and fail to, in picture after picture.
  if (!forced && (cheap || k.integer_matches[macroblock].sads[0] == 0)) return;
  read_source(picture, place, scratch.source);
  read_surround(picture, picture.source, place, true, scratch.surround);
  each_index(8, [&](int i) { scratch.border_modes[i / 4][i % 4] = h264::kDcDirection; });
  IntraCoder<Mode, IntraGoal::Costs> coder(k.residual, k.intra, place, scratch);
  const int satd = coder.predict_16x16();
  if (!forced && satd > 2 * proposal.likely_satd) return;

  IntraChoice choice{};
  if constexpr (kEstimates) {
    choice = estimate_intra(k, place, proposal, scratch);
  } else {
    choice = price_intra(k, place, proposal, coder);
  }
  const bool likely = forced || choice.cost.cost < proposal.likely_cost;
  each_index(8, [&](int i) {
    if (likely) k.provisional[macroblock].lists[i / 4][i % 4] = Motion::unused();
    if (i != 0) return;
    proposal.intra_cost = choice.cost.cost;
    proposal.intra_type = static_cast<int>(choice.type);
  });
}

DEVICE void propose_intra_by_estimate(const ProposeIntraByEstimate& k, IntraScratch<Lossy420>& scratch,
                                      int macroblock) {
  propose_intra<Lossy420, true>(k, scratch, macroblock);
}

}  // namespace

CODING_KERNEL(ProposeIntra, IntraScratch, 1, /*resident=*/16, propose_intra)
BOUNDED_KERNEL(ProposeIntraByEstimate, IntraScratch<Lossy420>, 1, /*resident=*/32, propose_intra_by_estimate)

}  // namespace cudah264
