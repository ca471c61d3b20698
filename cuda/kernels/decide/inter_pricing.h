// What an inter macroblock costs: its residual, and its motion given its neighbours'.
#pragma once

#include "cuda/kernels/code/inter_prediction.h"
#include "cuda/kernels/code/residual_8x8.h"

namespace cudah264 {

struct PricingScratch {
  Samples prediction;
  Transposer transposer;
};

// The whole warp predicts a macroblock and quantises its residual, with the better of the transforms.
DEVICE ResidualCost price_residual(const Geometry& geometry, const ReferenceLists& references,
                                   const ResidualCoding& coding, const Place& place,
                                   const h264::MacroblockMotion& motion, const Samples& source,
                                   PricingScratch& scratch) {
  predict_inter(geometry, references, place, motion, scratch.prediction);
  const Residual4x4 small(coding, place, source, scratch.prediction, false);
  int luma = small.luma().coded;
  if (coding.transform_8x8) {
    const Residual8x8 large(coding, place, luma_rows(source), luma_rows(scratch.prediction),
                            scratch.transposer);
    const ResidualCost cost = large.total();
    if (cost.coded < cost.dropped) luma = lesser(luma, cost.coded);
  }
  const int dropped = small.luma().dropped + small.chroma().dropped;
  return {lesser(dropped, luma + small.chroma().coded + place.cost_of(coding.prices.any_levels)), dropped};
}

// What one list of one quadrant adds to a macroblock's header, in sixteenths of a bit. `inferred` is the
// motion of a skipped macroblock.
DEVICE int price_motion(const ModePrices& prices, const ReferenceLists& references,
                        const h264::MacroblockMotion& motion, const h264::Border& border,
                        const h264::MacroblockMotion& inferred, int list, int quadrant) {
  const int shape = h264::shape_of(motion);
  if (!h264::starts_partition(shape, quadrant)) return 0;
  const int type = list != 0 ? 0 : quadrant == 0 ? prices.inter : prices.partition;
  const Motion own = motion.lists[list][quadrant];
  const bool direct =
      references.bidirectional() && shape == h264::kShape8x8 && motion.same(quadrant, inferred);
  if (!own.used() || direct) return type;
  const int partition = h264::partition_of(shape, quadrant);
  const Motion predicted = h264::predict_motion(
      partition, own.ref(), h264::neighbours_of(partition, border.lists[list], motion.lists[list]));
  return type + prices.vector * (ref_bits(references, list, own.ref()) +
                                 vector_bits(own.x() - predicted.x(), own.y() - predicted.y()));
}

}  // namespace cudah264
