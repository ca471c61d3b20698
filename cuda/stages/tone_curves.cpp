#include "cuda/stages/tone_curves.h"

#include <algorithm>
#include <bit>
#include <numbers>

namespace cudah264 {
namespace {

// BT.2408's reference white. It is the peak of the display that the picture is fitted to.
constexpr int kSdrPeakNits = 203;
// HLG is shown as on BT.2100's reference display, whose system gamma is 1.2.
constexpr int kHlgPeakNits = 1000;
constexpr int kPqPeakNits = 10000;

// A real number with 40 bits of fraction. The maths library's last bits differ between machines, and one
// entry that rounded the other way would change the stream.
class Real {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): the formulas then read as the standards print them.
  constexpr Real(double value) : bits_(static_cast<int64_t>(value * kOne)) {}

  friend Real operator+(Real a, Real b) { return of_bits(Wide{a.bits_} + b.bits_); }
  friend Real operator-(Real a, Real b) { return of_bits(Wide{a.bits_} - b.bits_); }
  friend Real operator*(Real a, Real b) { return of_bits(Wide{a.bits_} * b.bits_ / kOne); }
  friend Real operator/(Real a, Real b) { return of_bits(Wide{a.bits_} * kOne / b.bits_); }
  auto operator<=>(const Real&) const = default;

  // The nearest whole number of `unit`ths.
  [[nodiscard]] int in_units(int unit) const {
    return static_cast<int>((Wide{bits_} * unit + kOne / 2) / kOne);
  }

  // Each squaring of the mantissa gives a bit.
  [[nodiscard]] Real log2() const {
    const int octave = std::bit_width(static_cast<uint64_t>(bits_)) - 1;
    Real mantissa = of_bits(Wide{bits_} * kOne >> octave);
    int64_t result = (octave - kBits) * kOne;
    for (int64_t bit = kOne / 2; bit > 0; bit /= 2) {
      mantissa = mantissa * mantissa;
      if (mantissa.bits_ < 2 * kOne) continue;
      mantissa.bits_ /= 2;
      result += bit;
    }
    return of_bits(result);
  }

  // By Taylor's series for the fraction.
  [[nodiscard]] Real exp2() const {
    const Real power = of_bits(bits_ & (kOne - 1)) * std::numbers::ln2;
    int64_t sum = 0;
    Real term = 1;
    for (int order = 1; term.bits_ > 0; ++order) {
      sum += term.bits_;
      term = of_bits((term * power).bits_ / order);
    }
    const int64_t whole = bits_ >> kBits;
    return of_bits(whole >= 0 ? sum << whole : sum >> std::min<int64_t>(-whole, 63));
  }

 private:
  __extension__ using Wide = __int128;
  static constexpr int kBits = 40;
  static constexpr int64_t kOne = int64_t{1} << kBits;

  static Real of_bits(Wide bits) {
    Real result = 0;
    result.bits_ = static_cast<int64_t>(bits);
    return result;
  }

  int64_t bits_;
};

Real power(Real base, Real exponent) { return base > 0 ? (base.log2() * exponent).exp2() : 0; }

// BT.2100, Table 4.
constexpr Real kM1 = 2610.0 / 16384;
constexpr Real kM2 = 2523.0 / 32;
constexpr Real kC1 = 3424.0 / 4096;
constexpr Real kC2 = 2413.0 / 128;
constexpr Real kC3 = 2392.0 / 128;

Real nits_of_pq(Real signal) {
  const Real root = power(signal, 1 / kM2);
  return kPqPeakNits * power((root - kC1) / (kC2 - kC3 * root), 1 / kM1);
}

Real pq_of_nits(Real nits) {
  const Real root = power(nits / kPqPeakNits, kM1);
  return power((kC1 + kC2 * root) / (1 + kC3 * root), kM2);
}

// BT.2100, Table 5. The scene's light is from 0 to 1.
Real scene_of_hlg(Real signal) {
  if (signal <= 0.5) return signal * signal / 3;
  return (((signal - 0.55991073) / 0.17883277 * std::numbers::log2e).exp2() + 0.28466892) / 12;
}

// BT.2390's EETF: light stays as it is up to a knee, from where a Hermite spline in PQ brings the source's
// peak down to the display's. Black stays black.
class Eetf {
 public:
  explicit Eetf(int peak_nits)
      : peak_nits_(peak_nits),
        peak_(pq_of_nits(peak_nits)),
        top_(pq_of_nits(kSdrPeakNits) / peak_),
        knee_(1.5 * top_ - 0.5),
        knee_nits_(nits_of_pq(knee_ * peak_)) {}

  [[nodiscard]] Real gain_at(Real nits) const {
    if (nits >= peak_nits_ || peak_nits_ <= kSdrPeakNits)
      return kSdrPeakNits / std::max<Real>(nits, kSdrPeakNits);
    if (nits <= knee_nits_) return 1;
    const Real t = (pq_of_nits(nits) / peak_ - knee_) / (1 - knee_);
    const Real rest = 1 - t;
    const Real mapped = rest * rest * ((1 + 2 * t) * knee_ + t * (1 - knee_)) + t * t * (3 - 2 * t) * top_;
    return nits_of_pq(mapped * peak_) / nits;
  }

 private:
  int peak_nits_;
  Real peak_;  // In PQ.
  Real top_;   // The display's peak, as a part of that.
  Real knee_;
  Real knee_nits_;
};

// `function` takes light, of which SDR's white is 1.
template <class Function>
void fill_curve(LightCurve& curve, int unit, const Function& function) {
  constexpr int kSteps = 1 << LightCurve::kStepBits;
  for (int i = 0; i < LightCurve::kPoints; ++i) {
    const int octave = i / kSteps - kLightBits;
    curve.points[i] = function(Real(octave).exp2() * (kSteps + i % kSteps) / kSteps).in_units(unit);
  }
}

}  // namespace

void fill_tone_tables(bool hlg, int peak_nits, ToneTables& tables) {
  constexpr int kWhite = 1 << kLightBits;
  for (int i = 0; i <= ToneTables::kTopSignal; ++i) {
    const Real signal = Real(i) / ToneTables::kTopSignal;
    const Real light = hlg ? scene_of_hlg(signal) : nits_of_pq(signal) / kSdrPeakNits;
    tables.light_of_signal[i] = light.in_units(kWhite);
  }
  fill_curve(tables.display_gain, kWhite,
             [](Real luminance) { return power(luminance, 0.2) * kHlgPeakNits / kSdrPeakNits; });
  const Eetf eetf(hlg ? kHlgPeakNits : peak_nits);
  fill_curve(tables.compression, kWhite, [&](Real light) { return eetf.gain_at(light * kSdrPeakNits); });
  // The inverse of BT.1886, which is how a BT.709 display turns the signal into light.
  fill_curve(tables.signal_of_light, 0xffff, [](Real light) { return power(light, Real(1) / 2.4); });
}

}  // namespace cudah264
