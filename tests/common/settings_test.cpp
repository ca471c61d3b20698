// What options resolve to: presets, profiles and levels.
#include <gtest/gtest.h>

#include <string>

#include "common/support/error.h"
#include "tests/common/scripted_device.h"

namespace cudah264 {
namespace {

using h264::Profile;

TEST(Settings, APresetFillsOnlyWhatIsUnset) {
  Options options = file_options(2, 5);
  options.preset = Preset::Ultrafast;
  options.cabac = true;
  const Settings settings = resolve(options);
  EXPECT_EQ(settings.bframes, 2);
  EXPECT_EQ(settings.lookahead, 5);
  EXPECT_TRUE(settings.stream.sequence.cabac);
  EXPECT_FALSE(settings.stream.sequence.transform_8x8);
  EXPECT_TRUE(settings.stream.overruled.empty());
}

TEST(Settings, ZeroLatencyHoldsNoFrameAndHasAKeyFrameEveryTwoSeconds) {
  const Settings settings = resolve(live_options(1280, 720, 50));
  EXPECT_EQ(settings.stream.held_frames, 0);
  EXPECT_EQ(settings.stream.sequence.max_num_reorder_frames, 0);
  EXPECT_EQ(settings.key_interval_ns, 2 * kSecondNs);
}

TEST(Settings, AWishThatTheProfileForbidsIsReportedAndAPresetsIsNot) {
  Options options = file_options();
  options.profile = Profile::ConstrainedBaseline;
  const StreamInfo stream = resolve(options).stream;
  EXPECT_EQ(stream.overruled, std::vector<std::string>{"bframes is 0, not 3: the profile has no B-frames"});
  EXPECT_FALSE(stream.sequence.cabac || stream.sequence.transform_8x8 || stream.sequence.weighted_pred);
}

TEST(Settings, TheProfileIsTheLeastThatHoldsTheTools) {
  Options options = live_options();
  const auto profile = [&] { return resolve(options).stream.sequence.profile; };
  EXPECT_EQ(profile(), Profile::High);
  options.transform_8x8 = false;
  EXPECT_EQ(profile(), Profile::Main);
  options.profile = Profile::ConstrainedHigh;  // Such a receiver need not take Main.
  EXPECT_EQ(profile(), Profile::ConstrainedHigh);
  options.fast_decode = true;
  EXPECT_EQ(profile(), Profile::ConstrainedBaseline);
}

TEST(Settings, TheLevelHoldsTheStreamAndItsVectors) {
  const auto level = [](const Options& options) { return resolve(options).stream.sequence.level_idc; };
  EXPECT_EQ(level(live_options()), 40);
  EXPECT_EQ(level(live_options(1920, 1080, 60)), 42);
  EXPECT_EQ(level(live_options(7680, 4320)), 60);
  EXPECT_EQ(level(file_options(15)), 50);  // For its five references.
  EXPECT_EQ(resolve(live_options(352, 288)).max_vertical_vector, 127);
}

TEST(Settings, ANamedLevelLimitsReferencesRateAndVectors) {
  Options options = live_options(352, 288, 7);
  options.zero_latency = false;
  options.preset = Preset::Veryslow;
  options.levels = {11};
  const Settings settings = resolve(options);
  EXPECT_EQ(settings.stream.sequence.level_idc, 11);
  EXPECT_EQ(settings.stream.sequence.max_num_ref_frames, 2);  // 900 macroblocks of 396.
  EXPECT_EQ(settings.bframes, 1);
  EXPECT_EQ(settings.ceiling.kbps, 240);
  EXPECT_EQ(settings.ceiling.buffer_kbit, 625);
  EXPECT_EQ(settings.max_vertical_vector, 127);
  EXPECT_FALSE(settings.stream.exceeds_level);
}

TEST(Settings, OfSeveralLevelsTheLowestThatIsSureToHoldTheStreamIsStated) {
  Options options = live_options(1280, 720);
  options.levels = {30, 31, 40, 51};
  EXPECT_EQ(resolve(options).stream.sequence.level_idc, 51);
  options.rate = {.mode = RateMode::ConstantBitrate, .bitrate_kbps = 3000};
  EXPECT_EQ(resolve(options).stream.sequence.level_idc, 31);
  options.levels = {30};
  EXPECT_EQ(resolve(options).stream.sequence.level_idc, 31);
  EXPECT_TRUE(resolve(options).stream.exceeds_level);
}

TEST(Settings, FullChromaGetsALevelThatHoldsItsSlicesOrSlicesThatFitItsLevel) {
  Options options = live_options(1920, 1080);
  options.format.chroma = h264::Chroma::Yuv444;
  options.profile = h264::Profile::High444;
  EXPECT_EQ(resolve(options).stream.sequence.level_idc, 51);
  EXPECT_EQ(resolve(options).slices, 1);
  options.levels = {41};
  const Settings named = resolve(options);
  EXPECT_EQ(named.stream.sequence.level_idc, 41);
  EXPECT_EQ(named.slices, 4);
  EXPECT_EQ(named.stream.overruled.size(), 1);
  EXPECT_EQ(named.ceiling.kbps, 200000);
}

TEST(Settings, ALosslessStreamStatesALevelForItsRateAndNeverHasACeiling) {
  Options options = live_options(640, 480);
  options.lossless = true;
  options.profile = h264::Profile::High444;
  EXPECT_EQ(resolve(options).stream.sequence.level_idc, 32);  // 111 Mbit/s raw, and 3.1 allows 56.
  for (const int level : {31, 41}) {
    options.levels = {level};
    const Settings named = resolve(options);
    EXPECT_EQ(named.stream.sequence.level_idc, level);
    EXPECT_EQ(named.ceiling.kbps, 0);
    EXPECT_EQ(named.ceiling.buffer_kbit, 0);
    EXPECT_EQ(named.stream.warnings.size(), level == 31 ? 1 : 0);
  }
}

TEST(Settings, ASizeThatCannotBeCodedIsRefused) {
  EXPECT_THROW(resolve(live_options(641, 480)), Error);
  EXPECT_THROW(resolve(live_options(640, 0)), Error);
  EXPECT_THROW(resolve(live_options(16384, 16384)), Error);
}

}  // namespace
}  // namespace cudah264
