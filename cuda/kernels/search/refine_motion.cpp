// Each half of the warp starts from one vector: the integer-pel match, or the median of the neighbours'
// matches.
#include "cuda/kernels/search/search.h"
#include "cuda/kernels/search/subpel.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

DEVICE void refine_motion(const RefineMotion& k, NoScratch&, int item) {
  const CurrentPicture& picture = k.picture;
  const int macroblocks = picture.geometry.macroblocks();
  const int search = item / picture.geometry.by_macroblocks;
  const int list = k.references.list_of(search);
  const int ref = k.references.ref_of(search);
  const Place place(picture, item - search * macroblocks);
  const IntegerPelMatch* matches = k.integer_matches + search * macroblocks;
  const QuarterPel start = matches[place.index].vectors[0];

  // A further reference that is clearly worse than the nearest at integer pixels is not refined.
  const int nearest_sad =
      k.integer_matches[k.references.search_of(list, 0) * macroblocks + place.index].sads[0];
  const int sad = matches[place.index].sads[0];
  if (sad == IntegerPelMatch::kNotSearched ||
      (ref > 0 && sad + place.sad_of(ref_bits(k.references, list, ref)) > nearest_sad + nearest_sad / 4)) {
    once([&] { k.subpel_matches[item] = {start, kUnaffordable}; });
    return;
  }

  const QuarterPel predictor = guess_predictor(
      picture.geometry, place, [&](int macroblock) { return matches[macroblock].vectors[0]; });
  const auto side_cost = [&](int, Motion motion) {
    // The predictor is itself only good to a pixel, so it pulls at half strength.
    return place.sad_of(vector_bits(motion.x() - predictor.x, motion.y() - predictor.y)) / 2;
  };
  const bool reachable = k.limits.allows(place.row, predictor.x, predictor.y);
  const auto starts =
      per_lane([&](int lane) { return Motion::of(ref, lane >= 16 && reachable ? predictor : start); });
  const SubpelSearch subpel(picture, k.limits, place);
  // Where the two sources match exactly, so does the vector, however coarsely the reference was coded.
  const bool exact = sad == 0 && k.good_match.for_subpel_steps > 0;
  const Reference reference = k.references.entries[list][ref];
  const auto best = subpel.refine(
      0, starts, 0, exact ? 0 : k.subpel_rounds,
      [&](int lane, Motion motion) { return subpel.predict(lane, reference, motion); }, side_cost,
      {place.sad_of(k.good_match.for_subpel_steps), place.sad_of(k.good_match.for_diagonal_steps)});
  each_lane([&](int lane) {
    const Motion motion = best[lane].motion;
    if (lane == 0)
      k.subpel_matches[item] = {quarter_pel(motion.x(), motion.y()),
                                best[lane].cost - side_cost(lane, motion)};
  });
}

}  // namespace

BOUNDED_KERNEL(RefineMotion, NoScratch, 1, /*resident=*/32, refine_motion)

}  // namespace cudah264
