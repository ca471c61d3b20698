#include "common/control/rate/rate_predictor.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "common/support/fixed_point.h"

namespace cudah264 {
namespace {

// Before anything is learnt, a kind of picture takes 2^(log2_bits_per_cost / 256) bits for each unit of cost
// at kNominalQp, and half as much for each tenths_per_halving / 10 of QP above it.
struct Nominal {
  int log2_bits_per_cost;
  int tenths_per_halving;
};
constexpr int kNominalQp = 28 * kQpOne;
constexpr Nominal kNominal[kPictureKinds] = {{-600, 75}, {-900, 50}, {-1100, 50}, {-1200, 50}, {-1250, 50}};

constexpr int kIdleBlockCost = 8;     // Even a perfect prediction is not free at every QP.
constexpr int kHeaderBits = 160;      // A delimiter and a slice header.
constexpr int kFadingShift = 2;       // Each picture takes a quarter off what earlier ones count for.
constexpr int kWidestGain = 7 * 256;  // As a logarithm.
constexpr int kLeastSurpriseGain = -4 * 256;
constexpr int kLeastRefinementGain = -128;
// A still picture's size is nearly all refinement, so it shows that gain for certain.
constexpr int kLeastStillRefinementGain = -2 * 256;
constexpr int kMostRefinementGain = 3 * 256;
constexpr int kIntraCostsPerStillCost = 16;

int log2_of(int64_t value) {
  const auto positive = static_cast<uint64_t>(std::max<int64_t>(value, 1));
  const int excess = std::max(static_cast<int>(std::bit_width(positive)) - 32, 0);
  return log2_q8(static_cast<uint32_t>(positive >> excess)) + 256 * excess;
}

// `value` times 2^(exponent / 256), up to more than any picture takes.
int64_t scaled(int64_t value, int exponent) {
  constexpr int kUnitBits = 12;
  constexpr int64_t kMost = int64_t{1} << 44;
  const int64_t product = std::min(value, kMost) * scale_by_exp2_q8(1 << kUnitBits, exponent & 255);
  const int shift = std::clamp(kUnitBits - (exponent >> 8), -32, 63);
  return shift >= 0 ? product >> shift : std::min(product, kMost >> -shift) << -shift;
}

}  // namespace

int kind_of(const RatePicture& picture) {
  if (picture.type == h264::SliceType::B) return kPKind + std::clamp(picture.layer, 1, kPictureKinds - 2);
  return picture.type == h264::SliceType::I || picture.cut ? kIntraKind : kPKind + picture.layer;
}

bool is_still(const RatePicture& picture) {
  return picture.type == h264::SliceType::P && kIntraCostsPerStillCost * picture.cost < picture.intra_cost;
}

int refined_qp_after(const RatePicture& picture, int qp, int refined_qp) {
  qp = std::min(qp, kCoarsestRealQp);
  if (picture.type == h264::SliceType::B || picture.layer > 0) return refined_qp;
  if (kind_of(picture) == kIntraKind || qp <= refined_qp) return qp;
  // A coarser picture spoils only the share of the scene that it has to code anew.
  const int64_t whole = std::max<int64_t>(picture.intra_cost, 1);
  return refined_qp + static_cast<int>((qp - refined_qp) * std::min(picture.cost, whole) / whole);
}

Patch patch_after(const RatePicture& picture, int qp, int refined_qp, bool sudden) {
  qp = std::min(qp, kCoarsestRealQp);
  Patch patch = picture.patch;
  if (picture.layer > 0) return patch;
  if (sudden && picture.type == h264::SliceType::P)
    patch = {std::min(picture.cost, picture.intra_cost), qp, refined_qp};
  patch.qp = std::min(patch.qp, qp);
  return patch.qp > patch.rest_qp ? patch : Patch{};
}

void RatePredictor::resize(int macroblocks) {
  macroblocks_ = macroblocks;
  usual_costs_ = {};
}

void RatePredictor::Gain::add(int64_t nominal_bits, int64_t predicted_bits, int64_t true_bits) {
  const int64_t added = predicted_bits + true_bits + 1;
  weight += added - (weight >> kFadingShift);
  log2 += static_cast<int>((log2_of(true_bits) - log2_of(nominal_bits) - log2) * added / weight);
  log2 = std::clamp(log2, -kWidestGain, kWidestGain);
}

int64_t RatePredictor::header_bits(const RatePicture& picture) const {
  return kHeaderBits + picture.fixed_bits;
}

int64_t RatePredictor::nominal_bits(int kind, int64_t cost, int qp) const {
  const auto [log2_bits_per_cost, tenths_per_halving] = kNominal[kind];
  return scaled(cost, log2_bits_per_cost - 10 * (qp - kNominalQp) / tenths_per_halving);
}

RatePredictor::Parts RatePredictor::parts(const RatePicture& picture, int qp, int refined_qp) const {
  const int kind = kind_of(picture);
  const int64_t least_cost = int64_t{kIdleBlockCost} * macroblocks_;
  const int64_t cost = picture.cost + least_cost;
  if (kind == kIntraKind) return {.familiar = nominal_bits(kind, cost, qp)};

  const int64_t usual = usual_costs_[kind] > 0 ? usual_costs_[kind] : cost;
  const int64_t familiar = std::min(cost, 2 * usual);
  // Small swings of the cost are half noise.
  const int64_t noise = std::clamp(familiar - usual, -familiar / 4, familiar / 4) / 2;
  Parts parts{nominal_bits(kind, familiar - noise, qp), scaled(nominal_bits(kIntraKind, cost - familiar, qp),
                                                               gains_[kIntraKind].log2 + surprise_log2_)};
  if (kind != kPKind) return parts;
  const auto refining = [&](int64_t intra_cost, int from_qp) {
    return nominal_bits(kIntraKind, intra_cost, std::min(qp, from_qp)) -
           nominal_bits(kIntraKind, intra_cost, from_qp);
  };
  const Patch& patch = picture.patch;
  parts.refinement =
      patch.intra_cost == 0
          ? refining(picture.intra_cost, refined_qp)
          : refining(patch.intra_cost, patch.qp) +
                refining(std::max<int64_t>(picture.intra_cost - patch.intra_cost, 0), patch.rest_qp);
  return parts;
}

int64_t RatePredictor::bits(const RatePicture& picture, int qp, int refined_qp) const {
  const Parts nominal = parts(picture, qp, refined_qp);
  return header_bits(picture) + scaled(nominal.familiar, gains_[kind_of(picture)].log2) + nominal.surprise +
         scaled(nominal.refinement, refinement_gain_.log2);
}

void RatePredictor::learn(const RatePicture& picture, int qp, int refined_qp, int64_t bits) {
  if (picture.type == h264::SliceType::I) key_bits_ = bits;
  if (qp >= kDropEverythingQp) return;
  const int kind = kind_of(picture);
  const int64_t predicted = this->bits(picture, qp, refined_qp);

  // Each part is taken to be off by the same factor.
  const int64_t header = header_bits(picture);
  const int factor = log2_of(bits - header) - log2_of(predicted - header);
  const Parts nominal = parts(picture, qp, refined_qp);
  Gain& gain = gains_[kind];
  const int64_t new_bits = scaled(nominal.familiar, gain.log2);
  if (kind == kIntraKind) gain.weight /= 4;  // They are few and far between.
  gain.add(nominal.familiar, new_bits, scaled(new_bits, factor));
  const bool surprised = 2 * nominal.surprise > predicted;
  surprise_log2_ =
      surprised ? std::clamp(surprise_log2_ + factor, kLeastSurpriseGain, 0) : surprise_log2_ / 2;
  if (picture.cut) {
    for (int other = kPKind; other < kPictureKinds; ++other) gains_[other] = {.log2 = gains_[other].log2 / 2};
    usual_costs_ = {};
  }
  if (nominal.refinement > 0) {
    const int64_t refining_bits = scaled(nominal.refinement, refinement_gain_.log2);
    const int least =
        is_still(picture) ? kLeastStillRefinementGain : std::min(kLeastRefinementGain, refinement_gain_.log2);
    refinement_gain_.add(nominal.refinement, refining_bits, scaled(refining_bits, factor));
    refinement_gain_.log2 = std::clamp(refinement_gain_.log2, least, kMostRefinementGain);
  }
  const int64_t cost = picture.cost + int64_t{kIdleBlockCost} * macroblocks_;
  int64_t& usual = usual_costs_[kind];
  usual = usual > 0 ? usual + ((std::min(cost, 4 * usual) - usual) >> kFadingShift) : cost;
}

}  // namespace cudah264
