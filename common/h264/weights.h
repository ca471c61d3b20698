#pragma once

#include <cstdint>

#include "common/support/portable.h"

namespace cudah264::h264 {

// 8.4.2.3.1: the future picture's share, of 64, in an implicitly weighted bi-prediction. Takes display
// indices.
inline int implicit_weight(int64_t past, int64_t current, int64_t future) {
  const auto distance = [past](int64_t to) {
    return static_cast<int>(lesser<int64_t>(2 * (to - past), 127));
  };
  const int td = distance(future);
  const int tx = (16384 + td / 2) / td;
  return ((distance(current) * tx + 32) >> 6) >> 2;
}

}  // namespace cudah264::h264
