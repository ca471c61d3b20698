// What is decided before a picture is coded, with costs that follow a script.
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>
#include <set>
#include <string>

#include "common/control/gop/fades.h"
#include "common/control/gop/planner.h"
#include "common/support/error.h"

namespace cudah264 {
namespace {

using h264::Profile;
using h264::SliceType;

Options live_options(int width = 1920, int height = 1080, int frame_rate = 30) {
  Options options;
  options.format = {.width = width, .height = height, .frame_rate = {frame_rate, 1}};
  return options;
}

Options file_options(int bframes = 3, int lookahead = 0) {
  Options options = live_options();
  options.zero_latency = false;
  options.bframes = bframes;
  options.lookahead = lookahead;
  return options;
}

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

SourceStatistics picture_with(int64_t mean, int64_t deviation) {
  return {{256 * mean, 256 * 128, 256 * 128}, {65536 * deviation * deviation, 65536, 65536}, 1000};
}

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

// Every picture's intra cost is 1000, and so is the cost of predicting across a cut.
class ScriptedDevice {
 public:
  std::function<int64_t(int64_t)> b_cost = [](int64_t) { return 50; };
  std::vector<int64_t> cuts;
  std::vector<int64_t> forced;
  std::vector<int64_t> hurried;
  std::map<int64_t, int64_t> key_wishes;  // By frame, the time that was asked for.
  int64_t interval_ns = 20 * kMillisecondNs;
  int brightening = 1;  // From each frame to the next.
  bool fading = false;  // Weights make up for it.
  RateTargets rate;
  int64_t most_held = 0;
  int propagated_qp = 0;
  std::vector<Question> questions;

  std::vector<PlannedPicture> plan(const Options& options, int frames) {
    const Settings settings = resolve(options);
    Planner planner(settings);
    timeline_ = Timeline(settings.stream.sequence);
    std::vector<PlannedPicture> all;
    for (int index = 0; index < frames; ++index) {
      planner.push(frame(index));
      serve(planner, all);
      most_held = std::max(most_held, index + 1 - std::ssize(all));
      if (index + 1 == frames || std::ranges::count(hurried, index) > 0) {
        planner.hurry();
        serve(planner, all);
      }
    }
    return all;
  }

  // In display order. A "b" is no reference.
  std::string types(const Options& options, int frames) {
    std::string letters(frames, '?');
    for (const PlannedPicture& planned : plan(options, frames))
      letters.at(planned.display_index) = (planned.plan.reference ? "PBI" : "pbi")[int(planned.plan.type)];
    return letters;
  }

  std::shared_ptr<SourceFrame> frame(int64_t index) {
    auto source = std::make_shared<SourceFrame>();
    source->picture = std::make_shared<DevicePicture>(index);
    source->time = timeline_.place({index * interval_ns});
    if (const auto wish = key_wishes.find(index); wish != key_wishes.end())
      source->key_wanted_ns = wish->second;
    source->rate = rate;
    source->force_idr = std::ranges::count(forced, index) > 0;
    return source;
  }

  Answer answer(const Question& question) {
    questions.push_back(question);
    Answer answer;
    if (question.new_picture)
      answer.statistics = picture_with(100 + brightening * question.new_picture->display_index() % 100, 40);
    for (const Prediction& prediction : question.predictions) {
      const int64_t index = prediction.picture->display_index();
      const bool across = std::ranges::any_of(
          cuts, [&](int64_t cut) { return prediction.past->display_index() < cut && cut <= index; });
      const int64_t cost = across ? 1000 : prediction.future != nullptr ? b_cost(index) : 100;
      answer.costs.push_back({cost, fading ? 2 * cost : cost});
    }
    return answer;
  }

 private:
  void serve(Planner& planner, std::vector<PlannedPicture>& all) {
    while (!planner.needs_input()) {
      Planner::Step step = planner.next();
      if (const auto* question = std::get_if<Question>(&step)) planner.tell(*question, answer(*question));
      if (auto* release = std::get_if<Planner::Release>(&step)) {
        if (release->propagation) propagate(*release->propagation);
        std::ranges::move(release->pictures, std::back_inserter(all));
      }
    }
  }

  void propagate(const Propagation& propagation) {
    propagated_qp = propagation.qp;
    const std::span<const Prediction> predictions = propagation.predictions;
    for (size_t i = 0; i < predictions.size(); ++i) {
      for (const Prediction& earlier : predictions.first(i))
        ASSERT_TRUE(earlier.picture != predictions[i].past && earlier.picture != predictions[i].future);
    }
  }

  Timeline timeline_{h264::Sequence{}};
};

TEST(PictureTypes, BFramesGoWhereTheyAreCheaper) {
  ScriptedDevice script;
  script.b_cost = [](int64_t index) { return index > 4 && index <= 10 ? 400 : 50; };
  EXPECT_EQ(script.types(file_options(), 17), "IbBbPPPPPPPbPbBbP");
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

TEST(Planner, ALiveFrameNeedsOneQuestionAndInAFadeASecondWithWeights) {
  for (const int brightening : {0, 1}) {
    ScriptedDevice script;
    script.brightening = brightening;
    script.plan(live_options(), 5);
    ASSERT_EQ(std::ssize(script.questions), 1 + 4 * (1 + brightening));
    for (const Question& question : std::span(script.questions).subspan(1)) {
      ASSERT_EQ(question.predictions.size(), 1U);
      EXPECT_EQ(!question.predictions[0].weighted(), question.new_picture != nullptr);
      // The estimate that a fade has made useless is no hint for the one that replaces it.
      EXPECT_EQ(question.motion_hint, question.predictions[0].past);
    }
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

TEST(PictureTypes, AWishForATimeUpToTheLastKeyFrameIsServedAlready) {
  ScriptedDevice script;
  script.key_wishes = {{5, 4 * script.interval_ns + 100}, {6, 0}, {10, 9 * script.interval_ns}};
  Options options = live_options();
  options.key_interval = 4;
  EXPECT_EQ(script.types(options, 12), "IPPPIPPPIPIP");
}

// A decoder that knows only the headers, and has no more frame buffers than they ask for.
class StrictDecoder {
 public:
  explicit StrictDecoder(const h264::Sequence& sequence) : sequence_(sequence) {}

  void decode(const PlannedPicture& planned) {
    const h264::SliceHeader& header = planned.unit.header;
    if (header.idr) flush();
    check_list(planned, 0);
    check_list(planned, 1);
    if (header.nal_ref_idc != 0) mark(header);
    const Stored current{planned.display_index, header.frame_num, header.nal_ref_idc != 0, true};
    EXPECT_LE(std::ranges::count_if(buffer_, [&](const Stored& s) { return s.index > current.index; }),
              sequence_.max_num_reorder_frames);
    for (;;) {  // C.4.5
      std::erase_if(buffer_, [](const Stored& s) { return !s.reference && !s.waiting; });
      if (std::ssize(buffer_) < sequence_.max_num_ref_frames) break;
      Stored* next = next_to_show();
      if (!current.reference && (next == nullptr || next->index > current.index)) {
        shown.push_back(current.index);
        return;
      }
      ASSERT_NE(next, nullptr) << "references overflow the buffer";
      show(*next);
    }
    buffer_.push_back(current);
  }

  void flush() {
    while (Stored* next = next_to_show()) show(*next);
    buffer_.clear();
  }

  std::vector<int64_t> shown;

 private:
  struct Stored {
    int64_t index;
    int64_t frame_num;
    bool reference;
    bool waiting;
  };

  Stored* next_to_show() {
    Stored* next = nullptr;
    for (Stored& s : buffer_) next = s.waiting && (next == nullptr || s.index < next->index) ? &s : next;
    return next;
  }

  void show(Stored& picture) {
    shown.push_back(picture.index);
    picture.waiting = false;
  }

  Stored& named(const h264::SliceHeader& header, int distance) {
    const auto found = std::ranges::find_if(
        buffer_, [&](const Stored& s) { return s.reference && s.frame_num == header.frame_num - distance; });
    return buffer_.at(found - buffer_.begin());  // Throws for a picture that was dropped.
  }

  void check_list(const PlannedPicture& planned, int list) {  // 8.2.4
    const h264::SliceHeader& header = planned.unit.header;
    std::vector<Stored> entries;
    std::ranges::copy_if(buffer_, std::back_inserter(entries), &Stored::reference);
    for (const Stored& s : entries) ASSERT_LT(header.frame_num - s.frame_num, 1 << h264::kLog2MaxFrameNum);
    std::ranges::sort(entries, {}, [&](const Stored& s) {
      const int64_t ahead = s.index - planned.display_index;
      return header.type == SliceType::P ? std::pair(false, -s.frame_num)
                                         : std::pair((ahead > 0) == (list == 0), std::abs(ahead));
    });
    const std::vector<int>& reordered = header.lists[list].reordered;
    const std::vector<PicturePlan::Entry>& used = planned.plan.lists[list];
    ASSERT_EQ(std::ssize(used), header.lists[list].active);
    ASSERT_EQ(used.empty(), header.idr || (list == 1 && header.type == SliceType::P));
    for (size_t i = 0; i < used.size(); ++i) {
      ASSERT_EQ(used[i].picture->display_index(),
                (reordered.empty() ? entries.at(i) : named(header, reordered.at(i))).index);
    }
  }

  void mark(const h264::SliceHeader& header) {  // 8.2.5
    for (const int distance : header.unmarked) named(header, distance).reference = false;
    if (header.unmarked.empty() &&
        std::ranges::count_if(buffer_, &Stored::reference) == sequence_.max_num_ref_frames) {
      std::ranges::find_if(buffer_, &Stored::reference)->reference = false;
    }
  }

  h264::Sequence sequence_;
  std::vector<Stored> buffer_;  // In decoding order.
};

TEST(References, AStrictDecoderFindsEveryReferenceAndShowsEveryPictureInOrder) {
  constexpr int kFrames = 330;
  std::mt19937 random(1);
  for (const int bframes : {0, 1, 2, 3, 4, 7, 8, 15}) {
    for (const int references : {1, 3, 6}) {
      SCOPED_TRACE(std::to_string(bframes) + " B-frames, " + std::to_string(references) + " references");
      Options options = file_options(bframes, references == 3 ? 8 : 0);
      options.references = references;
      options.key_interval = -1;
      ScriptedDevice script;
      script.b_cost = [&](int64_t) { return random() % 12 == 0 ? 900 : 50; };
      script.cuts = {11, 13};
      script.hurried = {30, 75};
      StrictDecoder decoder(resolve(options).stream.sequence);
      for (const PlannedPicture& planned : script.plan(options, kFrames))
        ASSERT_NO_FATAL_FAILURE(decoder.decode(planned)) << planned.display_index;
      decoder.flush();
      EXPECT_EQ(std::ssize(decoder.shown), kFrames);
      EXPECT_TRUE(std::ranges::is_sorted(decoder.shown));
    }
  }
}

// OpenH264 shows a picture for each that it decodes, and has two frames beside the declared references.
TEST(References, ADecoderThatShowsPicturesAtAnEvenPaceNeedsOnlyTwoSpareFrames) {
  std::mt19937 random(2);
  for (const int bframes : {2, 3, 4, 7, 11, 15}) {
    Options options = file_options(bframes);
    options.key_interval = -1;
    const h264::Sequence sequence = resolve(options).stream.sequence;
    ScriptedDevice script;
    script.b_cost = [&](int64_t) { return random() % 30 == 0 ? 900 : 50; };
    std::map<int64_t, int64_t> marked;  // Display indices, by frame_num.
    std::set<int64_t> held;             // The pictures that wait, and the one on show.
    int64_t on_show = -sequence.max_num_reorder_frames - 1;
    for (const PlannedPicture& planned : script.plan(options, 200)) {
      held.erase(on_show++ - 1);
      held.insert(planned.display_index);
      std::set<int64_t> in_use = held;
      for (const auto& [frame_num, index] : marked) in_use.insert(index);
      ASSERT_LE(std::ssize(in_use), sequence.max_num_ref_frames + 2) << bframes << " B-frames";

      const h264::SliceHeader& header = planned.unit.header;
      if (header.nal_ref_idc == 0) continue;
      for (const int distance : header.unmarked) marked.erase(header.frame_num - distance);
      if (std::ssize(marked) == sequence.max_num_ref_frames) marked.erase(marked.begin());
      marked[header.frame_num] = planned.display_index;
    }
  }
}

}  // namespace
}  // namespace cudah264
