#include "common/control/settings/level.h"

#include <algorithm>

#include "common/control/settings/rate_targets.h"

namespace cudah264 {
namespace {

// A level that we choose holds this many times the first cap, so that the cap may rise in mid-stream.
constexpr int kBitrateHeadroom = 2;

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

const h264::Level& level_to_state(const Options& options, const h264::Sequence& sequence) {
  const int64_t kbps = int64_t{kBitrateHeadroom} * peak_bitrate_kbps(options.rate);
  const int64_t kbit = kbps * options.rate.buffer_ms / 1000;
  const h264::Level* limit = level_limit(options);
  if (limit == nullptr) return h264::choose_level(sequence, kbps, kbit);
  // With no cap of its own, the stream can be promised to stay within the limit alone.
  if (kbps == 0) return *limit;
  for (const h264::Level& level : h264::all_levels()) {
    if (is_named(options, level) && h264::holds(level, sequence, kbps, kbit)) return level;
  }
  return *limit;
}

}  // namespace cudah264
