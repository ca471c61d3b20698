// Division by a number that the host knows. The GPU has no instruction for it, and takes about 25 others.
#pragma once

#include "common/support/portable.h"

namespace cudah264 {

// The quotient is exact for a dividend from 0 to 2^23 whose product with the divisor is under 2^40. That
// covers the macroblocks of 32 of the largest pictures.
struct Divisor {
  static constexpr int kFractionBits = 40;
  uint64_t reciprocal;

  static constexpr Divisor of(int divisor) { return {(uint64_t{1} << kFractionBits) / divisor + 1}; }
};

PORTABLE constexpr int operator/(int dividend, Divisor divisor) {
  return static_cast<int>(static_cast<uint32_t>(dividend) * divisor.reciprocal >> Divisor::kFractionBits);
}

}  // namespace cudah264
