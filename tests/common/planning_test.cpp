// What is decided before a picture is coded: its weights, its type and when it is released.
#include <gtest/gtest.h>

#include <random>

#include "common/control/gop/fades.h"
#include "tests/common/scripted_device.h"

namespace cudah264 {
namespace {

using h264::SliceType;

TEST(Fades, WeightsGiveTheReferenceThePicturesMeanAndContrast) {
  EXPECT_EQ(fade_weights(picture_with(58, 20), picture_with(100, 40)), (h264::Weights{{32, 64, 64}, {8}}));
  EXPECT_EQ(fade_weights(picture_with(30, 0), picture_with(16, 0)), (h264::Weights{{64, 64, 64}, {14}}));
}

TEST(Fades, AChangeOfColourAloneGivesNoWeights) {
  SourceStatistics tinted = picture_with(100, 40);
  tinted.mean[1] += 1000;
  EXPECT_EQ(fade_weights(tinted, picture_with(100, 40)), h264::Weights{});
}

TEST(Fades, WeightsStayInTheRangeOfTheirSyntax) {  // 7.4.3.2
  for (int i = 0; i < 256; ++i) {
    const h264::Weights weights =
        fade_weights(picture_with(i % 4 * 85, i / 4 % 4 * 42), picture_with(i / 16 % 4 * 85, i / 64 * 42));
    ASSERT_TRUE(weights.scale[0] >= 0 && weights.scale[0] <= 127) << weights.scale[0];
    ASSERT_TRUE(weights.offset[0] >= -128 && weights.offset[0] <= 127) << weights.offset[0];
  }
}

TEST(PictureTypes, BFramesGoWhereTheyAreCheaper) {
  ScriptedDevice script;
  script.b_cost = [](int64_t index) { return index > 4 && index <= 10 ? 400 : 50; };
  EXPECT_EQ(script.types(file_options(), 17), "IbBbPPPPPPPbPbBbP");
}

TEST(PictureTypes, BFramesCountForMoreBetweenAnchorsThatHaveLittleInCommon) {
  const auto types = [](int64_t scale, bool fading) {
    ScriptedDevice script;
    script.fading = fading;
    script.b_cost = [=](int64_t) { return 4 * scale; };
    script.p_cost = [=](int64_t distance) { return (distance == 4 ? 7 : 5) * scale; };
    return script.types(file_options(), 9);
  };
  EXPECT_EQ(types(10, false), "IbBbPbBbP");
  EXPECT_EQ(types(110, false), "IbPbPbPbP");
  EXPECT_EQ(types(110, true), "IbBbPbBbP");
}

TEST(PictureTypes, ACutGetsAKeyFrameAndAFlashDoesNotGetASecond) {
  ScriptedDevice script;
  script.cuts = {7, 9};
  EXPECT_EQ(script.types(file_options(), 14), "IbBbPbPIPPbBbP");
}

TEST(PictureTypes, WithoutScenecutACutOnlyEndsTheBFrames) {
  ScriptedDevice script;
  script.cuts = {7};
  Options options = file_options();
  options.scenecut = false;
  EXPECT_EQ(script.types(options, 12), "IbBbPbPPbBbP");
}

TEST(PictureTypes, AForcedKeyFrameRestartsTheInterval) {
  ScriptedDevice script;
  script.forced = {3};
  Options options = file_options();
  options.key_interval = 6;
  EXPECT_EQ(script.types(options, 11), "IbPIbBbPPIP");
}

TEST(PictureTypes, AnEndlessIntervalEndsBeforePictureOrderLeavesItsRange) {  // 8.2.1
  ScriptedDevice script;
  Options options = live_options();
  options.key_interval = -1;
  const Settings settings = resolve(options);
  const References references(settings);
  PictureTypes types(settings, references);
  const auto type_at = [&](int64_t index) {
    types.push(script.frame(index));
    for (;;) {
      const PictureTypes::Step step = types.next(false);
      const auto* question = std::get_if<Question>(&step);
      if (question == nullptr) return std::get<Window>(step).at(0).type();
      types.tell(*question, script.answer(*question));
    }
  };
  EXPECT_EQ(type_at(0), SliceType::I);
  EXPECT_EQ(type_at(INT32_MAX / 2), SliceType::P);
  EXPECT_EQ(type_at(INT32_MAX / 2 + 1), SliceType::I);
}

TEST(PictureTypes, AWishForATimeUpToTheLastKeyFrameIsServedAlready) {
  ScriptedDevice script;
  script.key_wishes = {{5, 4 * script.interval_ns + 100}, {6, 0}, {10, 9 * script.interval_ns}};
  Options options = live_options();
  options.key_interval = 4;
  EXPECT_EQ(script.types(options, 12), "IPPPIPPPIPIP");
}

TEST(Planner, HoldsNoMoreFramesThanItAnnounces) {
  for (const int bframes : {0, 1, 3, 7}) {
    for (const int lookahead : {0, 1, 5, 16}) {
      ScriptedDevice script;
      script.cuts = {21, 50};
      const Options options = file_options(bframes, lookahead);
      EXPECT_EQ(script.plan(options, 90).size(), 90U);
      EXPECT_LE(script.most_held, resolve(options).stream.held_frames) << bframes << ", " << lookahead;
    }
  }
}

TEST(Planner, TheLookaheadLeavesRoomForAFullDeviceWhileWindowsAreWhole) {
  for (const int bframes : {0, 3, 7, 11}) {
    for (const int lookahead : {0, 8, 40, 60}) {
      ScriptedDevice script;
      Options options = file_options(bframes, lookahead);
      options.format = {.width = 3840, .height = 2160};  // So large that it saves all the memory that it can.
      script.plan(options, 200);
      const Settings settings = resolve(options);
      const int depth = settings.pictures_on_device;
      // With the frame that completes a window, that window is released while the one before it is coded.
      EXPECT_GE(uncoded_pictures(settings, depth), script.most_held + 1 + depth)
          << bframes << ", " << lookahead;
    }
  }
}

TEST(Planner, ALiveFrameNeedsOneQuestionEvenInAFade) {
  for (const int brightening : {0, 1}) {
    ScriptedDevice script;
    script.brightening = brightening;
    script.plan(live_options(), 5);
    ASSERT_EQ(script.questions.size(), 5U);
    for (const Question& question : std::span(script.questions).subspan(1)) {
      ASSERT_EQ(question.predictions.size(), 1U);
      const PictureRef& past = question.predictions[0].past;
      EXPECT_EQ(question.unmeasured, std::vector{question.new_picture});
      EXPECT_EQ(question.fades_from.value_or(SourceStatistics{}).mean[0],
                256 * (100 + brightening * past->display_index()));
      EXPECT_EQ(question.motion_hint, past);
    }
  }
}

TEST(Planner, TheFramesOfAWindowAreMeasuredTogether) {
  ScriptedDevice script;
  script.plan(file_options(7), 20);
  std::vector<size_t> counts;
  for (const Question& question : script.questions) {
    if (!question.unmeasured.empty()) counts.push_back(question.unmeasured.size());
  }
  EXPECT_EQ(counts, (std::vector<size_t>{1, 8, 8, 3}));
}

TEST(Planner, NoMorePairsAreOpenThanADeviceKeepsRoomFor) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    const int window = 2 + trial % 15;
    ScriptedDevice script;
    for (int index = 0; index < 80; ++index) {
      if (random() % (2 + trial % 7) == 0) script.cuts.push_back(index);
      if (random() % 23 == 0) script.forced.push_back(index);
      if (random() % 29 == 0) script.hurried.push_back(index);
    }
    script.plan(file_options(window - 1), 80);
    ASSERT_GE(script.most_pairs, window);
    ASSERT_LE(script.most_pairs, most_open_pairs(window)) << "trial " << trial;
  }
}

TEST(Planner, AQuestionFitsTheRoomThatADeviceKeepsForItsAnswer) {
  for (int bframes = 0; bframes <= 15; ++bframes) {
    ScriptedDevice script;
    script.cuts = {20};
    script.plan(file_options(bframes), 50);
    for (const Question& question : script.questions)
      ASSERT_LE(std::ssize(question.predictions), kMostPredictionsPerFrame * (bframes + 1));
  }
}

TEST(Planner, ConstantQualityFollowsTheTimestampsWhateverFrameRateIsClaimed) {
  for (const int claimed : {0, 5, 50, 1000}) {
    const auto planned = ScriptedDevice().plan(live_options(640, 360, claimed), 3);
    // 4.8 for a live stream, and 2.4 for twice 25 frames a second.
    EXPECT_EQ(planned.back().rate().quality_offset, 1220 + 24 * kQpOne / 10) << claimed;
  }
}

TEST(Planner, TheQuantizerPlaysNoPartUnderABitrate) {
  const auto propagated_qp = [](RateMode mode, int quantizer) {
    ScriptedDevice script;
    script.rate = {.mode = mode, .quantizer = quantizer};
    script.plan(file_options(3, 4), 10);
    return script.propagated_qp;
  };
  EXPECT_EQ(propagated_qp(RateMode::ConstantQuality, 40), 40 * kQpOne);
  for (const RateMode mode : {RateMode::ConstantBitrate, RateMode::VariableBitrate})
    EXPECT_EQ(propagated_qp(mode, 5), propagated_qp(mode, 40));
}

TEST(Planner, WeightsAreSentOnlyWhereTheyPay) {
  ScriptedDevice script;
  const auto offset = [&] {
    return script.plan(live_options(), 2).at(1).unit.header.lists[0].weights.at(0).offset[0];
  };
  EXPECT_EQ(offset(), 0);
  script.fading = true;
  EXPECT_EQ(offset(), 1);
}

TEST(Planner, ARefreshCoversEveryRowWithinOneTurnOfFrameNum) {  // D.2.8
  Options options = live_options(7680, 4320);
  options.intra_refresh = true;
  options.key_interval = 300;
  const std::vector<PlannedPicture> pictures = ScriptedDevice().plan(options, 600);
  const int count = pictures[300].unit.sei.recovery_frame_count.value_or(0);
  EXPECT_LT(count, 1 << h264::kLog2MaxFrameNum);
  int row = 0;
  for (int index = 300; index <= 300 + count; ++index) {
    ASSERT_EQ(pictures[index].plan.refresh_first_row, row);
    row = pictures[index].plan.refresh_end_row;
  }
  EXPECT_EQ(row, 270);
}

TEST(Planner, EveryKeyFrameAndRecoveryPointCarriesTheParameterSets) {
  for (const h264::NalFormat format : {h264::NalFormat::ByteStream, h264::NalFormat::Avc}) {
    Options options = live_options();
    options.nal_format = format;
    options.intra_refresh = true;
    options.key_interval = 4;
    for (const PlannedPicture& planned : ScriptedDevice().plan(options, 9))
      EXPECT_EQ(planned.unit.parameter_sets, planned.display_index % 4 == 0);
  }
}

TEST(Planner, TheLiveKeyIntervalIsTwoSecondsByTheTimestamps) {
  for (const bool refresh : {false, true}) {
    for (const auto& [interval_ns, frames] :
         {std::pair{500'000'000, 4}, {33'333'333, 60}, {33'366'667, 60}, {41'708'333, 48}}) {
      ScriptedDevice script;
      script.interval_ns = interval_ns;
      Options options = live_options();
      options.intra_refresh = refresh;
      for (const PlannedPicture& planned : script.plan(options, 130))
        ASSERT_EQ(planned.unit.parameter_sets, planned.display_index % frames == 0) << interval_ns;
    }
  }
}

}  // namespace
}  // namespace cudah264
