// With B-frames, a stream's first pictures are decoded before the first one is shown. The Timeline has to
// make their DTS up before it has seen any interval. Where the frames then come more slowly, those times lie
// too close together, and an MP4, whose length is the span of its DTS, hides its last frames. This spreads
// them out as the packets leave. An earlier DTS only gives the decoder's buffer more time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "common/control/time/timeline.h"

namespace cudah264 {

class LeadIn {
 public:
  LeadIn() = default;
  // `lookahead` frames are sure to follow the first before it leaves. No more count, so timing cannot matter.
  LeadIn(int reorder_depth, int lookahead)
      : packets_left_(reorder_depth), frames_left_(std::min(reorder_depth, lookahead) + 1) {}

  void add_frame(const FrameTime& time) {
    if (frames_left_ == 0 || time.starts_over) return close();
    --frames_left_;
    if (!first_) {
      first_ = time;
    } else {  // The shortest, since another may be a pause.
      shortest_ns_ = std::min(shortest_ns_.value_or(INT64_MAX), time.pts_ns - last_pts_ns_);
    }
    last_pts_ns_ = time.pts_ns;
  }

  // For a frame that was refused.
  void forget_frames_since(LeadIn earlier) {
    earlier.packets_left_ = packets_left_;
    *this = earlier;
  }

  // The first frame may leave without waiting for more.
  void close() {
    if (first_) frames_left_ = 0;
  }

  // Takes each packet's DTS in turn.
  int64_t spread(int64_t dts_ns) {
    if (packets_left_ == 0 || !first_) return dts_ns;
    // A frame rate such as 1000/1 is mostly a container's time base, and not a pace.
    const int64_t guess_ns = first_->duration_ns > kMillisecondNs ? first_->duration_ns : kSecondNs / 30;
    const int64_t step_ns = std::min(shortest_ns_.value_or(guess_ns), kLongestStepNs);
    return std::min(dts_ns, first_->pts_ns - packets_left_-- * step_ns);
  }

 private:
  static constexpr int64_t kLongestStepNs = 100 * kSecondNs;

  int packets_left_ = 0;
  int frames_left_ = 0;
  std::optional<FrameTime> first_;
  int64_t last_pts_ns_ = 0;
  std::optional<int64_t> shortest_ns_;
};

}  // namespace cudah264
