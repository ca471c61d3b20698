#include "common/control/time/timeline.h"

#include <algorithm>
#include <string>
#include <utility>

#include "common/support/error.h"

namespace cudah264 {
namespace {

// Any two times in this range have a difference that fits in 64 bits. It holds the NTP clock, which counts
// from 1900.
constexpr int64_t kEarliestNs = -(int64_t{1} << 60);
constexpr int64_t kLatestNs = int64_t{3} << 61;
constexpr int64_t kLongestDurationNs = int64_t{1} << 56;

// Times that fall back by less are jitter, and the stream waits for them to catch up. More is a clock that
// was set back, and the stream goes on from where it was.
constexpr int64_t kMostJitterNs = kSecondNs;
// Where so many frames do not get past one time, they are no burst: the clock stands, is coarse, or goes
// round in a short loop.
constexpr int kMostRepeats = 8;
// Matroska cannot store frames out of order that lie twice as far apart.
constexpr int64_t kLongPauseNs = 16 * kSecondNs;
constexpr int64_t kLongestLeadInStepNs = 100 * kSecondNs;

bool is_near(int64_t one_ns, int64_t other_ns) {
  return one_ns >= other_ns - kMostJitterNs && one_ns <= other_ns + kMostJitterNs;
}

int64_t checked(int64_t time_ns) {
  if (time_ns < kEarliestNs || time_ns > kLatestNs) {
    throw Error(Error::Kind::Input,
                "a frame's time of " + std::to_string(time_ns) + " nanoseconds is out of range");
  }
  return time_ns;
}

}  // namespace

void Timeline::follow(const h264::Sequence& sequence, int lookahead) {
  const h264::Fraction frame_rate = sequence.format.frame_rate_or_usual();
  meter_.claim(kSecondNs * frame_rate.denominator / frame_rate.numerator);
  depth_ = std::min(sequence.max_num_reorder_frames, kMostReorderDepth);
  for (; waiting_count_ > depth_; --waiting_count_) std::shift_left(waiting_.begin(), waiting_.end(), 1);
  lead_in_ = {};
  if (!last_dts_ns_) lead_in_ = {.packets_left = depth_, .frames_left = std::min(depth_, lookahead) + 1};
}

void Timeline::drain() {
  if (lead_in_.first_pts_ns) lead_in_.frames_left = 0;
}

void Timeline::measure_lead_in(const FrameTime& time) {
  if (time.starts_over || time.follows_long_pause) drain();
  if (lead_in_.frames_left == 0) return;
  --lead_in_.frames_left;
  if (last_pts_ns_) {
    lead_in_.shortest_step_ns =
        std::min(lead_in_.shortest_step_ns.value_or(INT64_MAX), time.pts_ns - *last_pts_ns_);
    return;
  }
  lead_in_.first_pts_ns = time.pts_ns;
  // A frame rate such as 1000/1 is mostly a container's time base, and not a pace.
  lead_in_.guessed_step_ns = time.duration_ns > kMillisecondNs ? time.duration_ns : kSecondNs / 30;
}

int64_t Timeline::final_dts(int64_t dts_ns) {
  if (lead_in_.packets_left == 0 || !lead_in_.first_pts_ns) return dts_ns;
  const int64_t step_ns =
      std::min(lead_in_.shortest_step_ns.value_or(lead_in_.guessed_step_ns), kLongestLeadInStepNs);
  return std::min(dts_ns, *lead_in_.first_pts_ns - lead_in_.packets_left-- * step_ns);
}

int64_t Timeline::presentation_time(const StatedTime& stated) {
  const int64_t following_ns = last_pts_ns_ ? *last_pts_ns_ + last_duration_ns_ : 0;
  if (!stated.pts_ns) {
    if (anchor_) ++anchor_->frames_since;
    return following_ns;
  }

  int64_t pts_ns = *stated.pts_ns;
  const int64_t fall_ns = anchor_ ? anchor_->stated_ns - pts_ns : -1;
  if (anchor_ && fall_ns >= 0 && fall_ns <= kMostJitterNs) {
    if (++anchor_->frames_since >= kMostRepeats)
      pts_ns = anchor_->stated_ns + anchor_->frames_since * anchor_->step_ns;
  } else {
    if (fall_ns > 0) {
      earlier_offset_ns_ = std::exchange(offset_ns_, following_ns - pts_ns);
    } else if (-fall_ns > kMostJitterNs && is_near(following_ns - pts_ns, earlier_offset_ns_)) {
      offset_ns_ = earlier_offset_ns_;  // The clock is back where it was, so its fall was a stray time.
    }
    // Times that were made up say nothing of the pace.
    int64_t step_ns = meter_.pace().usual_ns;
    if (anchor_ && fall_ns > 0 && anchor_->frames_since >= kMostRepeats) step_ns = anchor_->step_ns;
    anchor_ = {.stated_ns = pts_ns, .step_ns = step_ns};
  }
  pts_ns = checked(pts_ns) > kLatestNs - offset_ns_ ? kLatestNs + 1 : pts_ns + offset_ns_;
  if (!last_pts_ns_ || pts_ns > *last_pts_ns_) return pts_ns;
  // A step that containers can tell apart, and so short that the stated times soon overtake it.
  return *last_pts_ns_ + std::clamp<int64_t>(meter_.pace().usual_ns / 4, kMostReorderDepth + 1, kSameTimeNs);
}

// The PTS of the frame that came in `depth_` places earlier is a DTS that rises, and that never lies after
// its own picture's PTS. Where there are not so many earlier frames, their times are made up.
int64_t Timeline::decoding_time(int64_t pts_ns) {
  waiting_.at(waiting_count_++) = pts_ns;
  if (const int missing = depth_ + 1 - waiting_count_; missing > 0) {
    const int64_t first_ns = waiting_[0];
    int64_t step_ns = meter_.pace().usual_ns;
    if (last_dts_ns_) step_ns = std::min(step_ns, (first_ns - *last_dts_ns_) / (missing + 1));
    std::shift_right(waiting_.begin(), waiting_.end(), missing);
    for (int i = 0; i < missing; ++i) waiting_.at(i) = first_ns - (missing - i) * step_ns;
  }
  const int64_t dts_ns = waiting_[0];
  std::shift_left(waiting_.begin(), waiting_.end(), 1);
  waiting_count_ = depth_;
  return dts_ns;
}

FrameTime Timeline::place(const StatedTime& stated) {
  FrameTime time;
  if (stated.pts_ns) checked(*stated.pts_ns);
  if (stated.discontinuity && stated.pts_ns) {
    anchor_.reset();
    offset_ns_ = earlier_offset_ns_ = 0;
    // A slight overlap is mended as jitter is.
    time.starts_over = last_pts_ns_ && *last_pts_ns_ - *stated.pts_ns > 2 * meter_.pace().usual_ns;
  }
  if (time.starts_over) {
    last_pts_ns_ = last_dts_ns_ = std::nullopt;
    waiting_count_ = 0;
  }

  time.pts_ns = checked(presentation_time(stated));
  time.follows_long_pause =
      last_pts_ns_ && time.pts_ns - *last_pts_ns_ > std::max(kLongPauseNs, 4 * meter_.pace().usual_ns);
  time.dts_ns = decoding_time(time.pts_ns);
  time.pace = meter_.tick(last_dts_ns_ ? time.dts_ns - *last_dts_ns_ : meter_.pace().usual_ns);
  time.duration_ns =
      stated.duration_ns > 0 ? std::min(stated.duration_ns, kLongestDurationNs) : time.pace.usual_ns;
  measure_lead_in(time);
  last_pts_ns_ = time.pts_ns;
  last_duration_ns_ = time.duration_ns;
  last_dts_ns_ = time.dts_ns;
  return time;
}

}  // namespace cudah264
