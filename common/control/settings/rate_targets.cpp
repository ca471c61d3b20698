#include "common/control/settings/rate_targets.h"

#include <algorithm>

namespace cudah264 {
namespace {

// This keeps a rate times a time within 64 bits.
constexpr int kMostKbps = 4'000'000;

}  // namespace

int first_given(int kbps, int otherwise) { return std::clamp(kbps > 0 ? kbps : otherwise, 0, kMostKbps); }

int average_bitrate_kbps(const RateTargets& targets) {
  if (targets.mode == RateMode::ConstantQp || targets.mode == RateMode::ConstantQuality) return 0;
  return first_given(targets.bitrate_kbps, first_given(targets.max_bitrate_kbps, kDefaultBitrateKbps));
}

int peak_bitrate_kbps(const RateTargets& targets) {
  if (targets.mode == RateMode::ConstantQp || targets.buffer_ms <= 0) return 0;
  if (targets.mode == RateMode::ConstantBitrate) return average_bitrate_kbps(targets);
  return first_given(targets.max_bitrate_kbps,
                     first_given(targets.bitrate_kbps, average_bitrate_kbps(targets)));
}

}  // namespace cudah264
