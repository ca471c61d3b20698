#include "common/h264/headers/hrd.h"

#include <algorithm>
#include <bit>

namespace cudah264::h264 {
namespace {

// E.2.2: a rate or a size is a value times two to the power of a scale and one of these.
constexpr int kBitRateShift = 6;
constexpr int kCpbSizeShift = 4;

int shift_of(int64_t number, int least_shift) {
  constexpr int kValueBits = 24;
  return std::max(static_cast<int>(std::bit_width(static_cast<uint64_t>(number))) - kValueBits, least_shift);
}

int64_t rounded_down(int64_t number, int least_shift) {
  const int shift = shift_of(number, least_shift);
  return std::max<int64_t>(number >> shift, 1) << shift;
}

}  // namespace

Tick tick_of(const VideoFormat& format) {
  const Fraction rate = format.frame_rate;
  if (rate.numerator <= 0 || rate.denominator <= 0) return {};
  return {rate.denominator, int64_t{2} * rate.numerator};
}

Hrd make_hrd(int64_t bit_rate, int64_t cpb_size, bool cbr) {
  return {rounded_down(bit_rate, kBitRateShift), rounded_down(cpb_size, kCpbSizeShift), cbr};
}

void write_hrd_parameters(const Hrd& hrd, BitWriter& out) {  // E.1.2
  const int rate_shift = shift_of(hrd.bit_rate, kBitRateShift);
  const int size_shift = shift_of(hrd.cpb_size, kCpbSizeShift);
  out.ue(0);  // cpb_cnt_minus1
  out.put(rate_shift - kBitRateShift, 4);
  out.put(size_shift - kCpbSizeShift, 4);
  out.ue((hrd.bit_rate >> rate_shift) - 1);
  out.ue((hrd.cpb_size >> size_shift) - 1);
  out.flag(hrd.cbr);
  for (int delay = 0; delay < 3; ++delay) out.put(kHrdDelayBits - 1, 5);  // Initial, removal and output.
  out.put(0, 5);                                                          // time_offset_length
}

}  // namespace cudah264::h264
