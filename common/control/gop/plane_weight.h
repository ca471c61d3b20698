// The weight of one plane in a fade, which the host and the device both work out.
#pragma once

#include "common/support/portable.h"

namespace cudah264 {

// Of a plane's samples.
struct Moments {
  int64_t mean;      // In 256ths of a level.
  int64_t variance;  // In 65536ths.
};

struct PlaneWeight {
  int16_t scale;  // In 64ths.
  int16_t offset;

  [[nodiscard]] PORTABLE bool changes_anything() const { return scale != 64 || offset != 0; }
};

// What gives a plane of a reference the mean and the contrast of a picture's. The scale is a multiple of
// `unit`, which is 1 or 2.
PORTABLE PlaneWeight plane_weight(const Moments& picture, const Moments& reference, int unit) {
  // 64 times the ratio of the standard deviations, rounded.
  int scale = reference.variance == 0 ? 64 : 0;
  for (int step = 64; step >= unit && reference.variance != 0; step /= 2) {
    const int64_t threshold = 2 * (scale + step) - unit;
    if (threshold * threshold * reference.variance < picture.variance * 128 * 128) scale += step;
  }
  // Where the offset cannot make up for the scale, the scale gives way.
  const auto offset = [&] {
    return static_cast<int>((picture.mean - reference.mean * scale / 64 + 128) >> 8);
  };
  while (scale != 64 && magnitude(offset()) > 127) scale += scale < 64 ? unit : -unit;
  return {static_cast<int16_t>(scale), static_cast<int16_t>(clip3(-128, 127, offset()))};
}

}  // namespace cudah264
