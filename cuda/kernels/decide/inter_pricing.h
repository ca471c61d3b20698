// What an inter macroblock costs: its residual, and its motion given its neighbours'.
#pragma once

#include "cuda/kernels/code/inter_prediction.h"
#include "cuda/kernels/code/residual.h"
#include "cuda/kernels/code/texture.h"
#include "cuda/kernels/decide/estimated_residual.h"

namespace cudah264 {

template <class Mode>
struct PricingScratch {
  Planes<Mode> prediction;
  Transposer transposer;
};

inline constexpr int kLargestPlainError = kUnaffordable / 8;
// An error that is worth fewer bits is taken to leave no level, without being transformed.
inline constexpr int kSurelyQuietBits = 30;

// The sum of four samples' squared differences. The offsets of 128 that make bytes signed cancel out.
DEVICE int squared_error4(uint32_t a, uint32_t b) {
  const uint32_t signed_a = a ^ 0x80808080;
  const uint32_t signed_b = b ^ 0x80808080;
  return dot4(a, signed_a, dot4(b, signed_b, 0)) - dot4(a, signed_b, dot4(b, signed_a, 0));
}

// The whole warp measures the squared error of one full plane's prediction, in the quantiser's units. That is
// near its distortion without any levels, for a tenth of the work.
template <class Mode>
DEVICE int plane_error(const Place& place, const Samples& source, const Samples& prediction) {
  const auto scaled = [](int error, int qp) {  // In 16,384ths.
    const int forward = h264::scale_4x4(qp % 6, 0).forward;
    return uint64_t{static_cast<uint32_t>(error)} * static_cast<uint32_t>(forward * forward >> 2 * (qp / 6));
  };
  const int total = sum(per_lane([&](int lane) {
    const SampleRows a = get_rows(source, lane);
    const SampleRows b = get_rows(prediction, lane);
    const uint64_t error =
        scaled(squared_error4(a.luma.low, b.luma.low) + squared_error4(a.luma.high, b.luma.high),
               place.qp.qp) +
        (Mode::kSmallChroma ? scaled(squared_error4(a.chroma, b.chroma), place.qp.chroma_qp) : 0);
    return static_cast<int>(lesser<uint64_t>(error >> 14, kLargestPlainError / kLanes / Mode::kPlanes));
  }));
  return Mode::kLossless && total > 0 ? kInexact : total;
}

// The same for the whole macroblock.
template <class Mode>
DEVICE int plain_error(const Place& place, const Planes<Mode>& source, const Planes<Mode>& prediction) {
  int total = 0;
  NO_UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) total +=
      plane_error<Mode>(place.in_plane(plane), source[plane], prediction[plane]);
  return total;
}

// The whole warp quantises the residual of the scratch's prediction, with the better of the transforms.
template <class Mode>
DEVICE ResidualCost price_residual(const ResidualCoding& coding, const Place& place,
                                   const Planes<Mode>& source, PricingScratch<Mode>& scratch) {
  const TextureWeight texture(coding.texture_weight, source[0], scratch.prediction[0]);
  const Place weighed = texture.cheapen_bits(place);
  ResidualCost by_4x4{};
  ResidualCost by_8x8{};
  ResidualCost rest{};  // What is the same with either transform.
  NO_UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) {
    const Place here = weighed.in_plane(plane);
    const Samples& prediction = scratch.prediction[plane];
    if (plane > 0) {  // Most of Cb and Cr needs no levels.
      const int error = plane_error<Mode>(here, source[plane], prediction);
      if (error < here.cost_of(16 * kSurelyQuietBits)) {
        rest += {error, error};
        continue;
      }
    }
    const SmallBlocks<Mode> small(coding, here, source[plane], prediction, false);
    by_4x4 += small.luma();
    rest += small.chroma();
    if (coding.transform_8x8)
      by_8x8 +=
          LargeBlocks<Mode>(coding, here, luma_rows(source[plane]), luma_rows(prediction), scratch.transposer)
              .total();
  }
  const int full_planes = by_8x8.coded < by_8x8.dropped ? lesser(by_4x4.coded, by_8x8.coded) : by_4x4.coded;
  const int dropped = by_4x4.dropped + rest.dropped;
  const int coded = full_planes + rest.coded + weighed.cost_of(coding.prices.any_levels);
  return {texture.scale(lesser(dropped, coded)), texture.scale(dropped)};
}

// That, or its estimate, as Effort::estimates_levels says.
template <bool kEstimates, class Mode>
DEVICE ResidualCost weigh_residual(const ResidualCoding& coding, const Place& place,
                                   const Planes<Mode>& source, PricingScratch<Mode>& scratch) {
  if constexpr (kEstimates) {
    return estimate_residual(coding, place, source[0], scratch.prediction[0]);
  } else {
    return price_residual(coding, place, source, scratch);
  }
}

// The cost of a prediction that is taken to need no levels. `bias` comes from another of the same macroblock.
DEVICE ResidualCost cost_without_levels(int error, int bias) {
  return {greater(0, error + bias), greater(0, error + bias)};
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
