// Table A-1.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "common/h264/headers/syntax.h"

namespace cudah264::h264 {

inline constexpr int kMaxMacroblocks = 139264;  // Level 6.2's MaxFS.

struct Level {
  int level_idc;
  int max_macroblocks_per_second;
  int max_macroblocks;
  int max_dpb_macroblocks;
  int max_bitrate_kbps;  // For Baseline and Main; the High profiles allow more.
  int max_cpb_kbit;
  int max_vertical_vector;  // In whole luma samples.
  int min_compression_ratio;
};

// From the lowest up.
std::span<const Level> all_levels();
const Level& level_of(int level_idc);
std::string level_name(const Level& level);  // "1b", "3" or "3.1".

// Whether the level allows the pictures' size and rate. An unknown frame rate counts as 30.
bool holds_pictures(const Level& level, const VideoFormat& format);
// The same, and the sequence's references, bitrate, buffer and slices to a picture.
bool holds(const Level& level, const Sequence& sequence, int64_t bitrate_kbps, int64_t buffer_kbit,
           int slices);

// For a level that holds the pictures. Only High 4:4:4 Predictive limits a slice's size.
int least_slices(const Level& level, const Sequence& sequence);
int most_reference_frames(const Level& level, const VideoFormat& format);
int most_bitrate_kbps(const Level& level, Profile profile);
int most_buffer_kbit(const Level& level, Profile profile);

// The most that an access unit may take which is decoded `interval_ns` after another; 0 for a stream's first.
int64_t most_access_unit_bytes(const Level& level, Profile profile, const VideoFormat& format,
                               int64_t interval_ns);

// Throws an Error that names the limit where no level holds pictures of this size.
void check_picture_size(int width, int height);

// The lowest level that holds the sequence, or the highest where only its rates exceed them all.
// Ignores sequence.level_idc. Never 1b, which not every player knows.
const Level& choose_level(const Sequence& sequence, int64_t bitrate_kbps, int64_t buffer_kbit,
                          int slices = 1);

}  // namespace cudah264::h264
