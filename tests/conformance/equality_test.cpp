// The same frames, times and options give the same bytes, however and wherever they are encoded.
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "common/control/settings/settings.h"
#include "common/support/worker_pool.h"
#include "tests/conformance/encoding.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264::conformance {
namespace {

testing::AssertionResult same_bytes(const Encoded& expected, const Encoded& actual) {
  if (expected.bytes() == 0) return testing::AssertionFailure() << "nothing was encoded";
  const auto pictures = same_pictures(expected.stream.format, expected.reconstruction, actual.reconstruction);
  if (!pictures) return pictures;
  for (size_t i = 0; i < expected.packets.size(); ++i) {
    if (expected.stream.access_units[i] != actual.stream.access_units[i]) {
      return testing::AssertionFailure() << "the bytes of frame " << expected.packets[i].id << " differ";
    }
  }
  return testing::AssertionSuccess();
}

constexpr int kNoisyFrame = 33;

// Long enough for rate control to look far back, with a bitrate that halves and a frame that fits no buffer.
Case rate_controlled(bool zero_latency) {
  Case test = make_case(zero_latency ? "live" : "for files", Content::Cuts, 64, 48, 50);
  test.options.preset = Preset::Veryfast;  // Its prices follow earlier pictures, even those coded again.
  test.options.zero_latency = zero_latency;
  test.options.rate = {.mode = RateMode::ConstantBitrate, .bitrate_kbps = 60, .buffer_ms = 150};
  test.clip[kNoisyFrame] = make_clip(Content::Noise, test.options.format, 1, 1)[0];
  test.edit = [](Frame& frame) { frame.rate.bitrate_kbps /= frame.id < 30 ? 1 : 2; };
  return test;
}

int64_t bits_of_frame(const Encoded& encoded, int64_t frame) {
  const auto packet = std::ranges::find(encoded.packets, frame, &Packet::display_index);
  return 8 * std::ssize(encoded.stream.access_units.at(packet - encoded.packets.begin()));
}

TEST(Comparison, TellsStreamsApartThatDifferOnlyInTheirBytes) {
  Case test = make_case("plain", Content::Moving, 32, 32, 2);
  const Encoded expected = encode(test);
  test.options.delimiters = !test.options.delimiters;
  const Encoded other = encode(test);
  ASSERT_TRUE(same_pictures(test.options.format, expected.reconstruction, other.reconstruction));
  EXPECT_FALSE(same_bytes(expected, other));
}

TEST(Bytes, OfTheRateControlledCasesDependOnTheBufferAndOnTheChangeOfRate) {
  for (const bool zero_latency : {true, false}) {
    const Case test = rate_controlled(zero_latency);
    SCOPED_TRACE(test.name);
    const Encoded encoded = encode(test);
    Case uncapped = test;
    uncapped.options.rate.buffer_ms = 0;
    const int64_t buffer_bits = test.options.rate.bitrate_kbps / 2 * test.options.rate.buffer_ms;
    EXPECT_LE(bits_of_frame(encoded, kNoisyFrame), buffer_bits);
    EXPECT_GT(bits_of_frame(encode(uncapped), kNoisyFrame), buffer_bits);
    Case steady = test;
    steady.edit = [](Frame&) {};
    EXPECT_LT(encoded.bytes(), encode(steady).bytes());
  }
}

TEST(Bytes, DoNotDependOnTheOrderOfLanesAndBlocks) {
  // The ordered passes have a choice only where a predicted picture has several rows and columns.
  int with_a_choice = 0;
  // Seed 0 would not shuffle.
  for (uint32_t seed = 1; seed <= soak(24); ++seed) {
    const Case test = random_case(1'000'000 + seed);
    const Encoded expected = encode(test);
    EXPECT_TRUE(same_bytes(expected, encode(test, use_cpu(seed)))) << test.name;
    const h264::VideoFormat& format = test.options.format;
    const bool predicted = expected.count(h264::SliceType::P) > 0;
    if (predicted && format.width_in_mbs() > 2 && format.height_in_mbs() > 1) ++with_a_choice;
  }
  EXPECT_GE(with_a_choice, 5);
}

TEST(Bytes, DoNotDependOnTheOrderOfLanesAndBlocksInHigh444) {
  for (uint32_t seed = 1; seed <= soak(12); ++seed) {
    const Case test = random_high_444_case(1'000'000 + seed);
    EXPECT_TRUE(same_bytes(encode(test), encode(test, use_cpu(seed)))) << test.name;
  }
}

TEST(Bytes, DoNotDependOnThreadsOrPace) {
  std::vector<Case> cases = {rate_controlled(true), rate_controlled(false)};
  ASSERT_EQ(WorkerPool(5).threads(), 5) << "the machine's size limits the threads";
  for (const Case& test : cases) {
    const StreamInfo info = resolve(test.options).stream;
    ASSERT_GT(info.max_frames_in_flight - 1, info.held_frames) << test.name << ": both paces are the same";
  }
  for (uint32_t seed = 0; seed < soak(6); ++seed) cases.push_back(random_case(2'000'000 + seed));
  for (Case& test : cases) {
    test.options.threads = 1;
    const Encoded expected = encode(test, use_cpu(), Pace::InStep);
    for (const int threads : {1, 5}) {
      test.options.threads = threads;
      EXPECT_TRUE(same_bytes(expected, encode(test))) << test.name << ", " << threads << " threads";
    }
  }
}

// With pictures that are worth several threads. Encoders in one process share the memory for that.
TEST(Bytes, DoNotDependOnWhichEncoderGetsTheIdleThreads) {
  std::vector<std::jthread> encoders;
  for (const bool cabac : {false, true, true}) {
    encoders.emplace_back([cabac] {
      Case test = make_case("detailed", Content::Moving, 256, 144, 6, 8);
      test.options.preset = Preset::Ultrafast;
      test.options.cabac = cabac;
      test.options.threads = 1;
      const Encoded expected = encode(test);
      // A level takes well under two bytes, and 4,096 of them are worth a second thread.
      for (const Bytes& unit : expected.stream.access_units) EXPECT_GT(unit.size(), 8192U);
      test.options.threads = 4;
      EXPECT_TRUE(same_bytes(expected, encode(test, use_cpu(), Pace::InStep)));
    });
  }
}

class GpuBytes : public testing::Test {
 protected:
  void SetUp() override {
    if (usable_gpus() == 0) GTEST_SKIP() << "no GPU";
    ASSERT_TRUE(test_gpu()->is_gpu());
  }

  // Large enough for many blocks of each kernel to race.
  static Case large(Preset preset, bool zero_latency) {
    Case test = make_case("large, preset " + std::to_string(static_cast<int>(preset)), Content::Moving, 1000,
                          600, 10);
    test.options.preset = preset;
    test.options.zero_latency = zero_latency;
    test.options.rate.mode = RateMode::ConstantQuality;
    return test;
  }
};

TEST_F(GpuBytes, EqualTheCpus) {
  std::vector<Case> cases = {rate_controlled(true), rate_controlled(false), large(Preset::Veryfast, true),
                             large(Preset::Slow, false)};
  for (uint32_t seed = 0; seed < soak(80); ++seed) cases.push_back(random_case(seed));
  for (uint32_t seed = 0; seed < soak(64); ++seed) cases.push_back(random_high_444_case(seed));
  for (const Case& test : cases) EXPECT_TRUE(same_bytes(encode(test), encode(test, test_gpu()))) << test.name;
}

// tools/gpu-sanitizers runs this one, so it is small. It reaches every search, both entropy coders, weights,
// B pictures, intra refresh, cropping, several tiles and every mode of coding.
TEST_F(GpuBytes, EqualTheCpusOnSmallPicturesSideBySide) {
  Case live = make_case("live", Content::Moving, 274, 38, 5);
  live.options.preset = Preset::Ultrafast;
  live.options.search = SearchMethod::Fast;
  live.options.intra_refresh = true;
  live.options.key_interval = 3;
  live.options.slices = 2;
  Case files = make_case("for files", Content::Moving, 70, 54, 6);
  files.options.preset = Preset::Slow;
  files.options.zero_latency = false;
  files.options.measure_psnr = true;
  files.options.rate.mode = RateMode::ConstantQuality;
  Case quick = files;  // Its B pictures are committed by estimate.
  quick.name = "quick B pictures";
  quick.options.preset = Preset::Medium;
  Case fade = make_case("fade", Content::Fade, 64, 48, 3);
  fade.options.search = SearchMethod::Full;
  fade.options.search_range = 16;
  const Case noise = make_case("noise", Content::Noise, 32, 32, 2, 0);

  std::vector<Case> cases = {live, files, quick, fade, noise};
  for (const Mode mode : {k444, kLossless420, kLossless444}) {
    cases.push_back(make_case("High 4:4:4", Content::Moving, 38, 34, 3, 20, mode));
    cases.back().options.preset = Preset::Veryslow;
  }

  std::vector<std::jthread> encoders;
  for (const Case& test : cases) {
    encoders.emplace_back([test] {
      const Encoded expected = encode(test);
      EXPECT_EQ(expected.count(h264::SliceType::B) > 0, !test.options.zero_latency) << test.name;
      EXPECT_TRUE(same_bytes(expected, encode(test, test_gpu()))) << test.name;
    });
  }
}

TEST_F(GpuBytes, EqualTheCpusWhileOtherEncodersKeepItBusy) {
  constexpr int kRounds = 8;
  const std::vector<Case> cases = {large(Preset::Ultrafast, false), large(Preset::Medium, true),
                                   large(Preset::Medium, false)};
  std::vector<std::jthread> encoders;
  std::vector<Encoded> expected(cases.size());
  std::ranges::transform(cases, expected.begin(), [](const Case& test) { return encode(test); });
  for (size_t i = 0; i < 3 * cases.size(); ++i) {
    encoders.emplace_back([&, which = i % cases.size()] {
      for (int round = 0; round < kRounds; ++round) {
        EXPECT_TRUE(same_bytes(expected[which], encode(cases[which], test_gpu()))) << cases[which].name;
      }
    });
  }
  encoders.clear();
}

}  // namespace
}  // namespace cudah264::conformance
