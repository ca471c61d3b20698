// Rate control against a simulated encoder, whose sizes follow a law that the predictor does not share.
#include "common/control/rate/rate_control.h"

#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <random>

#include "tests/rate_checker.h"

namespace cudah264 {
namespace {

using h264::SliceType;

constexpr int64_t kIntervalNs = 40'000'000;
constexpr int kPerSecond = 25;
constexpr int kKbps = 3000;
const h264::Sequence kSequence{.format = {.width = 1280, .height = 720}, .level_idc = 62};
constexpr RateTargets kCbr{.mode = RateMode::ConstantBitrate, .bitrate_kbps = kKbps};
constexpr RateTargets kVbr{
    .mode = RateMode::VariableBitrate, .bitrate_kbps = kKbps, .max_bitrate_kbps = 2 * kKbps};

struct Picture {
  RatePicture rate;
  double bits_per_cost;
  int64_t interval_ns = kIntervalNs;  // The first picture's is what the frame rate claims.
};
using Script = std::vector<Picture>;

// Scenes of 70 pictures, some easy and some hard, with a key frame every two seconds.
Script make_script(const RateTargets& targets, int seconds, uint32_t seed = 1, bool b_frames = false) {
  std::mt19937 random(seed);
  const auto around = [&](double value, double factor) {
    return value * std::pow(factor, random() % 2001 / 1000.0 - 1);
  };
  Script script;
  double intra_cost = 0;
  double inter_share = 0;
  double bits_per_cost = 0;
  for (int i = 0; i < seconds * kPerSecond; ++i) {
    const bool cut = i % 70 == 0;
    if (cut) {
      intra_cost = around(2e6, 2);
      inter_share = around(0.25, 2);
      bits_per_cost = around(0.12, 1.5);
    }
    RatePicture rate{.cut = cut, .intra_cost = std::llround(intra_cost), .targets = targets};
    const bool intra = cut || i % (2 * kPerSecond) == 0;
    rate.layer = b_frames && !intra ? std::min(i % 4, 2) : 0;
    rate.type = intra ? SliceType::I : rate.layer > 0 ? SliceType::B : SliceType::P;
    rate.cost = intra ? rate.intra_cost : std::llround(around(intra_cost * inter_share, 1.1));
    rate.qp_offset = kQpOne * (intra ? -3 : rate.layer);
    script.push_back({rate, around(bits_per_cost, 1.08) * (intra ? 1.7 : 1.0 / (1 + 2 * rate.layer))});
  }
  return script;
}

// A P picture also pays for each step of QP by which it improves on its reference.
int64_t size_of(const Picture& picture, int qp, int reference_qp) {
  const RatePicture& rate = picture.rate;
  const double steps = rate.type == SliceType::P ? 1.0 * std::max(reference_qp - qp, 0) / kQpOne : 0;
  const double nominal = picture.bits_per_cost * (rate.cost + 0.12 * steps * rate.intra_cost);
  const double coded = qp >= kDropEverythingQp ? 0 : nominal * std::exp2((28 - 1.0 * qp / kQpOne) / 5.7);
  return 200 + rate.fixed_bits + std::llround(coded);
}

struct Result {
  std::vector<TimedPacket> packets;
  std::vector<int> qps;
  int refusals = 0;
  int longest_distance = 0;

  [[nodiscard]] std::span<const TimedPacket> from_second(double second) const {
    return std::span(packets).subspan(static_cast<size_t>(second * kPerSecond));
  }
};

struct Timing {
  uint32_t seed = 0;  // With 0 each size comes in as late as it may; otherwise at random.
  size_t lookahead = 0;
};

Result simulate(const Script& script, Timing timing = {}) {
  std::vector<RatePicture> rates;
  PaceMeter meter;
  meter.claim(script[0].interval_ns);
  for (const Picture& picture : script)
    rates.emplace_back(picture.rate).pace = meter.tick(picture.interval_ns);
  std::mt19937 random(timing.seed);
  RateControl control(kSequence, {}, {});
  Result result;
  std::deque<int> running;
  int64_t time_ns = 0;
  int reference_qp = 0;
  while (result.packets.size() < script.size()) {
    const size_t next = result.packets.size() + running.size();
    const bool early = timing.seed != 0 && !running.empty() && random() % 2 == 0;
    if (next < script.size() && !early && std::ssize(running) < control.feedback_distance(rates[next])) {
      const auto rest = std::span(rates).subspan(next + 1);
      running.push_back(control.plan(rates[next], rest.first(std::min(timing.lookahead, rest.size()))));
      result.longest_distance = std::max<int>(result.longest_distance, std::ssize(running));
      continue;
    }
    const RatePicture& rate = rates[result.packets.size()];
    const int qp = running.front();
    const int64_t bits = size_of(script[result.packets.size()], qp, reference_qp);
    running.pop_front();
    if (control.settle(bits)) {
      result.packets.push_back({time_ns += script[result.packets.size()].interval_ns, bits});
      result.qps.push_back(qp);
      if (rate.type != SliceType::B) reference_qp = qp;
    } else {
      running.clear();
      ++result.refusals;
    }
  }
  return result;
}

TEST(RateControl, ConstantQpAndQualityAddTheirOffsetsAndNeverWait) {
  for (const RateMode mode : {RateMode::ConstantQp, RateMode::ConstantQuality}) {
    Script script = make_script({.mode = mode, .quantizer = 30}, 4);
    for (Picture& picture : script) picture.rate.quality_offset = 100;
    const Result result = simulate(script);
    const int base = 30 * kQpOne + (mode == RateMode::ConstantQuality ? 100 : 0);
    EXPECT_EQ(result.qps[0], base - 3 * kQpOne);
    EXPECT_EQ(result.qps[1], base);
    EXPECT_EQ(result.longest_distance, std::ssize(script));
  }
}

TEST(RateControl, ThePeakRateFollowsTheMode) {
  EXPECT_EQ(peak_bitrate_kbps({.mode = RateMode::ConstantQp, .bitrate_kbps = 500}), 0);
  EXPECT_EQ(peak_bitrate_kbps({.mode = RateMode::ConstantQuality}), 0);
  EXPECT_EQ(peak_bitrate_kbps({.mode = RateMode::ConstantQuality, .bitrate_kbps = 500}), 500);
  EXPECT_EQ(peak_bitrate_kbps({.mode = RateMode::ConstantQuality, .max_bitrate_kbps = 700}), 700);
  EXPECT_EQ(peak_bitrate_kbps({.mode = RateMode::ConstantBitrate}), 2048);
  EXPECT_EQ(peak_bitrate_kbps({.mode = RateMode::ConstantBitrate, .bitrate_kbps = 5, .max_bitrate_kbps = 7}),
            5);
  EXPECT_EQ(peak_bitrate_kbps({.mode = RateMode::ConstantBitrate, .bitrate_kbps = 500, .buffer_ms = 0}), 0);
  EXPECT_EQ(peak_bitrate_kbps({.mode = RateMode::VariableBitrate, .bitrate_kbps = 500}), 500);
  EXPECT_EQ(peak_bitrate_kbps(kVbr), 2 * kKbps);
}

TEST(RateControl, BitrateModesLandWithinThreePercentWithFewRefusals) {
  RateTargets uncapped = kCbr;
  uncapped.buffer_ms = 0;
  for (const RateTargets& targets : {kCbr, kVbr, uncapped}) {
    for (uint32_t seed = 1; seed <= 12; ++seed) {
      const bool b_frames = seed % 2 == 0;
      const Result result =
          simulate(make_script(targets, 10, seed, b_frames), {.lookahead = b_frames ? 20U : 0});
      SCOPED_TRACE(testing::Message() << "peak " << peak_bitrate_kbps(targets) << ", seed " << seed);
      EXPECT_NEAR(percent_of_rate(result.packets, kKbps), 100, 3);
      EXPECT_GE(result.longest_distance, 6);
      EXPECT_LE(result.refusals, 5);
      if (targets.buffer_ms == 0) continue;
      EXPECT_EQ(count_underflows(result.packets, peak_bitrate_kbps(targets), 600), 0);
    }
  }
}

TEST(RateControl, ALongBufferDoesNotRaiseAConstantRate) {
  RateTargets targets = kCbr;
  targets.buffer_ms = 10'000;
  EXPECT_NEAR(percent_of_rate(simulate(make_script(targets, 10)).packets, kKbps), 100, 3);
}

TEST(RateControl, AConstantRateIsUsedThroughFadesToBlack) {
  for (uint32_t seed = 1; seed <= 6; ++seed) {
    Script script = make_script(kCbr, 10, seed);
    // Each scene's sizes halve twice a second, which its costs do not show, until four pictures are black.
    for (size_t i = 0; i < script.size(); ++i)
      script[i].bits_per_cost *= i % 70 < 66 ? std::exp2(std::min(30.0 - i % 70, 0.0) / 12) : 0;
    const Result result = simulate(script);
    EXPECT_NEAR(percent_of_rate(result.packets, kKbps), 100, 3) << seed;
    EXPECT_EQ(count_underflows(result.packets, kKbps, 600), 0) << seed;
  }
}

TEST(RateControl, ALongVariableRateHoldsItsQualitySteadierThanAConstantOne) {
  const auto spread = [](const RateTargets& targets) {
    const Result result = simulate(make_script(targets, 200));
    EXPECT_NEAR(percent_of_rate(result.packets, kKbps), 100, 3);
    double sum = 0;
    for (size_t i = 70; i < result.qps.size(); ++i) sum += std::abs(result.qps[i] - result.qps[i - 70]);
    return sum;
  };
  EXPECT_LT(spread(kVbr), 0.7 * spread(kCbr));
}

TEST(RateControl, ABufferOfOnePictureIsMostlyUsedAndNeverUnderflows) {
  RateTargets targets = kCbr;
  targets.buffer_ms = 40;
  const Result result = simulate(make_script(targets, 10));
  EXPECT_EQ(result.longest_distance, 1);
  EXPECT_EQ(count_underflows(result.packets, kKbps, 40), 0);
  EXPECT_GE(percent_of_rate(result.packets, kKbps), 78);
  EXPECT_LE(result.refusals, 25);
}

TEST(RateControl, EverySizeOfBufferHoldsAgainstPicturesFarLargerThanTheirCost) {
  for (const int buffer_ms : {25, 40, 70, 150, 600, 5000}) {
    RateTargets targets = kCbr;
    targets.buffer_ms = buffer_ms;
    Script script = make_script(targets, 10);
    for (size_t i = 30; i < script.size(); i += 37) script[i].bits_per_cost *= 20.0 * i;
    const Result result = simulate(script);
    EXPECT_GT(result.refusals, 0);
    EXPECT_EQ(count_underflows(result.packets, kKbps, buffer_ms), 0) << buffer_ms << " ms";
  }
}

TEST(RateControl, ANewBitrateTakesHoldWithinHalfASecond) {
  for (const RateTargets& targets : {kCbr, kVbr}) {
    for (const int kbps : {kKbps / 2, kKbps * 2}) {
      Script script = make_script(targets, 7);
      for (size_t i = 3 * kPerSecond; i < script.size(); ++i) {
        script[i].rate.targets.bitrate_kbps = kbps;
        script[i].rate.targets.max_bitrate_kbps = 2 * kbps;
      }
      const Result result = simulate(script);
      const auto after = result.from_second(3.5);
      EXPECT_EQ(count_underflows(after, peak_bitrate_kbps(script.back().rate.targets), 600), 0);
      EXPECT_NEAR(percent_of_rate(after.first(2 * kPerSecond), kbps), 100, 15) << kbps;
    }
  }
}

TEST(RateControl, ACapOnQualityActsOnlyWhereTheRateWouldExceedIt) {
  const Result free = simulate(make_script({.quantizer = 26}, 10));
  EXPECT_EQ(simulate(make_script({.quantizer = 26, .max_bitrate_kbps = 20 * kKbps}, 10)).qps, free.qps);
  const int cap = kKbps / 4;
  ASSERT_GT(count_underflows(free.packets, cap, 600), 100);
  const Result capped = simulate(make_script({.quantizer = 26, .max_bitrate_kbps = cap}, 10));
  EXPECT_EQ(count_underflows(capped.packets, cap, 600), 0);
  EXPECT_GT(percent_of_rate(capped.packets, cap), 90);
}

TEST(RateControl, SharpeningANewWindowIsPricedByThatWindowUntilItIsAsSharpAsTheRest) {
  constexpr int kRestQp = 20 * kQpOne;
  constexpr int kWindowQp = 40 * kQpOne;
  RatePredictor predictor;
  predictor.resize(1000);
  const RatePicture opening{.type = h264::SliceType::P, .cost = 100'000, .intra_cost = 400'000};
  const RatePicture still{.type = h264::SliceType::P, .cost = 8000, .intra_cost = 400'000};
  RatePicture patched = still;
  patched.patch = patch_after(opening, kWindowQp, kRestQp, true);
  const int mean_qp = refined_qp_after(opening, kWindowQp, kRestQp);
  const auto refining = [&](const RatePicture& picture, int qp, int from_qp) {
    return static_cast<double>(predictor.bits(picture, qp, from_qp) - predictor.bits(still, qp, qp));
  };
  for (const int qp : {34 * kQpOne, 22 * kQpOne})
    EXPECT_NEAR(refining(patched, qp, mean_qp) / refining(still, qp, kWindowQp), 0.25, 0.01) << qp;
  EXPECT_EQ(patch_after(patched, 30 * kQpOne, mean_qp, false).qp, 30 * kQpOne);
  EXPECT_EQ(patch_after(patched, kRestQp, mean_qp, false).intra_cost, 0);
}

TEST(RateControl, ARepairStaysUnderAThirdOfTheLastKeyFrame) {
  constexpr int kRepair = 30;
  for (const RateTargets& targets : {kCbr, kVbr}) {
    Script script = make_script(targets, 2);
    script[kRepair].rate.cost *= 3;
    const auto is_small = [&] {
      const Result result = simulate(script);
      return 3 * result.packets[kRepair].bits < result.packets[0].bits;
    };
    EXPECT_FALSE(is_small());
    script[kRepair].rate.repair = true;
    EXPECT_TRUE(is_small());
  }
}

TEST(RateControl, AGapEarnsNoBurst) {
  for (const RateTargets& targets : {kCbr, kVbr}) {
    Script script = make_script(targets, 6);
    script[80].interval_ns = 3000 * kIntervalNs;
    const Result result = simulate(script);
    EXPECT_LT(percent_of_rate(std::span(result.packets).subspan(80, 2 * kPerSecond), kKbps), 115);
  }
}

TEST(RateControl, FollowsTimestampsThatAreUnevenOrUnlikeTheFirst) {
  Script script = make_script(kCbr, 40);
  std::mt19937 random(1);
  for (Picture& picture : script) picture.interval_ns = 5'000'000 + random() % 30'000'000;
  script[0].interval_ns = 100'000'000;
  const Result result = simulate(script);
  EXPECT_NEAR(percent_of_rate(result.packets, kKbps), 100, 3);
  EXPECT_EQ(count_underflows(result.packets, kKbps, 600), 0);
}

TEST(RateControl, QpLimitsCountForMoreThanTheRate) {
  for (const int kbps : {10, 1'000'000}) {
    const Result result = simulate(make_script(
        {.mode = RateMode::ConstantBitrate, .bitrate_kbps = kbps, .qp_min = 20, .qp_max = 30}, 3));
    EXPECT_GE(std::ranges::min(result.qps), 20 * kQpOne);
    EXPECT_LE(std::ranges::max(result.qps), 30 * kQpOne);
    EXPECT_EQ(result.qps.back(), (kbps == 10 ? 30 : 20) * kQpOne);
  }
}

TEST(RateControl, APictureThatCannotFitIsAcceptedAtItsSmallest) {
  Script script = make_script(kCbr, 1);
  script[10].rate.fixed_bits = 100'000'000;
  const Result result = simulate(script);
  EXPECT_EQ(result.qps[10], kDropEverythingQp);
  EXPECT_LE(result.refusals, 10);
}

TEST(RateControl, ExtremeTargetsAndTimesGiveQpsInRange) {
  for (const int kbps : {1, INT32_MAX}) {
    for (const int buffer_ms : {0, 1, INT32_MAX}) {
      for (const int64_t interval_ns : {int64_t{1}, kIntervalNs, INT64_MAX / 100}) {
        Script script =
            make_script({.mode = RateMode::ConstantBitrate, .bitrate_kbps = kbps, .buffer_ms = buffer_ms}, 1);
        for (Picture& picture : script) picture.interval_ns = interval_ns;
        const Result result = simulate(script, {.lookahead = 3});
        EXPECT_GE(std::ranges::min(result.qps), 0);
        EXPECT_LE(std::ranges::max(result.qps), kDropEverythingQp);
      }
    }
  }
}

TEST(RateControl, PlansDoNotDependOnWhenSizesComeIn) {
  for (const RateTargets& targets : {kCbr, kVbr, RateTargets{.max_bitrate_kbps = kKbps}}) {
    Script script = make_script(targets, 12, 5, true);
    for (size_t i = 20; i < script.size(); i += 31) script[i].bits_per_cost *= 200;
    // The distance changes with the buffer, and the cap comes and goes.
    const int buffers_ms[] = {600, 0, 40, 2000, 200};
    for (size_t i = 0; i < script.size(); ++i) script[i].rate.targets.buffer_ms = buffers_ms[i / 45 % 5];
    const Result late = simulate(script, {.lookahead = 8});
    EXPECT_GT(late.refusals, 0);
    for (uint32_t seed = 1; seed <= 5; ++seed) EXPECT_EQ(simulate(script, {seed, 8}).qps, late.qps);
  }
}

}  // namespace
}  // namespace cudah264
