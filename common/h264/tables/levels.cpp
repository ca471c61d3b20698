#include "common/h264/tables/levels.h"

#include <algorithm>
#include <string>

#include "common/support/error.h"

namespace cudah264::h264 {
namespace {

constexpr Level kLevels[] = {
    {10, 1485, 99, 396, 64, 175, 64, 2},
    {kLevel1b, 1485, 99, 396, 128, 350, 64, 2},
    {11, 3000, 396, 900, 192, 500, 128, 2},
    {12, 6000, 396, 2376, 384, 1000, 128, 2},
    {13, 11880, 396, 2376, 768, 2000, 128, 2},
    {20, 11880, 396, 2376, 2000, 2000, 128, 2},
    {21, 19800, 792, 4752, 4000, 4000, 256, 2},
    {22, 20250, 1620, 8100, 4000, 4000, 256, 2},
    {30, 40500, 1620, 8100, 10000, 10000, 256, 2},
    {31, 108000, 3600, 18000, 14000, 14000, 512, 4},
    {32, 216000, 5120, 20480, 20000, 20000, 512, 4},
    {40, 245760, 8192, 32768, 20000, 25000, 512, 4},
    {41, 245760, 8192, 32768, 50000, 62500, 512, 2},
    {42, 522240, 8704, 34816, 50000, 62500, 512, 2},
    {50, 589824, 22080, 110400, 135000, 135000, 512, 2},
    {51, 983040, 36864, 184320, 240000, 240000, 512, 2},
    {52, 2073600, 36864, 184320, 240000, 240000, 512, 2},
    {60, 4177920, kMaxMacroblocks, 696320, 240000, 240000, 8192, 2},
    {61, 8355840, kMaxMacroblocks, 696320, 480000, 480000, 8192, 2},
    {62, 16711680, kMaxMacroblocks, 696320, 800000, 800000, 8192, 2},
};
constexpr const Level& kHighestLevel = kLevels[std::size(kLevels) - 1];
constexpr int kMaxDpbFrames = 16;
constexpr int kLongestSide = 1055 * 16;  // Sqrt(8 * MaxFS) macroblocks at the highest level.

bool holds_size(const Level& level, int64_t columns, int64_t rows) {  // A.3.1 e) to g)
  const int64_t longer = std::max(columns, rows);
  return columns * rows <= level.max_macroblocks && longer * longer <= int64_t{8} * level.max_macroblocks;
}

int64_t most_frames_per_second(const Level& level) { return level.level_idc >= 60 ? 300 : 172; }  // 1 / fR

int for_profile(int limit, Profile profile) {  // Table A-2
  if (profile == Profile::High444) return 4 * limit;
  return is_high(profile) ? limit * 5 / 4 : limit;
}

}  // namespace

std::span<const Level> all_levels() { return kLevels; }

const Level& level_of(int level_idc) {
  const Level* level = std::ranges::find(kLevels, level_idc, &Level::level_idc);
  return level != std::end(kLevels) ? *level : kHighestLevel;
}

std::string level_name(const Level& level) {
  const int idc = level.level_idc;
  if (idc == kLevel1b) return "1b";
  const auto whole = static_cast<char>('0' + idc / 10);
  return idc % 10 == 0 ? std::string{whole} : std::string{whole, '.', static_cast<char>('0' + idc % 10)};
}

bool holds_pictures(const Level& level, const VideoFormat& format) {  // A.3.1 a)
  const Fraction rate = format.frame_rate_or_usual();
  const int64_t macroblocks = int64_t{format.width_in_mbs()} * format.height_in_mbs();
  return holds_size(level, format.width_in_mbs(), format.height_in_mbs()) &&
         macroblocks * rate.numerator <= int64_t{level.max_macroblocks_per_second} * rate.denominator &&
         rate.numerator <= most_frames_per_second(level) * rate.denominator;
}

bool holds(const Level& level, const Sequence& sequence, int64_t bitrate_kbps, int64_t buffer_kbit,
           int slices) {
  return holds_pictures(level, sequence.format) && slices >= least_slices(level, sequence) &&
         sequence.max_num_ref_frames <= most_reference_frames(level, sequence.format) &&
         bitrate_kbps <= most_bitrate_kbps(level, sequence.profile) &&
         buffer_kbit <= most_buffer_kbit(level, sequence.profile);
}

int least_slices(const Level& level, const Sequence& sequence) {  // A.3.3 k)
  constexpr int kUnlimitedMacroblocks = 1620;
  const int columns = sequence.format.width_in_mbs();
  const int rows = sequence.format.height_in_mbs();
  if (sequence.profile != Profile::High444 || level.level_idc >= 60 ||
      columns * rows <= kUnlimitedMacroblocks)
    return 1;
  return divide_up(rows, level.max_macroblocks / 4 / columns);
}

int most_reference_frames(const Level& level, const VideoFormat& format) {  // A.3.1 h)
  return std::min(level.max_dpb_macroblocks / (format.width_in_mbs() * format.height_in_mbs()),
                  kMaxDpbFrames);
}

int most_bitrate_kbps(const Level& level, Profile profile) {
  return for_profile(level.max_bitrate_kbps, profile);
}
int most_buffer_kbit(const Level& level, Profile profile) { return for_profile(level.max_cpb_kbit, profile); }

// A.3.1 c) and d). Pictures that follow each other sooner than a) allows count as if they did not.
int64_t most_access_unit_bytes(const Level& level, Profile profile, const VideoFormat& format,
                               int64_t interval_ns) {
  if (profile == Profile::High444) return INT32_MAX;  // A.3.3 i) and j) set it no limit.
  constexpr int64_t kRawMacroblockBytes = 384;
  const int64_t per_second = level.max_macroblocks_per_second;
  const int64_t macroblocks =
      std::max({int64_t{format.width_in_mbs()} * format.height_in_mbs(),
                per_second / most_frames_per_second(level), per_second * (interval_ns / 1000) / 1'000'000});
  return kRawMacroblockBytes * macroblocks / level.min_compression_ratio;
}

void check_picture_size(int width, int height) {
  const std::string picture = "A picture of " + std::to_string(width) + "x" + std::to_string(height);
  if (width <= 0 || height <= 0) throw Error(Error::Kind::Settings, picture + " is empty");
  if (std::max(width, height) > kLongestSide) {
    throw Error(Error::Kind::Settings, picture + " is too large: H.264 level 6.2 allows " +
                                           std::to_string(kLongestSide) + " pixels a side");
  }
  if (!holds_size(kHighestLevel, divide_up(width, 16), divide_up(height, 16))) {
    throw Error(Error::Kind::Settings, picture + " is too large: H.264 level 6.2 allows " +
                                           std::to_string(kMaxMacroblocks) + " macroblocks");
  }
}

const Level& choose_level(const Sequence& sequence, int64_t bitrate_kbps, int64_t buffer_kbit, int slices) {
  check_picture_size(sequence.format.width, sequence.format.height);
  for (const Level& level : kLevels) {
    if (level.level_idc != kLevel1b && holds(level, sequence, bitrate_kbps, buffer_kbit, slices))
      return level;
  }
  return kHighestLevel;
}

}  // namespace cudah264::h264
