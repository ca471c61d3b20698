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

  // `lookahead` frames are sure to follow the first before its packet leaves, unless drain() is called.
  explicit Timeline(const h264::Sequence& sequence, int lookahead = 0) { follow(sequence, lookahead); }

  // Goes on into another sequence, once all earlier frames are coded.
  void follow(const h264::Sequence& sequence, int lookahead);

  // Takes frames in display order. Throws an Error where a time is beyond all reason.
  FrameTime place(const StatedTime& stated);

  // The frames so far may leave without waiting for more.
  void drain();

  // Takes the DTS of each packet as it leaves. With B-frames, the first pictures are decoded before the first
  // one is shown, and place() has to make their DTS up before it has seen any interval. Where the frames then
  // come more slowly, those times lie too close together, and an MP4, whose length is the span of its DTS,
  // hides its last frames. This spreads them out. An earlier DTS only gives the decoder's buffer more time.
  int64_t final_dts(int64_t dts_ns);

 private:
  // The latest frame whose own time was given, and was either the highest so far or a long way back.
  struct Anchor {
    int64_t stated_ns = 0;
    int64_t step_ns = 0;
    int64_t frames_since = 0;
  };

  // The packets that are decoded before the first frame is shown.
  struct LeadIn {
    int packets_left = 0;
    int frames_left = 0;  // Only those count that are sure to come in time, so that timing cannot matter.
    std::optional<int64_t> first_pts_ns;
    int64_t guessed_step_ns = 0;
    std::optional<int64_t> shortest_step_ns;  // Another may be a pause.
  };

  void measure_lead_in(const FrameTime& time);
  int64_t presentation_time(const StatedTime& stated);
  int64_t decoding_time(int64_t pts_ns);

  PaceMeter meter_;
  LeadIn lead_in_;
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
