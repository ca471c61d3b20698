#include "common/control/gop/quality.h"

#include <algorithm>
#include <array>

#include "common/support/fixed_point.h"

namespace cudah264 {
namespace {

// Constant QP keeps x264's steps between picture types.
constexpr int kConstantIOffset = -3 * kQpOne;
constexpr int kConstantBOffset = 2 * kQpOne;

// With a lookahead, importance does most of the sharing, macroblock by macroblock.
constexpr int kKeyOffset = -2 * kQpOne;
constexpr int kFirstBLayerOffset = -100;

// Without one, a scene's first picture and then every fourth are made the better ones, and the others lean on
// them. Larger steps compress a little better, and make frame sizes less even.
constexpr int kFreshOffset = -7 * kQpOne;
constexpr std::array<int, 4> kCycleOffsets{-2 * kQpOne, kQpOne, 0, kQpOne};
// Where only quality is asked for, every eighth and sixteenth picture and a fresh one are better still.
constexpr int kEighthOffset = -384;
constexpr int kSixteenthOffset = -256;
constexpr int kUnevenFreshOffset = -2300;
// The offsets by layer, with two and with three temporal layers. Larger steps gain next to nothing.
constexpr std::array<std::array<int, 3>, 2> kTemporalOffsets{
    {{-2 * kQpOne, 3 * kQpOne}, {-4 * kQpOne, kQpOne, 3 * kQpOne}}};
// A repair that its old references do not predict at all has to lie this far above a key frame to take a
// quarter of its bits. Each halving of its cost takes so many tenths of a QP off that.
constexpr int kUnpredictedRepairOffset = 19 * kQpOne;
constexpr int kRepairTenthsPerHalving = 84;

// These put constant quality on x264's scale: the same number gives about the same PSNR. There, the QP also
// rises by 2.4 with each doubling of the frame rate.
constexpr int kLookaheadScale = 480;
constexpr int kLiveScale = 4 * kQpOne;
constexpr int kUnevenLiveScale = 1220;
constexpr int kTenthsPerDoubling = 24;
constexpr int64_t kUsualIntervalUs = 40'000;

// Importance grows with the QP, since less of an error is coded away, and that would flatten the scale.
constexpr int kMiddleQuantizer = 30;
constexpr int kStretchPerQuantizer = 35;

int stretch_offset(const Settings& settings, int quantizer) {
  if (settings.emphasis.importance_strength == 0) return 0;
  return kStretchPerQuantizer * (std::clamp(quantizer, 15, 40) - kMiddleQuantizer);
}

int scale_offset(const Settings& settings, int64_t interval_us) {
  const int doublings = log2_q8(kUsualIntervalUs) -
                        log2_q8(static_cast<uint32_t>(std::clamp<int64_t>(interval_us, 10'000, 1'000'000)));
  const Emphasis& emphasis = settings.emphasis;
  return (emphasis.importance_strength > 0
              ? kLookaheadScale + kUsualImportanceDoublings * emphasis.importance_strength
          : emphasis.persistence_strength > 0 ? kUnevenLiveScale
                                              : kLiveScale) +
         doublings * kTenthsPerDoubling / 10;
}

}  // namespace

int Quality::key_offset(RateMode mode) const {
  if (settings_.key_interval == 1 && !settings_.options.intra_refresh) return 0;  // Nothing leans on it.
  if (mode == RateMode::ConstantQp) return kConstantIOffset;
  if (settings_.emphasis.importance_strength > 0) return kKeyOffset;
  return settings_.emphasis.persistence_strength > 0 ? kUnevenFreshOffset : kFreshOffset;
}

void Quality::shrink_repair(RatePicture& picture) const {
  picture.repair = true;
  const auto share = static_cast<uint32_t>(
      std::clamp<int64_t>(1024 * picture.cost / std::max<int64_t>(picture.intra_cost, 1), 1, 1024));
  const int halvings = log2_q8(1024) - log2_q8(share);
  const int coarser = kUnpredictedRepairOffset - halvings * kRepairTenthsPerHalving / 10;
  picture.qp_offset = std::max(picture.qp_offset, key_offset(picture.targets.mode) + coarser);
}

int Quality::place(RatePicture& picture) {
  const bool key = picture.type == h264::SliceType::I;
  const bool b_picture = picture.type == h264::SliceType::B;
  const int key_offset = this->key_offset(picture.targets.mode);
  const bool uneven = settings_.emphasis.persistence_strength > 0;
  since_fresh_ = key || picture.cut ? 0 : since_fresh_ + 1;
  if (picture.targets.mode == RateMode::ConstantQp) {
    picture.qp_offset = b_picture ? kConstantBOffset : key ? key_offset : 0;
    return picture.layer;
  }
  picture.quality_offset = scale_offset(settings_, picture.pace.usual_ns / 1000) +
                           stretch_offset(settings_, picture.targets.quantizer);
  if (settings_.emphasis.importance_strength > 0) {
    picture.qp_offset = b_picture ? kFirstBLayerOffset + settings_.emphasis.b_layer_step * (picture.layer - 1)
                        : key     ? key_offset
                                  : 0;
  } else if (settings_.temporal_layers > 1 && (since_fresh_ > 0 || picture.layer > 0)) {
    picture.qp_offset = kTemporalOffsets.at(settings_.temporal_layers - 2).at(picture.layer);
  } else if (since_fresh_ == 0) {
    picture.qp_offset = key_offset;
  } else if (settings_.bframes > 0) {
    picture.qp_offset = b_picture ? picture.layer * kQpOne : -3 * kQpOne;
  } else {
    const size_t phase = since_fresh_ % kCycleOffsets.size();
    picture.qp_offset = kCycleOffsets.at(phase);
    if (uneven && since_fresh_ % 8 == 0)
      picture.qp_offset += kEighthOffset + (since_fresh_ % 16 == 0 ? kSixteenthOffset : 0);
    return phase == 0 ? 0 : 1;
  }
  return picture.layer;
}

}  // namespace cudah264
