// The same frames, times and options give the same bytes, however and wherever they are encoded.
#include <gtest/gtest.h>

#include <algorithm>
#include <thread>

#include "tests/conformance/encoding.h"
#include "tests/cuda/on_each_backend.h"

namespace cudah264::conformance {
namespace {

testing::AssertionResult same_bytes(const Encoded& expected, const Encoded& actual) {
  const auto pictures = same_pictures(expected.stream.format, expected.reconstruction, actual.reconstruction);
  if (!pictures) return pictures;
  for (size_t i = 0; i < expected.packets.size(); ++i) {
    if (expected.stream.access_units[i] != actual.stream.access_units[i]) {
      return testing::AssertionFailure() << "the bytes of frame " << expected.packets[i].id << " differ";
    }
  }
  return testing::AssertionSuccess();
}

// Long and hard enough for rate control to look far back, and to refuse pictures.
Case rate_controlled(bool zero_latency) {
  Case test = make_case(zero_latency ? "live" : "for files", Content::Cuts, 64, 48, 50);
  test.options.preset = Preset::Superfast;
  test.options.zero_latency = zero_latency;
  test.options.rate = {.mode = RateMode::ConstantBitrate, .bitrate_kbps = 60, .buffer_ms = 300};
  test.clip[33] = make_clip(Content::Noise, test.options.format, 1, 1)[0];
  test.edit = [](Frame& frame) { frame.rate.bitrate_kbps /= frame.id < 30 ? 1 : 2; };
  return test;
}

TEST(Bytes, DoNotDependOnTheOrderOfLanesAndBlocks) {
  for (uint32_t seed = 1; seed <= soak(24); ++seed) {
    const Case test = random_case(1'000'000 + seed);
    EXPECT_TRUE(same_bytes(encode(test), encode(test, use_cpu(seed)))) << test.name;
  }
}

TEST(Bytes, DoNotDependOnThreadsOrPace) {
  std::vector<Case> cases = {rate_controlled(true), rate_controlled(false)};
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
      test.options.threads = 4;
      EXPECT_TRUE(same_bytes(expected, encode(test, use_cpu(), Pace::InStep)));
    });
  }
}

class GpuBytes : public testing::Test {
 protected:
  void SetUp() override {
    if (usable_gpus() == 0) GTEST_SKIP() << "no GPU";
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
  for (const Case& test : cases) EXPECT_TRUE(same_bytes(encode(test), encode(test, test_gpu()))) << test.name;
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
