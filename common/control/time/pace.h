// How fast a stream's pictures come, measured from their decoding times.
#pragma once

#include <array>
#include <cstdint>

namespace cudah264 {

inline constexpr int64_t kMillisecondNs = 1'000'000;
inline constexpr int64_t kSecondNs = 1000 * kMillisecondNs;

// The pace at one picture.
struct Pace {
  int64_t interval_ns = 0;  // Since the picture before it was decoded. Above 0.
  int64_t earning_ns = 0;   // The same, less any part of it that was a pause, which earns no bits.
  int64_t usual_ns = 0;     // The mean interval of late.
  int64_t claimed_ns = 0;   // The interval that the stream's frame rate claims.
  int64_t age_ns = 0;       // The sum of all earning times so far.
  int64_t pictures = 0;     // How many there have been, this one included.
};

// Takes the mean over the last second, so frames that come in bursts have the pace of their average. An
// interval is a pause only where it is far longer than any in that second.
class PaceMeter {
 public:
  // The frame rate's interval stands in until enough time has passed to measure one.
  void claim(int64_t interval_ns);

  // The first picture has no interval, and its argument is ignored.
  const Pace& tick(int64_t interval_ns);

  [[nodiscard]] const Pace& pace() const { return pace_; }

 private:
  static constexpr int kKept = 128;

  Pace pace_;
  std::array<int64_t, kKept> earnings_{};  // A ring, by the picture's number.
  int64_t longest_ns_ = 0;                 // Of the intervals in the mean.
};

}  // namespace cudah264
