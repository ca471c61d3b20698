#include "common/h264/tables/levels.h"

#include <algorithm>
#include <string>

#include "common/support/error.h"

namespace cudah264::h264 {
namespace {

// Level 1b is left out: each profile spells it differently, and 1.1 holds all that it does.
constexpr Level kLevels[] = {
    {10, 1485, 99, 396, 64, 175, 64},
    {11, 3000, 396, 900, 192, 500, 128},
    {12, 6000, 396, 2376, 384, 1000, 128},
    {13, 11880, 396, 2376, 768, 2000, 128},
    {20, 11880, 396, 2376, 2000, 2000, 128},
    {21, 19800, 792, 4752, 4000, 4000, 256},
    {22, 20250, 1620, 8100, 4000, 4000, 256},
    {30, 40500, 1620, 8100, 10000, 10000, 256},
    {31, 108000, 3600, 18000, 14000, 14000, 512},
    {32, 216000, 5120, 20480, 20000, 20000, 512},
    {40, 245760, 8192, 32768, 20000, 25000, 512},
    {41, 245760, 8192, 32768, 50000, 62500, 512},
    {42, 522240, 8704, 34816, 50000, 62500, 512},
    {50, 589824, 22080, 110400, 135000, 135000, 512},
    {51, 983040, 36864, 184320, 240000, 240000, 512},
    {52, 2073600, 36864, 184320, 240000, 240000, 512},
    {60, 4177920, kMaxMacroblocks, 696320, 240000, 240000, 8192},
    {61, 8355840, kMaxMacroblocks, 696320, 480000, 480000, 8192},
    {62, 16711680, kMaxMacroblocks, 696320, 800000, 800000, 8192},
};
constexpr const Level& kHighestLevel = kLevels[std::size(kLevels) - 1];
constexpr int kMaxDpbFrames = 16;
constexpr int kLongestSide = 1055 * 16;  // Sqrt(8 * MaxFS) macroblocks at the highest level.

bool holds_size(const Level& level, int64_t columns, int64_t rows) {  // A.3.1 e) to g)
  const int64_t longer = std::max(columns, rows);
  return columns * rows <= level.max_macroblocks && longer * longer <= int64_t{8} * level.max_macroblocks;
}

int dpb_frames(const Level& level, const VideoFormat& format) {  // A.3.1 h)
  return std::min(level.max_dpb_macroblocks / (format.width_in_mbs() * format.height_in_mbs()),
                  kMaxDpbFrames);
}

bool holds_frame_rate(const Level& level, const VideoFormat& format) {  // A.3.1 a)
  const Fraction rate = format.frame_rate_or_usual();
  const int64_t max_frames_per_second = level.level_idc >= 60 ? 300 : 172;
  const int64_t macroblocks = int64_t{format.width_in_mbs()} * format.height_in_mbs();
  return macroblocks * rate.numerator <= int64_t{level.max_macroblocks_per_second} * rate.denominator &&
         rate.numerator <= max_frames_per_second * rate.denominator;
}

}  // namespace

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

const Level& choose_level(const Sequence& sequence, int64_t bitrate_kbps, int64_t buffer_kbit) {
  const VideoFormat& format = sequence.format;
  check_picture_size(format.width, format.height);
  const bool high = sequence.profile == Profile::High || sequence.profile == Profile::ConstrainedHigh;
  const int64_t quarters = high ? 5 : 4;  // Table A-2
  for (const Level& level : kLevels) {
    if (holds_size(level, format.width_in_mbs(), format.height_in_mbs()) && holds_frame_rate(level, format) &&
        sequence.max_num_ref_frames <= dpb_frames(level, format) &&
        bitrate_kbps <= level.max_bitrate_kbps * quarters / 4 &&
        buffer_kbit <= level.max_cpb_kbit * quarters / 4) {
      return level;
    }
  }
  return kHighestLevel;
}

int most_reference_frames(const VideoFormat& format) { return dpb_frames(kHighestLevel, format); }

}  // namespace cudah264::h264
