// The source's own samples stand in for the neighbours, which are not reconstructed yet.
#include "cuda/kernels/code/intra_coder.h"
#include "cuda/kernels/decide/decide.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// About what a split type's modes and first levels take, in sixteenths of a bit. A cheap macroblock cannot
// earn that back, and those are most of a picture.
constexpr int kSplitPrice = 480;

template <class Mode>
DEVICE IntraChoice price_intra(const ProposeIntra& k, const Place& place, const Proposal& proposal,
                               IntraScratch<Mode>& scratch) {
  const CurrentPicture& picture = k.picture;
  const IntraChoice hopeless{h264::MbType::Intra16x16, {kUnaffordable, false}};
  const bool forced = k.refresh.holds(place.row);
  // Where motion needs no levels, intra wins only narrowly, and then costs the neighbours their predictors.
  const bool cheap = proposal.quiet != 0 || proposal.likely_cost < place.cost_of(2 * k.intra.header_price);
  if (!k.allow_intra || (!forced && cheap)) return hopeless;
  // Where the source repeats the reference's, all that motion leaves is coding error. The real neighbours
  // have that too, so intra coding would promise to remove it, and fail to, in picture after picture.
  if (!forced && k.integer_matches[place.index].sads[0] == 0) return hopeless;
  read_source(picture, place, scratch.source);
  read_surround(picture, picture.source, place, true, scratch.surround);
  each_index(8, [&](int i) { scratch.border_modes[i / 4][i % 4] = h264::kDcDirection; });
  IntraCoder<Mode, IntraGoal::Costs> coder(k.residual, k.intra, place, scratch);
  const int satd = coder.predict_16x16();
  if (!forced && satd > 2 * proposal.likely_satd) return hopeless;
  const IntraCost unsplit = coder.code_16x16();
  const bool promising = int64_t{100} * (unsplit.cost + place.cost_of(kSplitPrice)) <
                         int64_t{k.split_reach} * proposal.likely_cost;
  const bool split = forced || promising;
  return choose_intra(coder, unsplit, split && k.intra.try_8x8, split && k.intra.try_4x4,
                      forced ? kUnaffordable : proposal.likely_cost + proposal.likely_cost / 16);
}

template <class Mode>
DEVICE void propose_intra(const ProposeIntra& k, IntraScratch<Mode>& scratch, int macroblock) {
  const Place place(k.picture, macroblock);
  Proposal& proposal = k.proposals[macroblock];
  const IntraChoice choice = price_intra(k, place, proposal, scratch);
  const int cost = choice.cost.cost;
  const bool intra = k.refresh.holds(place.row) || cost < proposal.likely_cost;
  each_lane([&](int lane) {
    if (lane >= 8) return;
    k.provisional[macroblock].lists[lane / 4][lane % 4] =
        intra ? Motion::unused() : proposal.options[proposal.likely_option].lists[lane / 4][lane % 4];
    if (lane != 0) return;
    proposal.intra_cost = cost;
    proposal.intra_type = static_cast<int>(choice.type);
  });
}

}  // namespace

CODING_KERNEL(ProposeIntra, IntraScratch, 1, /*resident=*/16, propose_intra)

}  // namespace cudah264
