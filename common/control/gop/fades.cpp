#include "common/control/gop/fades.h"

#include <algorithm>
#include <cstdlib>

namespace cudah264 {
namespace {

// 64 times the ratio of two standard deviations, rounded to a multiple of `unit`.
int contrast_ratio(int64_t variance, int64_t reference_variance, int unit) {
  if (reference_variance == 0) return 64;
  int64_t scale = 0;
  while (scale + unit <= 127 &&
         (2 * scale + unit) * (2 * scale + unit) * reference_variance < variance * 128 * 128)
    scale += unit;
  return static_cast<int>(scale);
}

}  // namespace

h264::Weights fade_weights(const SourceStatistics& picture, const SourceStatistics& reference,
                           h264::SliceType type) {
  const int unit = type == h264::SliceType::B ? 2 : 1;
  h264::Weights weights;
  for (size_t plane = 0; plane < 3; ++plane) {
    // Where the offset cannot make up for the scale, the scale gives way.
    const auto offset_for = [&](int scale) {
      return (picture.mean[plane] - reference.mean[plane] * scale / 64 + 128) >> 8;
    };
    int scale = contrast_ratio(picture.variance[plane], reference.variance[plane], unit);
    while (scale != 64 && std::abs(offset_for(scale)) > 127) scale += scale < 64 ? unit : -unit;
    weights.scale[plane] = static_cast<int16_t>(scale);
    weights.offset[plane] = static_cast<int16_t>(std::clamp<int64_t>(offset_for(scale), -128, 127));
  }
  return weights.scale[0] == 64 && weights.offset[0] == 0 ? h264::Weights{} : weights;
}

}  // namespace cudah264
