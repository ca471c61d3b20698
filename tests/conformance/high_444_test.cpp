// 4:4:4 and lossless coding, which FFmpeg alone of the two decoders has.
#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <string>

#include "common/control/settings/settings.h"
#include "common/support/error.h"
#include "tests/conformance/encoding.h"

namespace cudah264::conformance {
namespace {

using h264::SliceType;

std::string name_of(const Options& options) {
  return std::string(options.lossless ? "lossless " : "") +
         (options.format.full_chroma() ? "4:4:4" : "4:2:0");
}

TEST(High444, FfmpegAgreesOnRandomSizesContentAndOptions) {
  constexpr uint32_t kBatch = 32;
  std::set<std::string> features;
  expect_random_conformance(kBatch, random_high_444_case, [&](const Case& test, const Encoded& encoded) {
    const Options& options = test.options;
    const h264::Sequence sequence = resolve(options).stream.sequence;
    const std::string mode = name_of(options);
    features.insert(mode + (sequence.cabac ? " CABAC" : " CAVLC"));
    if (sequence.transform_8x8) features.insert(mode + " 8x8");
    if (encoded.count(SliceType::B) > 0) features.insert(mode + " B");
    if (options.format.width % 2 != 0 && options.format.height % 2 != 0) features.insert("odd sides");
  });
  for (const std::string mode : {"4:4:4", "lossless 4:2:0", "lossless 4:4:4"}) {
    for (const char* tool : {" CABAC", " CAVLC", " 8x8", " B"})
      EXPECT_TRUE(features.contains(mode + tool)) << mode << tool;
  }
  EXPECT_TRUE(features.contains("odd sides"));
}

TEST(High444, FfmpegAgreesOnFadesAndOnSeveralTiles) {
  std::vector<Case> cases;
  for (const Mode mode : {k444, kLossless420, kLossless444}) {
    cases.push_back(make_case("fade", Content::Fade, 48, 32, 12, 24, mode));
    cases.back().options.zero_latency = false;
    cases.back().options.preset = Preset::Veryslow;
    cases.push_back(make_case("tiles", Content::Moving, 280, 150, 2, 32, mode));
    cases.back().options.preset = Preset::Superfast;
  }
  const std::vector<Encoded> results = expect_conformance(cases);
  EXPECT_GT(results[0].count(SliceType::B), 0);
}

TEST(High444, HarshContentStaysWithinTheBitsThatAMacroblockMayTake) {
  constexpr size_t kMacroblocks = 6;
  constexpr size_t kHeaderBytes = 100;
  for (const Mode mode : {k444, kLossless420, kLossless444}) {
    std::vector<Case> cases;
    for (const Content content : {Content::Harsh, Content::Noise}) {
      for (const bool cabac : {false, true}) {
        cases.push_back(make_case(cabac ? "CABAC" : "CAVLC", content, 48, 32, 3, cabac ? 0 : 6, mode));
        cases.back().options.cabac = cabac;
      }
    }
    SCOPED_TRACE(name_of(cases[0].options));
    const size_t raw = h264::pcm_bytes(cases[0].options.format.full_chroma());
    size_t largest = 0;
    for (const Encoded& encoded : expect_conformance(cases)) {
      for (const Bytes& unit : encoded.stream.access_units) largest = std::max(largest, unit.size());
    }
    EXPECT_LE(largest, kMacroblocks * (raw + 128 / 8) + kHeaderBytes);
    EXPECT_GE(largest, kMacroblocks * raw) << "no picture came near the limit";
  }
}

// Luma is flat, so only a choice that looks at Cb and Cr can code these stripes cheaply.
TEST(High444, ColouredDetailOnFlatLumaIsKeptAndPredicted) {
  constexpr int kSide = 64;
  Case test = make_case("stripes", Content::Still, kSide, kSide, 1, 20, k444);
  Bytes& picture = test.clip[0];
  for (int i = 0; i < std::ssize(picture); ++i)
    picture[i] = i < kSide * kSide ? 128 : (i % kSide * 7 % 3 == 0 ? 40 : 210);
  Case first_row = make_case("first row", Content::Still, kSide, 16, 1, 20, k444);
  for (int i = 0; i < std::ssize(first_row.clip[0]); ++i)
    first_row.clip[0][i] = picture[i / (16 * kSide) * kSide * kSide + i % kSide];
  const std::vector<Encoded> results = expect_conformance({test, first_row});
  EXPECT_GT(psnr(picture, results[0].reconstruction[0]), 38);
  EXPECT_LT(results[0].bytes(), results[1].bytes() * 3 / 2)
      << "the rows below are not predicted from the first";
}

TEST(Lossless, AChangeOfOneSampleByOneIsKeptAndAStillPictureCostsNothing) {
  for (const Mode mode : {kLossless420, kLossless444}) {
    for (const Preset preset : {Preset::Ultrafast, Preset::Medium, Preset::Veryslow}) {
      Case test = make_case("one sample", Content::Still, 48, 48, 5, 0, mode);
      test.options.preset = preset;
      test.clip[2][100] ^= 1;
      test.clip[3].back() ^= 1;
      const Encoded encoded = expect_conformance({test})[0];
      EXPECT_LT(encoded.stream.access_units[1].size(), 24U);
      EXPECT_LT(encoded.stream.access_units[2].size(), 40U);
    }
  }
}

TEST(Lossless, NoBitrateOrLevelOrRegionMakesItLossy) {
  Case test = make_case("capped", Content::Moving, 64, 48, 6, 40, kLossless420);
  test.options.rate = {.mode = RateMode::ConstantBitrate, .bitrate_kbps = 10, .buffer_ms = 100};
  test.options.levels = {10};
  test.edit = [](Frame& frame) { frame.image.regions = {{0, 0, 32, 32, 20}}; };
  const Encoded encoded = expect_conformance({test})[0];
  for (const Packet& packet : encoded.packets) EXPECT_EQ(packet.mean_qp, 0);
}

TEST(High444, IsRefusedWhereTheReceiverTakesOnlyHigh) {
  for (const Mode mode : {k444, kLossless420}) {
    Options options = make_case("high", Content::Still, 16, 16, 1, 20, mode).options;
    options.profile = h264::Profile::High;
    EXPECT_THROW(resolve(options), Error);
  }
}

}  // namespace
}  // namespace cudah264::conformance
