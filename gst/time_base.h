// The library works in running time, and buffers carry positions in a segment.
#pragma once

#include <gst/gst.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace cudah264::gst {

// One moment of a segment, by which all others can be translated. The output segment would not do for that:
// the base class changes it only once the segment's first frame has been finished.
struct TimeBase {
  int64_t running_time = 0;
  GstClockTime pts = 0;  // As it goes out, with any shift that makes room for reordering.
  GstClockTime stream_time = GST_CLOCK_TIME_NONE;
  double rate = 1;

  [[nodiscard]] GstClockTime pts_at(int64_t time) const { return moved(pts, time); }
  [[nodiscard]] GstClockTime stream_time_at(int64_t time) const {
    return GST_CLOCK_TIME_IS_VALID(stream_time) ? moved(stream_time, time) : GST_CLOCK_TIME_NONE;
  }
  [[nodiscard]] GstClockTime buffer_duration(int64_t running) const {
    return scaled(running, std::abs(rate));
  }
  [[nodiscard]] int64_t running_duration(GstClockTime duration) const {
    return scaled(static_cast<int64_t>(std::min<GstClockTime>(duration, INT64_MAX)), 1 / std::abs(rate));
  }

 private:
  static int64_t scaled(int64_t span, double factor) {
    constexpr double kLongest = 0x1p62;
    return factor == 1 ? span
                       : std::llround(std::clamp(static_cast<double>(span) * factor, -kLongest, kLongest));
  }

  [[nodiscard]] GstClockTime moved(GstClockTime position, int64_t time) const {
    const int64_t distance = scaled(time - running_time, rate);
    return distance >= 0 ? position + distance : position - std::min<GstClockTime>(position, -distance);
  }
};

}  // namespace cudah264::gst
