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
constexpr int kBOffset = kQpOne;
constexpr int kBLayerOffset = kQpOne / 2;

// Without one, a scene's first picture and then every fourth are made the better ones, and the others lean on
// them. Larger steps compress a little better, and make frame sizes less even.
constexpr int kFreshOffset = -7 * kQpOne;
constexpr std::array<int, 4> kCycleOffsets{-2 * kQpOne, kQpOne, 0, kQpOne};
// The same by layer, with two and with three temporal layers.
constexpr std::array<std::array<int, 3>, 2> kTemporalOffsets{
    {{-kQpOne, 2 * kQpOne}, {-2 * kQpOne, kQpOne, 3 * kQpOne}}};

// These put constant quality on x264's scale: the same number gives about the same PSNR. There, the QP also
// rises by 2.4 with each doubling of the frame rate.
constexpr int kUsualImportanceDoublings = 3;
constexpr int kLiveScale = 4 * kQpOne;
constexpr int kTenthsPerDoubling = 24;
constexpr int64_t kUsualIntervalUs = 40'000;

int scale_offset(const Settings& settings, int64_t interval_us) {
  const int doublings = log2_q8(kUsualIntervalUs) -
                        log2_q8(static_cast<uint32_t>(std::clamp<int64_t>(interval_us, 10'000, 1'000'000)));
  return (settings.importance_strength > 0 ? kUsualImportanceDoublings * settings.importance_strength
                                           : kLiveScale) +
         doublings * kTenthsPerDoubling / 10;
}

}  // namespace

int Quality::place(RatePicture& picture) {
  const bool key = picture.type == h264::SliceType::I;
  const bool b_picture = picture.type == h264::SliceType::B;
  const bool leant_on = settings_.key_interval != 1 || settings_.options.intra_refresh;
  since_fresh_ = key || picture.cut ? 0 : since_fresh_ + 1;
  if (picture.targets.mode == RateMode::ConstantQp) {
    picture.qp_offset = b_picture ? kConstantBOffset : key && leant_on ? kConstantIOffset : 0;
    return picture.layer;
  }
  picture.quality_offset = scale_offset(settings_, picture.pace.usual_ns / 1000);
  if (settings_.importance_strength > 0) {
    picture.qp_offset = b_picture ? kBLayerOffset * picture.layer +
                                        (settings_.options.psy_tune == PsyTune::None ? 0 : kBOffset)
                                  : 0;
  } else if (settings_.temporal_layers > 1 && (since_fresh_ > 0 || picture.layer > 0)) {
    picture.qp_offset = kTemporalOffsets.at(settings_.temporal_layers - 2).at(picture.layer);
  } else if (since_fresh_ == 0) {
    picture.qp_offset = leant_on ? kFreshOffset : 0;
  } else if (settings_.bframes > 0) {
    picture.qp_offset = b_picture ? picture.layer * kQpOne : -3 * kQpOne;
  } else {
    const size_t phase = since_fresh_ % kCycleOffsets.size();
    picture.qp_offset = kCycleOffsets.at(phase);
    return phase == 0 ? 0 : 1;
  }
  return picture.layer;
}

}  // namespace cudah264
