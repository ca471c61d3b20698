// The option nal-hrd, judged by a model of Annex C.
#include <gmock/gmock.h>

#include "tests/conformance/encoding.h"
#include "tests/conformance/hrd_model.h"
#include "tests/conformance/random.h"

namespace cudah264::conformance {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kChannelKbps = 100;

Case filled_case(Content content, int frames) {
  Case test = make_case("nal-hrd", content, 64, 48, 1);
  test.clip = make_clip(content, test.options.format, frames, 1, 70);
  test.options.preset = Preset::Superfast;
  test.options.rate = {
      .mode = RateMode::ConstantBitrate, .bitrate_kbps = kChannelKbps, .nal_hrd = NalHrd::Cbr};
  return test;
}

HrdReport report_on(const Stream& stream) {
  Bytes bytes;
  for (const Bytes& unit : stream.access_units) bytes.insert(bytes.end(), unit.begin(), unit.end());
  return check_hrd(bytes);
}

// Gives the frames these times in place of their own.
void retime(Case& test, const std::function<int64_t(int64_t)>& time_ns) {
  test.edit = [time_ns, timeline = Timeline(resolve(test.options).stream.sequence)](Frame& frame) mutable {
    frame.time = timeline.place({time_ns(static_cast<int64_t>(frame.id))});
  };
}

TEST(Hrd, AConstantRateHoldsWithinOnePercentOnBlackOnAStillAndThroughCuts) {
  Case black = filled_case(Content::Still, 300);
  for (Bytes& picture : black.clip) std::ranges::fill(picture, 16);
  for (const Encoded& encoded :
       expect_conformance({black, filled_case(Content::Still, 300), filled_case(Content::Cuts, 300)})) {
    const HrdReport report = report_on(encoded.stream);
    EXPECT_THAT(report.faults, IsEmpty());
    EXPECT_TRUE(report.cbr);
    EXPECT_NEAR(report.bit_rate, 1000 * kChannelKbps, 64);
    EXPECT_EQ(report.cpb_size, 600 * kChannelKbps);
    EXPECT_NEAR(encoded.bytes() * 8 / 10.0, 1000 * kChannelKbps, 10 * kChannelKbps);
  }
}

TEST(Hrd, TheModelFindsABufferThatOverflowsOrRunsDry) {
  const Stream whole = encode(filled_case(Content::Still, 40)).stream;
  Stream starved = whole;
  starved.access_units[20].resize(starved.access_units[20].size() - 50);
  EXPECT_THAT(report_on(starved).faults, Contains(HasSubstr("overflow")));
  Stream swollen = whole;
  swollen.access_units[20].insert(swollen.access_units[20].end(), 600 * kChannelKbps / 8, 0xFF);
  EXPECT_THAT(report_on(swollen).faults, Contains(HasSubstr("underflow")));
}

TEST(Hrd, OnlyCbrHasFiller) {
  for (const NalHrd kind : {NalHrd::None, NalHrd::Vbr}) {
    Case test = filled_case(Content::Still, 40);
    test.options.rate.nal_hrd = kind;
    const HrdReport report = report_on(encode(test).stream);
    EXPECT_EQ(report.filler_bytes, 0);
    EXPECT_EQ(report.faults.empty(), kind == NalHrd::Vbr);
  }
}

TEST(Hrd, PicturesAreOutputAtTheirOwnTimesWithBFrames) {
  Case test = filled_case(Content::Moving, 40);
  test.options.zero_latency = false;
  test.options.key_interval = 17;
  const Encoded encoded = expect_conformance({test})[0];
  ASSERT_GT(encoded.count(h264::SliceType::B), 0);
  const HrdReport report = report_on(encoded.stream);
  ASSERT_THAT(report.faults, IsEmpty());
  for (size_t n = 0; n < encoded.packets.size(); ++n)
    EXPECT_NEAR(report.output_times[n] - report.output_times[0], encoded.packets[n].display_index / 30.0,
                1e-6);
}

TEST(Hrd, FillerMakesUpForFramesThatNeverCame) {
  Case test = filled_case(Content::Still, 100);
  retime(test, [](int64_t frame) { return (frame + frame / 30 * 4) * kSecondNs / 30; });
  const Encoded encoded = encode(test);
  const HrdReport report = report_on(encoded.stream);
  EXPECT_THAT(report.faults, IsEmpty());
  EXPECT_NEAR(report.removal_times.back(), 111 / 30.0, 1 / 30.0);
  EXPECT_NEAR(encoded.bytes() * 8 / (112 / 30.0), 1000 * kChannelKbps, 20 * kChannelKbps);
}

TEST(Hrd, ANewBitrateBringsAnIdrThatStatesIt) {
  for (const int kbps : {kChannelKbps / 2, kChannelKbps * 2}) {
    Case test = filled_case(Content::Moving, 50);
    test.edit = [kbps](Frame& frame) { frame.rate.bitrate_kbps = frame.id < 20 ? kChannelKbps : kbps; };
    const Encoded encoded = expect_conformance({test})[0];
    const HrdReport report = report_on(encoded.stream);
    EXPECT_TRUE(encoded.packets[20].idr);
    EXPECT_THAT(report.faults, IsEmpty());
    EXPECT_NEAR(report.bit_rate, 1000 * kbps, 64);
  }
}

TEST(Hrd, RandomSettingsAndTimesConform) {
  for (uint32_t seed = 0; seed < soak(24); ++seed) {
    Random random(seed);
    Case test = filled_case(static_cast<Content>(random.between(0, kContents - 1)), 30);
    Options& options = test.options;
    options.format.frame_rate = random.one_of<h264::Fraction>({{30, 1}, {30000, 1001}, {0, 1}, {15, 1}});
    options.zero_latency = !random.one_in(3);
    options.intra_refresh = random.one_in(5);
    options.key_interval = random.between(3, 20);
    options.rate.bitrate_kbps = random.between(100, 900);
    options.rate.buffer_ms = random.one_of({20, 34, 100, 600, 3000});
    if (random.one_in(3)) options.rate.nal_hrd = NalHrd::Vbr;
    const int jitter_ms = random.one_of({0, 0, 10, 30});
    retime(test, [&](int64_t frame) {
      return frame * kSecondNs / 30 + random.between(0, jitter_ms) * kMillisecondNs;
    });
    EXPECT_THAT(report_on(encode(test).stream).faults, IsEmpty()) << "seed " << seed;
  }
}

}  // namespace
}  // namespace cudah264::conformance
