#include "common/control/time/pace.h"

#include <algorithm>

namespace cudah264 {
namespace {

constexpr int64_t kLongestIntervalNs = 100 * kSecondNs;  // This keeps a rate times a time within 64 bits.
constexpr int64_t kWindowNs = kSecondNs;
constexpr int kLeastIntervals = 4;  // A slow stream's window is longer.
// An interval earns no more than this many of the longest recent one, the claimed one or an ordinary one.
constexpr int kPauseFactor = 3;
constexpr int64_t kOrdinaryIntervalNs = kSecondNs / 30;
// A claim may be wrong, so no more than this is spent, or waited for, on its word.
constexpr int64_t kMostTrustedNs = 50 * kMillisecondNs;

}  // namespace

void PaceMeter::claim(int64_t interval_ns) {
  pace_.claimed_ns = std::clamp<int64_t>(interval_ns, 1, kLongestIntervalNs);
  if (pace_.pictures == 0) pace_.usual_ns = pace_.claimed_ns;
}

const Pace& PaceMeter::tick(int64_t interval_ns) {
  const int64_t trusted_ns = std::min(pace_.claimed_ns, kMostTrustedNs);
  const int64_t newest = pace_.pictures++;
  if (newest == 0) {
    pace_.interval_ns = pace_.claimed_ns;
    pace_.age_ns = pace_.earning_ns = trusted_ns;
    return pace_;
  }

  pace_.interval_ns = std::clamp<int64_t>(interval_ns, 1, kLongestIntervalNs);
  pace_.earning_ns = std::min(pace_.interval_ns,
                              kPauseFactor * std::max({longest_ns_, pace_.claimed_ns, kOrdinaryIntervalNs}));
  pace_.age_ns += pace_.earning_ns;
  earnings_[newest % kKept] = pace_.earning_ns;

  int64_t sum_ns = 0;
  int64_t count = 0;
  longest_ns_ = 0;
  for (; count < std::min<int64_t>(newest, kKept) && (sum_ns < kWindowNs || count < kLeastIntervals);
       ++count) {
    const int64_t earning_ns = earnings_[(newest - count) % kKept];
    sum_ns += earning_ns;
    longest_ns_ = std::max(longest_ns_, earning_ns);
  }
  // A stream that starts with a burst says nothing of its pace until that is over.
  const bool in_first_burst = count < kKept && 2 * sum_ns < trusted_ns;
  pace_.usual_ns = in_first_burst ? trusted_ns : (sum_ns + count - 1) / count;
  return pace_;
}

}  // namespace cudah264
