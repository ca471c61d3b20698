// Where a lane's bins go. The code that lists them runs twice: to count them, and then to write them.
#pragma once

#include "common/h264/entropy/cabac_bin.h"
#include "cuda/warp/warp.h"

namespace cudah264::binarisation {

using h264::Bin;
using h264::decision;
using h264::then_bypass;

DEVICE constexpr unsigned bit(bool value) { return value ? 1 : 0; }

// With this, the compiler drops all that only chooses contexts. That is worth a second copy of the residual's
// code.
struct Counter {
  static constexpr bool kWrites = false;
  uint32_t count = 0;

  DEVICE void add(Bin /*bin*/) { ++count; }
  DEVICE void repeat(Bin /*bin*/, int times) { count += times; }
};

// Keeps the bins that fall within a window of the list.
struct Writer {
  static constexpr bool kWrites = true;
  static constexpr uint32_t kWindowBins = 8192;   // Enough for 32 macroblocks of a usual key frame.
  static constexpr uint32_t kNowhere = 1U << 31;  // From here, it only counts.
  Bin* window;
  uint32_t at;  // From the window's start. Before that, it has wrapped around.

  DEVICE void add(Bin bin) {
    if (at < kWindowBins) window[at] = bin;
    ++at;
  }
  DEVICE void repeat(Bin bin, int times) { NO_UNROLL for (int i = 0; i < times; ++i) add(bin); }
};

// The suffix of 9.3.2.3, an Exp-Golomb code of order k, and then a sign. Values of 16 bits take at most 30.
template <class Out>
DEVICE void escape_and_sign(unsigned value, int k, bool negative, Out& out) {
  const unsigned shifted = value + (1U << k);
  const int suffix_bits = highest_bit(shifted);
  const unsigned prefix = (2U << (suffix_bits - k)) - 2;
  const unsigned code = (prefix << suffix_bits | (shifted ^ 1U << suffix_bits)) << 1 | bit(negative);
  NO_UNROLL for (int left = 2 * suffix_bits - k + 2; left > 0;) {
    const int count = lesser(left, int{h264::kMaxBypassBins});
    left -= count;
    out.add(decision(h264::kNoContext, 0) + then_bypass(code >> left & ((1U << count) - 1), count));
  }
}

}  // namespace cudah264::binarisation
