// The coded picture buffer of Annex C, exactly as a receiver works it out from the stream. It gives each
// picture its times, the most bits that it may take, and its filler.
//
// Removal times follow the pictures' own, to the nearest tick. At a constant rate a picture is filled up
// before the next one's time is known. If that comes late, it is removed when the buffer is full, and its own
// filler makes up the time.
#pragma once

#include <cstdint>

#include "common/control/time/pace.h"
#include "common/h264/headers/hrd.h"

namespace cudah264 {

// A plain value, so a caller can try a picture on a copy.
class HrdSchedule {
 public:
  struct Picture {
    h264::Hrd hrd;
    h264::Tick tick;
    Pace pace;
    bool begins_period = false;
    bool reorders = false;        // The sequence does.
    int64_t output_delay_ns = 0;  // From its DTS to its PTS.
  };

  // Lets the time pass until the next picture is removed.
  h264::Timing advance(const Picture& picture);
  // The most bits that it may take.
  [[nodiscard]] int64_t room() const;
  // Takes its size, and returns the bytes of filler that have to follow it.
  int64_t remove(int64_t bits);

 private:
  using Wide = __int128_t;

  // Fullness counts in parts of a bit so small that a tick and a period of the 90 kHz clock bring whole ones.
  [[nodiscard]] Wide bit() const { return Wide{h264::kHrdClock} * picture_.tick.time_scale; }
  [[nodiscard]] Wide per_clock() const { return Wide{picture_.hrd.bit_rate} * picture_.tick.time_scale; }
  [[nodiscard]] Wide per_tick() const {
    return Wide{picture_.hrd.bit_rate} * picture_.tick.num_units * h264::kHrdClock;
  }
  [[nodiscard]] Wide capacity() const;
  // Times count in nanoseconds times time_scale.
  [[nodiscard]] Wide time_of(int64_t nanoseconds) const {
    return Wide{nanoseconds} * picture_.tick.time_scale;
  }
  [[nodiscard]] Wide tick_time() const { return Wide{picture_.tick.num_units} * kSecondNs; }
  [[nodiscard]] Wide nearest_ticks(Wide time) const { return (time + tick_time() / 2) / tick_time(); }

  void follow(const Picture& picture);

  Picture picture_;    // The latest. Before the first, its rate is 0.
  Wide fullness_ = 0;  // What can have arrived of that picture and later ones, at its removal.
  Wide lag_ = 0;       // By how much its removal lies before its own time.
  int64_t ticks_in_period_ = 0;
};

}  // namespace cudah264
