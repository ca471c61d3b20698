#include "common/control/settings/level.h"

#include <algorithm>

#include "common/control/settings/rate_targets.h"

namespace cudah264 {
namespace {

// A level that we choose holds this many times the first cap, so that the cap may rise in mid-stream.
constexpr int kBitrateHeadroom = 2;

// Camera pictures take about half their raw size.
constexpr int kLosslessPercent = 60;

int64_t raw_picture_bits(const h264::VideoFormat& format) { return int64_t{8} * format.samples(); }

bool is_named(const Options& options, const h264::Level& level) {
  return std::ranges::find(options.levels, level.level_idc) != options.levels.end();
}

}  // namespace

const h264::Level* level_limit(const Options& options) {
  const h264::Level* highest = nullptr;
  for (const h264::Level& level : h264::all_levels()) {
    if (is_named(options, level)) highest = &level;
  }
  return highest != nullptr && h264::holds_pictures(*highest, options.format) ? highest : nullptr;
}

int64_t usual_lossless_kbps(const h264::VideoFormat& format) {
  const h264::Fraction rate = format.frame_rate_or_usual();
  return 1 + raw_picture_bits(format) * kLosslessPercent / 100 * rate.numerator / rate.denominator / 1000;
}

const h264::Level& level_to_state(const Options& options, const h264::Sequence& sequence, int slices) {
  const int64_t kbps = sequence.lossless ? usual_lossless_kbps(sequence.format)
                                         : int64_t{kBitrateHeadroom} * peak_bitrate_kbps(options.rate);
  const int64_t kbit =
      sequence.lossless ? raw_picture_bits(sequence.format) / 1000 : kbps * options.rate.buffer_ms / 1000;
  const h264::Level* limit = level_limit(options);
  if (limit == nullptr) return h264::choose_level(sequence, kbps, kbit, slices);
  // With no cap of its own, the stream can be promised to stay within the limit alone.
  if (kbps == 0) return *limit;
  for (const h264::Level& level : h264::all_levels()) {
    if (is_named(options, level) && h264::holds(level, sequence, kbps, kbit, slices)) return level;
  }
  return *limit;
}

}  // namespace cudah264
