#include "common/control/settings/channel.h"

#include <algorithm>

#include "common/control/settings/rate_targets.h"
#include "common/h264/headers/hrd.h"

namespace cudah264 {
namespace {

// Beyond a frame's bits, the least buffer has room for a filler unit and for rounding.
constexpr int64_t kSlackBits = 128;
constexpr int64_t kSlackClocks = 3;

}  // namespace

void choose_hrd(Settings& settings) {
  RateTargets& rate = settings.options.rate;
  if (rate.nal_hrd == NalHrd::None) return;
  std::vector<std::string>& warnings = settings.stream.warnings;
  if (peak_bitrate_kbps(rate) == 0) {
    const char* winner = rate.mode == RateMode::ConstantQp ? "cqp"
                         : rate.buffer_ms == 0             ? "vbv-buf-capacity=0"
                                                           : "crf without a cap";
    warnings.emplace_back("nal-hrd needs a bitrate and a buffer: ")
        .append(winner)
        .append(" wins, and the stream has no HRD parameters or filler");
    rate.nal_hrd = NalHrd::None;
  } else if (rate.nal_hrd == NalHrd::Cbr && average_bitrate_kbps(rate) < peak_bitrate_kbps(rate)) {
    warnings.emplace_back("nal-hrd=cbr needs a constant bitrate: ")
        .append(rate.mode == RateMode::ConstantQuality ? "crf" : "vbr")
        .append(" wins, and the stream has nal-hrd=vbr, without filler");
    rate.nal_hrd = NalHrd::Vbr;
  }
  settings.stream.sequence.hrd = hrd_for(settings, rate);
}

std::optional<h264::Hrd> hrd_for(const Settings& settings, const RateTargets& targets) {
  const RateTargets& first = settings.options.rate;
  if (first.nal_hrd == NalHrd::None) return std::nullopt;
  // The cap cannot be removed in mid-stream.
  const RateTargets& capped = peak_bitrate_kbps(targets) > 0 ? targets : first;
  const RateCeiling& ceiling = settings.ceiling;
  const int64_t kbps = std::min(peak_bitrate_kbps(capped), ceiling.kbps > 0 ? ceiling.kbps : INT32_MAX);
  int64_t size = kbps * capped.buffer_ms;
  if (first.nal_hrd == NalHrd::Cbr) {
    // A constant rate brings a frame's bits between two frames, whether or not there is room.
    const h264::Fraction frames = settings.options.format.frame_rate_or_usual();
    const int64_t frame_bits = std::min(1000 * kbps * frames.denominator / frames.numerator, 100'000 * kbps);
    size = std::max(size, frame_bits + kSlackBits + kSlackClocks * 1000 * kbps / h264::kHrdClock);
  }
  if (ceiling.buffer_kbit > 0) size = std::min(size, int64_t{1000} * ceiling.buffer_kbit);
  return h264::make_hrd(1000 * kbps, size, first.nal_hrd == NalHrd::Cbr);
}

}  // namespace cudah264
