#include "common/control/rate/hrd_schedule.h"

#include <algorithm>

#include "common/h264/headers/access_unit.h"

namespace cudah264 {
namespace {

constexpr int64_t kLongestDelay = (1 << h264::kHrdDelayBits) - 1;
constexpr int64_t kLongestLagNs = kSecondNs;  // Filler does not make up for more of a pause.

}  // namespace

HrdSchedule::Wide HrdSchedule::capacity() const {
  const h264::Hrd& hrd = picture_.hrd;
  return std::clamp<int64_t>(h264::kHrdClock * hrd.cpb_size / hrd.bit_rate, 1, kLongestDelay) * per_clock();
}

// Across a change of rate or tick, the buffer is as many seconds ahead as it was.
void HrdSchedule::follow(const Picture& picture) {
  if (picture.tick != picture_.tick) {
    fullness_ = fullness_ / picture_.tick.time_scale * picture.tick.time_scale;
    lag_ = 0;
  }
  if (picture.hrd.bit_rate != picture_.hrd.bit_rate)
    fullness_ = fullness_ / picture_.hrd.bit_rate * picture.hrd.bit_rate;
  picture_ = picture;
}

h264::Timing HrdSchedule::advance(const Picture& picture) {
  if (picture_.hrd.bit_rate == 0) {
    picture_ = picture;
    fullness_ = capacity();
  } else {
    follow(picture);
    lag_ += time_of(picture.pace.interval_ns);
    Wide ticks = std::min<Wide>(nearest_ticks(lag_), kLongestDelay);
    if (picture.hrd.cbr) ticks = std::min(ticks, (capacity() - fullness_) / per_tick());
    ticks = std::max<Wide>(ticks, 1);
    lag_ -= ticks * tick_time();
    // Forgetting time moves the output of later pictures, which must not overtake those that still wait.
    if (!picture.reorders || picture.begins_period)
      lag_ = std::clamp(lag_, -time_of(kLongestLagNs) - tick_time(), time_of(kLongestLagNs) + tick_time());
    fullness_ = std::min(fullness_ + ticks * per_tick(), capacity());
    ticks_in_period_ += static_cast<int64_t>(ticks);
  }

  const auto delay = std::max<int64_t>(static_cast<int64_t>(fullness_ / per_clock()), 1);
  const Wide output = picture.reorders ? nearest_ticks(lag_ + time_of(picture.output_delay_ns)) : 0;
  const h264::Timing timing{
      .begins_period = picture.begins_period,
      .initial_cpb_removal_delay = delay,
      .initial_cpb_removal_delay_offset = static_cast<int64_t>(capacity() / per_clock()) - delay,
      .cpb_removal_delay = ticks_in_period_,
      .dpb_output_delay = static_cast<int64_t>(std::clamp<Wide>(output, 0, kLongestDelay))};
  if (picture.begins_period) {
    ticks_in_period_ = 0;
    if (!picture.hrd.cbr) fullness_ = delay * per_clock();  // C-5: its bits start no sooner than it says.
  }
  return timing;
}

// A receiver that joins at a later period starts from a delay that was rounded down.
int64_t HrdSchedule::room() const {
  return static_cast<int64_t>(std::max<Wide>(fullness_ - per_clock(), 0) / bit());
}

int64_t HrdSchedule::remove(int64_t bits) {
  fullness_ = std::max<Wide>(fullness_ - bits * bit(), 0);
  if (!picture_.hrd.cbr) return 0;
  const Wide ticks = std::max<Wide>(nearest_ticks(lag_ + time_of(picture_.pace.usual_ns)), 1);
  const Wide excess = fullness_ + ticks * per_tick() - capacity();
  const int64_t most = room() / 8;
  if (excess <= 0 || most < h264::kLeastFillerBytes) return 0;
  const auto bytes =
      static_cast<int64_t>(std::clamp<Wide>((excess - 1) / (8 * bit()) + 1, h264::kLeastFillerBytes, most));
  fullness_ -= 8 * bit() * bytes;
  return bytes;
}

}  // namespace cudah264
