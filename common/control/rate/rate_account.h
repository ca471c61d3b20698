// What a stream has spent, against the decoder's buffer and against its average rate.
#pragma once

#include <algorithm>
#include <cstdint>

#include "common/control/settings/rate_targets.h"
#include "common/control/time/pace.h"

namespace cudah264 {

constexpr int64_t bits_in(int64_t kbps, int64_t nanoseconds) { return kbps * nanoseconds / kMillisecondNs; }

// A picture's targets, with the defaults filled in and the level's limits applied.
struct RateLimits {
  RateLimits() = default;
  RateLimits(const RateTargets& targets, const RateCeiling& ceiling, const Pace& pace);

  [[nodiscard]] bool constant() const { return average_kbps > 0 && average_kbps == peak_kbps; }
  [[nodiscard]] bool any() const { return average_kbps > 0 || peak_kbps > 0; }
  [[nodiscard]] int64_t buffer_bits() const { return bits_in(peak_kbps, buffer_ns); }

  int average_kbps = 0;  // 0 where quality is the target.
  int peak_kbps = 0;     // 0 where nothing caps the stream.
  int64_t buffer_ns = 0;
  bool one_picture = false;  // The buffer is so small that no picture can leave bits for another.
  bool filled = false;       // Filler takes whatever the pictures leave of the rate.
  int64_t horizon_ns = 0;    // The time in which a departure from the average is made good.
  int64_t most_picture_bits = INT64_MAX;  // By the level's least compression ratio.
};

class RateAccount {
 public:
  // Lets the time pass until a picture is decoded.
  void advance(const RateLimits& limits, const Pace& pace);
  void spend(int64_t bits);

  // The most that the picture may take. Only with a peak rate.
  [[nodiscard]] int64_t room() const {
    return std::min(limits_.buffer_bits() - backlog_, limits_.most_picture_bits);
  }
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
