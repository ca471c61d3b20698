// A stream's one model of time. It turns whatever timestamps come in into times that rise, and from those
// derives the decoding times. Packets, rate control and key intervals all go by what it says.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "common/control/time/pace.h"
#include "common/h264/headers/syntax.h"

namespace cudah264 {

// Containers round times to milliseconds, so two that are this close may mean the same frame.
inline constexpr int64_t kSameTimeNs = kMillisecondNs;

// A frame's time as its sender gives it.
struct StatedTime {
  std::optional<int64_t> pts_ns;
  int64_t duration_ns = 0;     // 0 where it is not known.
  bool discontinuity = false;  // The clock may have been set back on purpose.
};

struct FrameTime {
  int64_t pts_ns = 0;
  int64_t duration_ns = 0;
  // These two of the n-th frame to come in belong to the n-th picture to be decoded.
  int64_t dts_ns = 0;
  Pace pace;
  bool starts_over = false;         // It lies before earlier frames, and must not be reordered with them.
  bool follows_long_pause = false;  // It must not be reordered with earlier frames either.
};

// A plain value, so a caller can try a frame on a copy.
class Timeline {
 public:
  static constexpr int kMostReorderDepth = 4;

  explicit Timeline(const h264::Sequence& sequence) { follow(sequence); }

  // Goes on into another sequence, once all earlier frames are coded.
  void follow(const h264::Sequence& sequence);

  // Takes frames in display order. Throws an Error where a time is beyond all reason.
  FrameTime place(const StatedTime& stated);

  [[nodiscard]] bool has_begun() const { return last_dts_ns_.has_value(); }

 private:
  // The latest frame whose own time was given, and was either the highest so far or a long way back.
  struct Anchor {
    int64_t stated_ns = 0;
    int64_t step_ns = 0;
    int64_t frames_since = 0;
  };

  int64_t presentation_time(const StatedTime& stated);
  int64_t decoding_time(int64_t pts_ns);

  PaceMeter meter_;
  std::optional<Anchor> anchor_;
  int64_t offset_ns_ = 0;          // Added to stated times, since their clock fell back.
  int64_t earlier_offset_ns_ = 0;  // What that was before the latest fall.
  std::optional<int64_t> last_pts_ns_;
  int64_t last_duration_ns_ = 0;
  std::optional<int64_t> last_dts_ns_;
  int depth_ = 0;  // A frame leaves the encoder at most so many places later than it came in.
  std::array<int64_t, kMostReorderDepth + 1> waiting_{};  // The next decoding times, the earliest first.
  int waiting_count_ = 0;
};

}  // namespace cudah264
