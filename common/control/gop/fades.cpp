#include "common/control/gop/fades.h"

#include "common/control/gop/plane_weight.h"

namespace cudah264 {

h264::Weights fade_weights(const SourceStatistics& picture, const SourceStatistics& reference,
                           h264::SliceType type) {
  const int unit = type == h264::SliceType::B ? 2 : 1;
  h264::Weights weights;
  for (size_t plane = 0; plane < 3; ++plane) {
    const PlaneWeight weight = plane_weight({picture.mean[plane], picture.variance[plane]},
                                            {reference.mean[plane], reference.variance[plane]}, unit);
    weights.scale[plane] = weight.scale;
    weights.offset[plane] = weight.offset;
  }
  return weights.scale[0] == 64 && weights.offset[0] == 0 ? h264::Weights{} : weights;
}

}  // namespace cudah264
