#include "common/control/rate/rate_account.h"

#include <algorithm>

namespace cudah264 {
namespace {

// With the cap on rates in rate_targets.cpp, this keeps a rate times a time within 64 bits.
constexpr int64_t kLongestNs = 100'000 * kMillisecondNs;

constexpr int kUsePictures = 128;   // How many pictures the use of a one-picture buffer is averaged over.
constexpr int kLapsingShare = 400;  // Of the rate.
constexpr int kBacklogsPerBuffer = 8;
constexpr int64_t kLongestBacklogNs = 100 * kMillisecondNs;  // A stream exceeds its rate by this much, once.

// A long horizon holds quality steady, and a short one the rate. A variable rate's grows with the stream, so
// that whatever is still owed at the end is a small share of the whole.
constexpr int64_t kShortestHorizonNs = 1000 * kMillisecondNs;
constexpr int64_t kLongestHorizonNs = 20'000 * kMillisecondNs;
constexpr int64_t kFilledHorizonNs = 300 * kMillisecondNs;  // Who asks for filler wants the rate above all.
constexpr int kAgesPerHorizon = 10;
constexpr int kLeastPicturesPerHorizon = 4;

}  // namespace

RateLimits::RateLimits(const RateTargets& targets, const RateCeiling& ceiling, const Pace& pace)
    : average_kbps(average_bitrate_kbps(targets)),
      peak_kbps(peak_bitrate_kbps(targets)),
      buffer_ns(std::min(targets.buffer_ms * kMillisecondNs, kLongestNs)),
      filled(targets.nal_hrd == NalHrd::Cbr) {
  // A buffer that would starve every picture grows, where the frame rate and the times agree that it would.
  const int64_t frame_ns = std::min(pace.claimed_ns, pace.usual_ns);
  if (pace.pictures > 1 && buffer_ns < frame_ns / 2) buffer_ns = frame_ns;
  if (ceiling.kbps > 0) {
    if (peak_kbps == 0) buffer_ns = kLongestNs;
    peak_kbps = std::min(first_given(peak_kbps, ceiling.kbps), ceiling.kbps);
    buffer_ns = std::min(buffer_ns, ceiling.buffer_kbit * kSecondNs / peak_kbps);
  }
  if (peak_kbps > 0) average_kbps = std::min(average_kbps, peak_kbps);
  one_picture = peak_kbps > 0 && 2 * buffer_ns < 3 * pace.usual_ns;
  horizon_ns = constant() ? std::min(kShortestHorizonNs, 2 * buffer_ns)
                          : std::clamp(pace.age_ns / kAgesPerHorizon, kShortestHorizonNs, kLongestHorizonNs);
  if (filled) horizon_ns = std::min(horizon_ns, kFilledHorizonNs);
  horizon_ns = std::max(horizon_ns, kLeastPicturesPerHorizon * pace.usual_ns);
}

void RateAccount::advance(const RateLimits& limits, const Pace& pace) {
  // The interval passes at the lower of the old and the new rate, which is safe whenever the change fell.
  const int drain_kbps = std::min(limits.peak_kbps, limits_.peak_kbps);
  backlog_ = drain_kbps > 0 ? std::max<int64_t>(backlog_ - bits_in(drain_kbps, pace.interval_ns), 0) : 0;
  if (limits.peak_kbps < limits_.peak_kbps) backlog_ = backlog_ / limits_.peak_kbps * limits.peak_kbps;
  backlog_ = std::min(backlog_, limits.buffer_bits());

  // A constant rate keeps a backlog, so that an easy picture leaves the channel something to carry.
  const int64_t usual_backlog =
      limits.one_picture
          ? 0
          : bits_in(limits.peak_kbps, std::min(limits.buffer_ns / kBacklogsPerBuffer, kLongestBacklogNs));
  if (limits.average_kbps != limits_.average_kbps)
    balance_ = limits.constant() ? usual_backlog - backlog_ : 0;
  // With filler the channel never idles, and the backlog is all by which the stream exceeds its rate.
  if (limits.filled && limits.constant()) balance_ = usual_backlog / 2 - backlog_;
  // What a quiet stretch leaves unused is kept only as far as it can be spent without a burst.
  const int64_t horizon_bits = bits_in(limits.average_kbps, limits.horizon_ns);
  const int64_t most_saved = limits.constant() ? limits.buffer_bits() * 3 / 5 : horizon_bits;
  const int64_t most_owed = std::max(horizon_bits, limits.constant() ? limits.buffer_bits() : 0);
  balance_ = std::clamp(balance_, -most_owed, most_saved);
  limits_ = limits;
  const int64_t earned = bits_in(limits.average_kbps, pace.earning_ns);
  due_backlog_ = balance_ + backlog_;
  if (limits.constant() && due_backlog_ > 2 * usual_backlog) {
    // Making it good keeps the backlog high, which leaves key frames less room. So it lapses.
    balance_ -= earned / kLapsingShare;
  }
  balance_ += earned;
}

void RateAccount::spend(int64_t bits) {
  backlog_ = std::min(backlog_ + bits, limits_.buffer_bits());
  balance_ -= bits;
  if (!limits_.one_picture) return;
  const int64_t used = backlog_ * 100 * kUsedUnit / std::max<int64_t>(limits_.buffer_bits(), 1);
  used_ += (static_cast<int>(used) - used_) / kUsePictures;
}

}  // namespace cudah264
