// Logarithms and powers in integers, which give the same bits everywhere.
#pragma once

#include "common/support/portable.h"

namespace cudah264 {

// 256 log2(value), to within 4.25.
PORTABLE int log2_q8(uint32_t value) {
  int whole = 0;
  for (int step = 16; step > 0; step /= 2) whole += value >> (whole + step) != 0 ? step : 0;
  const int fraction = static_cast<int>((value << (31 - whole)) >> 23) & 255;
  return 256 * whole + fraction + ((fraction * (256 - fraction) * 88) >> 16);
}

// `unit` times 2^(exponent / 256), to within 0.5%. `unit` is below 2^22, and so is the result.
PORTABLE int scale_by_exp2_q8(int unit, int exponent) {
  const int fraction = exponent & 255;
  const int scaled = unit * (256 + fraction - ((fraction * (256 - fraction) * 88) >> 16));
  const int shift = 8 - (exponent >> 8);
  return shift >= 0 ? scaled >> shift : scaled << -shift;
}

}  // namespace cudah264
