// What a stream says of the hypothetical reference decoder (Annex C).
#pragma once

#include <cstdint>

#include "common/h264/bit_writer.h"
#include "common/h264/headers/syntax.h"

namespace cudah264::h264 {

inline constexpr int kHrdDelayBits = 24;     // The length of every delay.
inline constexpr int64_t kHrdClock = 90000;  // Initial delays count in these parts of a second.

// A tick lasts num_units / time_scale seconds.
struct Tick {
  int64_t num_units = 1;
  int64_t time_scale = kHrdClock;
  bool operator==(const Tick&) const = default;
};

// A field, or where the frame rate is not known, a time that is finer than any frames'.
Tick tick_of(const VideoFormat& format);

// The nearest values that the syntax can carry, and that are no greater.
Hrd make_hrd(int64_t bit_rate, int64_t cpb_size, bool cbr);

void write_hrd_parameters(const Hrd& hrd, BitWriter& out);

// One picture's timing SEI, and its buffering period SEI where it begins a period.
struct Timing {
  bool begins_period = false;
  int64_t initial_cpb_removal_delay = 0;
  int64_t initial_cpb_removal_delay_offset = 0;
  int64_t cpb_removal_delay = 0;  // These two are in ticks.
  int64_t dpb_output_delay = 0;
};

}  // namespace cudah264::h264
