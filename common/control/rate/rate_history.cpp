#include "common/control/rate/rate_history.h"

#include <algorithm>

namespace cudah264 {
namespace {

constexpr int64_t kOne = 4096;
constexpr int64_t kCutNs = 500 * kMillisecondNs;
constexpr int kIntraCostsPerInterCost = 4;  // A guess, until a scene's second picture comes.
// A blank picture costs little either way, so its stillness shows only against the next one's intra cost.
constexpr int kIntraCostsPerBlankCost = 64;
constexpr int kSuddenFactor = 8;
constexpr int kMostStillPictures = 1 << 16;

// A key frame's cost says nothing of how much has changed, unless it begins a scene.
bool shows_change(const RatePicture& picture) {
  return picture.type == h264::SliceType::P || (picture.type == h264::SliceType::I && picture.cut);
}

}  // namespace

bool RateHistory::would_be_sudden(const RatePicture& next) const {
  const bool was_still = is_still() || kIntraCostsPerBlankCost * peak_cost_ < next.intra_cost;
  return last_kind_ >= 0 && was_still && shows_change(next) && kSuddenFactor * peak_cost_ < next.cost;
}

void RateHistory::add(const RatePicture& picture, const RateLimits& limits, const Pace& pace) {
  const int kind = kind_of(picture);
  const int64_t cost_before = peak_cost_;
  pictures_since_sudden_ = would_be_sudden(picture) ? 0 : pictures_since_sudden_ + 1;
  still_pictures_ = cudah264::is_still(picture) ? std::min(still_pictures_ + 1, kMostStillPictures) : 0;
  if (shows_change(picture)) peak_cost_ = std::max(picture.cost, last_kind_ >= 0 ? peak_cost_ / 2 : 0);
  refinement_ = std::max(refined_offset_ - picture.qp_offset, 0);
  refined_offset_ = refined_qp_after(picture, picture.qp_offset, refined_offset_);
  // A key frame says nothing of the pictures after it, unless they are key frames too or it begins a scene.
  const bool lone_key = kind == kIntraKind && last_kind_ != kIntraKind;
  const bool new_scene = lone_key && (picture.cut || last_kind_ < 0);
  last_kind_ = kind;
  if (lone_key && !new_scene) return;

  const int64_t memory_ns = std::max(limits.horizon_ns / 2, 2 * pace.usual_ns);
  // A cut puts nearly all of a short memory out of date, but a long one spans many scenes.
  const int64_t lapsed_ns = new_scene ? std::min(kCutNs, memory_ns * 7 / 8) : pace.usual_ns;
  const int64_t kept = kOne - kOne * lapsed_ns / memory_ns;
  for (Sums& sums : kinds_) {
    for (int64_t* sum : {&sums.weight, &sums.cost, &sums.intra_cost, &sums.qp_offset, &sums.refinement}) {
      *sum = *sum / kOne * kept + *sum % kOne * kept / kOne;
    }
  }
  Sums& sums = kinds_[new_scene ? kPKind : kind];
  sums.weight += kOne;
  sums.intra_cost += kOne * picture.intra_cost;
  sums.cost += kOne * (is_sudden() ? cost_before
                       : new_scene ? picture.intra_cost / kIntraCostsPerInterCost
                                   : picture.cost);
  if (new_scene) return;
  sums.qp_offset += kOne * picture.qp_offset;
  sums.refinement += kOne * refinement_;
}

int64_t RateHistory::mean_bits(const RatePredictor& predictor, int base_qp) const {
  int64_t bits = 0;
  int64_t weight = 0;
  for (int kind = 0; kind < kPictureKinds; ++kind) {
    const Sums& sums = kinds_[kind];
    if (sums.weight == 0) continue;
    RatePicture mean{.type = kind > kPKind ? h264::SliceType::B : h264::SliceType::P,
                     .layer = kind - kPKind,
                     .cut = kind == kIntraKind,
                     .cost = sums.cost / sums.weight,
                     .intra_cost = sums.intra_cost / sums.weight};
    const int qp = base_qp + static_cast<int>(sums.qp_offset / sums.weight);
    bits += sums.weight * predictor.bits(mean, qp, qp + static_cast<int>(sums.refinement / sums.weight));
    weight += sums.weight;
  }
  return bits / weight;
}

}  // namespace cudah264
