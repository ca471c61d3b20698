// Decoders give exactly the encoder's reconstruction, with every tool. Each test also checks that its cases
// reach what its name says, since a case that stopped doing so would still decode.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "common/control/settings/settings.h"
#include "tests/conformance/encoding.h"

namespace cudah264::conformance {
namespace {

using h264::Profile;
using h264::SliceType;

Case for_files(Case test) {
  test.name += ", for files";
  test.options.zero_latency = false;
  return test;
}

// The NAL units of types 1 and 5.
int slices_in(const Bytes& unit) {
  int slices = 0;
  for (size_t i = 3; i < unit.size(); ++i) {
    const bool after_start_code = unit[i - 3] == 0 && unit[i - 2] == 0 && unit[i - 1] == 1;
    if (after_start_code && ((unit[i] & 31) == 1 || (unit[i] & 31) == 5)) ++slices;
  }
  return slices;
}

Bytes luma_of_macroblock(const Bytes& picture, int width, int column, int row) {
  Bytes luma;
  for (int y = 16 * row; y < 16 * row + 16; ++y) {
    const auto first = picture.begin() + y * width + 16 * column;
    luma.insert(luma.end(), first, first + 16);
  }
  return luma;
}

// The picture moved to the right, with its left edge repeated as a decoder repeats it (8.4.2.2).
Bytes slid_right(const Bytes& picture, const h264::VideoFormat& format, int pixels) {
  Bytes slid;
  for (const int shift : {0, 1, 1}) {
    for (int y = 0; y < format.height >> shift; ++y) {
      const size_t row = slid.size();
      for (int x = 0; x < format.width >> shift; ++x) {
        slid.push_back(picture[row + std::max(x - (pixels >> shift), 0)]);
      }
    }
  }
  return slid;
}

TEST(Comparison, NamesTheFrameAndTheMacroblock) {
  const h264::VideoFormat format{.width = 48, .height = 32};
  const Pictures clip = make_clip(Content::Still, format, 3, 1);
  Pictures changed = clip;
  changed[1][48 * 32 * 5 / 4 + 24 * 9 + 18] ^= 1;
  EXPECT_TRUE(same_pictures(format, clip, clip));
  EXPECT_TRUE(std::string(same_pictures(format, clip, changed).message())
                  .starts_with("frame 1, macroblock (2, 1), Cr sample (2, 1)"));
  EXPECT_FALSE(same_pictures(format, clip, {clip[0], clip[1]}));
}

TEST(Decoders, AgreeOnRandomSizesContentAndOptions) {
  constexpr uint32_t kBatch = 40;
  std::set<Preset> presets;
  std::set<RateMode> modes;
  std::set<std::string> features;
  expect_random_conformance(
      kBatch, [](uint32_t seed) { return random_case(seed); },
      [&](const Case& test, const Encoded& encoded) {
        const Options& options = test.options;
        const h264::Sequence sequence = resolve(options).stream.sequence;
        presets.insert(options.preset);
        modes.insert(options.rate.mode);
        features.insert(sequence.cabac ? "CABAC" : "CAVLC");
        if (sequence.transform_8x8) features.insert("8x8 transform");
        if (options.format.width % 16 != 0 && options.format.height % 16 != 0) features.insert("cropping");
        if (encoded.count(SliceType::B) > 0) features.insert("B pictures");
        if (slices_in(encoded.stream.access_units.back()) > 1) features.insert("slices");
        if (std::ranges::any_of(encoded.packets, &Packet::recovery_point)) features.insert("intra refresh");
      });
  EXPECT_EQ(presets.size(), static_cast<size_t>(Preset::Placebo) + 1);
  EXPECT_EQ(modes.size(), 4U);
  EXPECT_EQ(features, (std::set<std::string>{"CABAC", "CAVLC", "8x8 transform", "cropping", "B pictures",
                                             "slices", "intra refresh"}));
}

TEST(Decoders, AgreeOnTheSmallestAndThinnestPictures) {
  std::vector<Case> cases;
  for (const auto& [width, height] : {std::pair{2, 2}, {16, 16}, {18, 2}, {2, 200}, {400, 2}, {14, 34}}) {
    cases.push_back(
        make_case(std::to_string(width) + "x" + std::to_string(height), Content::Moving, width, height, 6));
    cases.push_back(for_files(cases.back()));
    cases.back().options.scenecut = false;
  }
  int b_pictures = 0;
  for (const Encoded& encoded : expect_conformance(cases)) {
    EXPECT_GT(encoded.count(SliceType::P), 0);
    b_pictures += encoded.count(SliceType::B);
  }
  EXPECT_GT(b_pictures, 0);
}

TEST(Decoders, AgreeAtEveryQp) {
  std::vector<Case> cases;
  for (int qp = 0; qp <= 51; ++qp) {
    cases.push_back(make_case("QP " + std::to_string(qp), Content::Moving, 48, 32, 3, qp));
    cases.back().options.profile = qp % 2 == 0 ? Profile::High : Profile::ConstrainedBaseline;
  }
  const std::vector<Encoded> results = expect_conformance(cases);
  for (int qp = 0; qp <= 51; ++qp) {
    const Packet& last = results[qp].packets.back();
    EXPECT_EQ(last.type, SliceType::P) << "QP " << qp;
    EXPECT_DOUBLE_EQ(last.mean_qp, qp);
  }
}

TEST(Decoders, AgreeOnHarshContentWhichStaysWithinTheBitsThatAMacroblockMayTake) {
  constexpr int kMacroblocks = 12;
  constexpr size_t kMostBytes = kMacroblocks * 3200 / 8 + 100;  // A.3.1 n), and the headers.
  std::vector<Case> cases;
  for (const Content content : {Content::Harsh, Content::Noise}) {
    for (const int qp : {0, 3, 9, 20, 44, 51}) {
      for (const Profile profile : {Profile::ConstrainedBaseline, Profile::High}) {
        cases.push_back(make_case("QP " + std::to_string(qp), content, 64, 48, 3, qp));
        cases.back().options.profile = profile;
      }
    }
  }
  size_t largest = 0;
  for (const Encoded& encoded : expect_conformance(cases)) {
    for (const Bytes& unit : encoded.stream.access_units) largest = std::max(largest, unit.size());
  }
  EXPECT_LE(largest, kMostBytes);
  EXPECT_GE(largest, size_t{kMacroblocks} * h264::pcm_bytes(false)) << "no picture came near the limit";
}

TEST(Decoders, AgreeOnEveryPreset) {
  std::vector<Case> cases;
  for (int preset = 0; preset <= static_cast<int>(Preset::Placebo); ++preset) {
    Case test = make_case("preset " + std::to_string(preset), Content::Moving, 80, 48, 10);
    test.options.preset = static_cast<Preset>(preset);
    test.options.rate.mode = RateMode::ConstantQuality;
    cases.push_back(test);
    cases.push_back(for_files(test));
  }
  const std::vector<Encoded> results = expect_conformance(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(results[i].count(SliceType::B) > 0, !cases[i].options.zero_latency) << cases[i].name;
    EXPECT_GT(psnr(cases[i].clip.back(), results[i].reconstruction.back()), 29) << cases[i].name;
  }
  // Only placebo is another preset's twin.
  std::set<std::vector<Bytes>> streams;
  for (const Encoded& encoded : results) streams.insert(encoded.stream.access_units);
  EXPECT_GE(streams.size(), cases.size() - 2);
}

TEST(Decoders, AgreeOnEverySearchOfFastMotion) {
  std::vector<Case> cases;
  for (const SearchMethod search : {SearchMethod::Full, SearchMethod::Fast, SearchMethod::Adaptive}) {
    cases.push_back(
        make_case("search " + std::to_string(static_cast<int>(search)), Content::Racing, 144, 112, 5));
    cases.back().options.search = search;
    cases.back().options.scenecut = false;
    cases.push_back(for_files(cases.back()));
  }
  std::set<std::vector<Bytes>> streams;
  for (const Encoded& encoded : expect_conformance(cases)) {
    EXPECT_EQ(encoded.count(SliceType::I), 1);
    streams.insert(encoded.stream.access_units);
  }
  EXPECT_EQ(streams.size(), cases.size()) << "two searches gave the same stream";
}

TEST(Decoders, AgreeOnEverySearchWithVectorsWhollyOutsideThePicture) {
  constexpr int kSlide = 32;
  std::vector<Case> cases;
  for (const SearchMethod search : {SearchMethod::Full, SearchMethod::Fast, SearchMethod::Adaptive}) {
    Case test = make_case("search " + std::to_string(static_cast<int>(search)), Content::Still, 144, 112, 1);
    test.options.search = search;
    test.options.search_range = 48;
    test.options.scenecut = false;
    test.clip.push_back(slid_right(encode(test).reconstruction[0], test.options.format, kSlide));
    cases.push_back(test);
  }
  const std::vector<Encoded> results = expect_conformance(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    // Nothing but a vector into the repeated edge gives the first column exactly, at this QP.
    const h264::VideoFormat& format = cases[i].options.format;
    int exact = 0;
    for (int row = 0; row < format.height_in_mbs(); ++row) {
      exact += static_cast<int>(luma_of_macroblock(results[i].reconstruction[1], format.width, 0, row) ==
                                luma_of_macroblock(cases[i].clip[1], format.width, 0, row));
    }
    EXPECT_GT(exact, 0) << cases[i].name;
  }
}

TEST(Decoders, AgreeOnPicturesOfSeveralTilesAndSlices) {
  std::vector<Case> cases;
  for (const auto& [preset, width, height, slices] : {std::tuple{Preset::Ultrafast, 560, 280, 1},
                                                      {Preset::Superfast, 560, 280, 4},
                                                      {Preset::Medium, 1000, 64, 2},
                                                      {Preset::Medium, 64, 600, 4}}) {
    Case test =
        make_case("preset " + std::to_string(static_cast<int>(preset)), Content::Moving, width, height, 3);
    test.options.preset = preset;
    test.options.bframes = 1;
    test.options.slices = slices;
    cases.push_back(test);
  }
  const std::vector<Encoded> results = expect_conformance(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(cases[i].name);
    const Options& options = cases[i].options;
    const Effort effort = resolve(options).effort;
    ASSERT_GT(effort.tile_columns, 0);
    EXPECT_TRUE(effort.tile_columns < options.format.width_in_mbs() ||
                effort.tile_rows < options.format.height_in_mbs());
    for (const Bytes& unit : results[i].stream.access_units) EXPECT_EQ(slices_in(unit), options.slices);
  }
}

TEST(Decoders, AgreeOnFadesWhichWeightsMakeCheaper) {
  Case weighted = make_case("weighted", Content::Fade, 96, 64, 20);
  // So that weights are the only tool that Constrained Baseline takes away.
  weighted.options.cabac = false;
  weighted.options.transform_8x8 = false;
  Case plain = weighted;
  plain.options.profile = Profile::ConstrainedBaseline;
  ASSERT_TRUE(resolve(weighted.options).stream.sequence.weighted_pred);
  ASSERT_FALSE(resolve(plain.options).stream.sequence.weighted_pred);
  Case files = for_files(weighted);
  files.options.transform_8x8 = true;
  const std::vector<Encoded> results = expect_conformance({weighted, plain, files});
  EXPECT_LT(results[0].bytes(), results[1].bytes() * 9 / 10);
}

TEST(Decoders, AgreeOnBPicturesInAFadeWhichWeightsMakeCheaper) {
  Case weighted = for_files(make_case("weighted", Content::Fade, 96, 64, 20));
  weighted.options.cabac = false;
  Case plain = weighted;
  plain.options.fast_decode = true;
  const std::vector<Encoded> results = expect_conformance({weighted, plain});
  const auto mean_b_size = [](const Encoded& encoded) {
    int64_t bytes = 0;
    for (size_t i = 0; i < encoded.packets.size(); ++i) {
      if (encoded.packets[i].type == h264::SliceType::B) bytes += std::ssize(encoded.stream.access_units[i]);
    }
    return bytes / std::max(1, encoded.count(h264::SliceType::B));
  };
  ASSERT_GT(results[0].count(h264::SliceType::B), 8);
  EXPECT_LT(mean_b_size(results[0]), mean_b_size(results[1]) * 9 / 10);
}

TEST(Decoders, AgreeWhereFrameNumAndPictureOrderWrap) {
  Case live = make_case("wrap", Content::Moving, 32, 16, 620, 32);
  live.options.key_interval = -1;
  live.options.scenecut = false;
  Case files = for_files(live);
  files.options.bframes = 3;
  files.options.lookahead = 0;
  // Only a stream that reorders sends its picture order, which rises by two a frame.
  ASSERT_GT(2 * files.clip.size(), 1U << h264::kLog2MaxPicOrderCntLsb);
  const std::vector<Encoded> results = expect_conformance({live, files});
  EXPECT_GT(results[1].count(SliceType::B), 0);
  for (const Encoded& encoded : results) {
    EXPECT_EQ(std::ranges::count(encoded.packets, true, &Packet::idr), 1);
    EXPECT_GT(std::ranges::count(encoded.packets, true, &Packet::reference), 1 << h264::kLog2MaxFrameNum);
  }
}

TEST(Decoders, AgreeOnForcedAndConsecutiveIdrPictures) {
  const auto forced = [](uint64_t frame) { return frame == 1 || (frame >= 6 && frame <= 8) || frame == 13; };
  Case live = make_case("forced", Content::Moving, 48, 48, 14);
  live.options.scenecut = false;
  live.edit = [&](Frame& frame) { frame.force_idr = forced(frame.id); };
  Case refreshing = live;
  refreshing.options.intra_refresh = true;
  refreshing.options.key_interval = 4;
  const std::vector<Encoded> results = expect_conformance({live, for_files(live), refreshing});
  EXPECT_GT(results[1].count(SliceType::B), 0);
  EXPECT_TRUE(std::ranges::any_of(results[2].packets,
                                  [](const Packet& packet) { return packet.recovery_point && !packet.idr; }));
  for (const Encoded& encoded : results) {
    for (const Packet& packet : encoded.packets) {
      EXPECT_EQ(packet.idr, packet.id == 0 || forced(packet.id)) << "frame " << packet.id;
    }
  }
}

TEST(Decoders, AgreeOnCutsWhichBecomeKeyFrames) {
  Case test = for_files(make_case("cuts", Content::Cuts, 128, 96, 1));
  test.options.preset = Preset::Veryfast;
  test.clip = make_clip(Content::Cuts, test.options.format, 40, 3, 30);
  const std::vector<Encoded> results = expect_conformance({test});
  for (const Packet& packet : results[0].packets) {
    EXPECT_EQ(packet.type == SliceType::I, packet.id % 30 == 0) << "frame " << packet.id;
  }
  test.options.scenecut = false;
  EXPECT_EQ(encode(test).count(SliceType::I), 1) << "the key frame was due anyway";
}

TEST(Decoders, AgreeWhereRegionsSwingTheQpFromEndToEnd) {
  Case test = make_case("regions", Content::Noise, 96, 48, 4);
  test.options.rate.mode = RateMode::ConstantQuality;
  test.edit = [](Frame& frame) {
    frame.image.regions = {{0, 0, 32, 48, -51}, {32, 0, 16, 48, 51}, {64, 16, 16, 16, -20}};
  };
  Case baseline = test;
  baseline.options.profile = Profile::ConstrainedBaseline;
  for (const Encoded& encoded : expect_conformance({test, baseline, for_files(test)})) {
    const auto psnr_in_column = [&](int column) {
      return psnr(luma_of_macroblock(test.clip[0], 96, column, 1),
                  luma_of_macroblock(encoded.reconstruction[0], 96, column, 1));
    };
    EXPECT_GT(psnr_in_column(0), 50);
    EXPECT_LT(psnr_in_column(2), 20);
  }
}

// Expects that a decoder which lost one frame is wrong, and is right again once a whole refresh has passed.
void expect_recovery(const Encoded& whole, int lost) {
  Stream damaged = whole.stream;
  damaged.access_units.erase(damaged.access_units.begin() + lost);
  const auto begins = std::find_if(whole.packets.begin() + lost + 1, whole.packets.end(),
                                   [](const Packet& packet) { return packet.recovery_point; });
  ASSERT_NE(begins, whole.packets.end());
  const auto next = std::find_if(begins + 1, whole.packets.end(),
                                 [](const Packet& packet) { return packet.recovery_point; });
  ASSERT_NE(next, whole.packets.end());
  const ptrdiff_t exact = whole.packets.end() - next + 1;

  const Pictures decoded = decode_with_ffmpeg({damaged}, true)[0];
  const Pictures& wanted = whole.reconstruction;
  ASSERT_EQ(decoded.size(), wanted.size() - 1);
  EXPECT_FALSE(decoded[lost] == wanted[lost + 1]) << "the loss did no harm";
  EXPECT_TRUE(same_pictures(damaged.format, {wanted.end() - exact, wanted.end()},
                            {decoded.end() - exact, decoded.end()}));
}

TEST(IntraRefresh, MakesADecoderThatLostAFrameExactAgain) {
  std::vector<Case> cases;
  for (uint32_t seed = 0; seed < soak(4); ++seed) {
    const int period = seed % 3 == 0 ? 4 : 7;
    Case test =
        make_case("seed " + std::to_string(seed), seed % 2 == 0 ? Content::Moving : Content::Racing, 64,
                  96 + 2 * static_cast<int>(seed % 16), 3 * period + 2, 20 + static_cast<int>(seed * 7 % 22));
    test.options.intra_refresh = true;
    test.options.key_interval = period;
    test.options.preset = seed % 4 == 1 ? Preset::Ultrafast : Preset::Medium;
    test.options.slices = seed % 4 == 2 ? 2 : 1;
    cases.push_back(test);
  }
  const std::vector<Encoded> results = expect_conformance(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    SCOPED_TRACE(cases[i].name);
    EXPECT_EQ(results[i].count(SliceType::I), 1);
    expect_recovery(results[i], 2 + static_cast<int>(i * 3 % 6));
  }
}

}  // namespace
}  // namespace cudah264::conformance
