#include "common/api/options/wishes.h"

#include <algorithm>
#include <cstdint>

namespace cudah264::api {

void Wishes::settle_lossless() {
  using enum h264::Profile;
  RateTargets& rate = options.rate;
  stated_rate = rate;
  if (!has_quantizer) stated_rate.quantizer = 0;
  // x264's way to ask for lossless coding is a quantizer of 0.
  const bool by_quantizer = rate.mode == RateMode::ConstantQp || rate.mode == RateMode::ConstantQuality;
  lossless = lossless || ((x264_pass || x264_quantizer) && by_quantizer && rate.quantizer == 0);
  options.profile = profile.value_or(lossless || chroma == h264::Chroma::Yuv444 ? High444 : High);
  if (!lossless) return;

  rate.mode = RateMode::ConstantQp;
  rate.quantizer = 0;
  options.lossless = options.profile == High444;
  if (!options.lossless) {
    warnings.emplace_back(
        "The receiver does not take the profile high-4:4:4, which lossless coding needs: coding at QP 0, "
        "which is close to it");
  }
}

void Wishes::settle() {
  constexpr int64_t kLongestBufferMs = 10000;
  RateTargets& rate = options.rate;

  rate.mode = rate_mode.value_or(rate.bitrate_kbps > 0 ? RateMode::ConstantBitrate : mode_without_bitrate);
  // HRD parameters need a rate, and x264enc has one unless it is told otherwise.
  if (rate.nal_hrd != NalHrd::None && !rate_mode && rate.mode == RateMode::ConstantQuality &&
      rate.quantizer == kDefaultQuantizer && (rate.nal_hrd == NalHrd::Cbr || rate.max_bitrate_kbps == 0)) {
    rate.mode = RateMode::ConstantBitrate;
  }
  // x264 has no mode for a constant rate, but a peak that equals the average.
  if (x264_peak && rate.mode == RateMode::ConstantBitrate && (!rate_mode || x264_pass))
    rate.mode = RateMode::VariableBitrate;
  // nvh264enc's way to ask for constant quality is VBR with a quality.
  if (quality_target && rate_mode.value_or(RateMode::VariableBitrate) == RateMode::VariableBitrate) {
    rate.mode = RateMode::ConstantQuality;
  }
  settle_lossless();
  rate.qp_min = std::min(rate.qp_min, rate.qp_max);

  if (buffer_kbit > 0) {
    const bool by_peak = rate.max_bitrate_kbps > 0 && rate.mode != RateMode::ConstantBitrate;
    const int kbps = by_peak ? rate.max_bitrate_kbps : rate.bitrate_kbps;
    const int64_t milliseconds = int64_t{buffer_kbit} * 1000 / (kbps > 0 ? kbps : kDefaultBitrateKbps);
    rate.buffer_ms = static_cast<int>(std::clamp<int64_t>(milliseconds, 1, kLongestBufferMs));
  }

  options.zero_latency = options.zero_latency || never_reorder;
  options.keep_reconstruction = !recon_location.empty();
}

}  // namespace cudah264::api
