// Table A-1.
#pragma once

#include <cstdint>

#include "common/h264/headers/syntax.h"

namespace cudah264::h264 {

inline constexpr int kMaxMacroblocks = 139264;  // Level 6.2's MaxFS.

struct Level {
  int level_idc;
  int max_macroblocks_per_second;
  int max_macroblocks;
  int max_dpb_macroblocks;
  int max_bitrate_kbps;  // For Baseline and Main; High allows a quarter more.
  int max_cpb_kbit;
  int max_vertical_vector;  // In whole luma samples.
};

// Throws an Error that names the limit where no level holds pictures of this size.
void check_picture_size(int width, int height);

// The lowest level that holds the sequence, or the highest where only its rates exceed them all.
// Ignores sequence.level_idc. An unknown frame rate counts as 30.
const Level& choose_level(const Sequence& sequence, int64_t bitrate_kbps, int64_t buffer_kbit);

// How many reference frames the highest level allows at this size, at most 16.
int most_reference_frames(const VideoFormat& format);

}  // namespace cudah264::h264
