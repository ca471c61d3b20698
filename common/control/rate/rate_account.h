// What a stream has spent, against the decoder's buffer and against its average rate.
#pragma once

#include <cstdint>

#include "common/control/settings/options.h"

namespace cudah264 {

inline constexpr int64_t kMillisecondNs = 1'000'000;

constexpr int64_t bits_in(int64_t kbps, int64_t nanoseconds) { return kbps * nanoseconds / kMillisecondNs; }

// The stream's pace, by its timestamps.
class RateClock {
 public:
  void tick(int64_t interval_ns);

  [[nodiscard]] int64_t interval_ns() const { return interval_ns_; }
  // The last interval, less any part of it that was a gap.
  [[nodiscard]] int64_t earning_ns() const { return earning_ns_; }
  [[nodiscard]] int64_t usual_ns() const { return usual_ns_; }
  [[nodiscard]] int64_t age_ns() const { return age_ns_; }
  [[nodiscard]] int64_t ticks() const { return ticks_; }

 private:
  int64_t interval_ns_ = 0;
  int64_t earning_ns_ = 0;
  int64_t usual_ns_ = 0;
  int64_t age_ns_ = 0;
  int64_t ticks_ = 0;
};

// A picture's targets, with the defaults filled in.
struct RateLimits {
  RateLimits() = default;
  RateLimits(const RateTargets& targets, const RateClock& clock);

  [[nodiscard]] bool constant() const { return average_kbps > 0 && average_kbps == peak_kbps; }
  [[nodiscard]] bool any() const { return average_kbps > 0 || peak_kbps > 0; }
  [[nodiscard]] int64_t buffer_bits() const { return bits_in(peak_kbps, buffer_ns); }

  int average_kbps = 0;  // 0 where quality is the target.
  int peak_kbps = 0;     // 0 where nothing caps the stream.
  int64_t buffer_ns = 0;
  bool one_picture = false;  // The buffer is so small that no picture can leave bits for another.
  int64_t horizon_ns = 0;    // The time in which a departure from the average is made good.
};

class RateAccount {
 public:
  // Lets the time pass until a picture is decoded.
  void advance(const RateLimits& limits, const RateClock& clock);
  void spend(int64_t bits);

  // The most that the picture may take. Only with a peak rate.
  [[nodiscard]] int64_t room() const { return limits_.buffer_bits() - backlog_; }
  // Bits that the channel has yet to carry: what the decoder's buffer lacks of being full.
  [[nodiscard]] int64_t backlog() const { return backlog_; }
  // What the average rate has earned, less what was spent.
  [[nodiscard]] int64_t balance() const { return balance_; }
  // How much of a one-picture buffer the pictures of the last few seconds took.
  [[nodiscard]] int used_percent() const { return used_ / kUsedUnit; }
  // At a constant rate, the backlog at which the stream is on its average. It grows by what the channel has
  // idled.
  [[nodiscard]] int64_t due_backlog() const { return limits_.one_picture ? 0 : due_backlog_; }

 private:
  static constexpr int kUsedUnit = 1024;

  RateLimits limits_;
  int64_t backlog_ = 0;
  int64_t balance_ = 0;
  int64_t due_backlog_ = 0;
  int used_ = 80 * kUsedUnit;
};

}  // namespace cudah264
