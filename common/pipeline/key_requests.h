// Requests for key frames, from when they are made until a key frame that serves them leaves.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/pipeline/encoder.h"

namespace cudah264 {

class KeyRequests {
 public:
  // With no time, the request is for the next frame.
  void add(std::optional<int64_t> time_ns, uint64_t id);

  // Hands the requests that are due to the frame, whose time is set. Whether one is served already is left to
  // the planner, which alone knows where the key frames are. Requests wait while a key frame is less than
  // `least_interval_ns` behind. With `fixed_gops`, one whose frame has passed waits for a regular key frame.
  void hand_to(Frame& frame, int64_t least_interval_ns, bool fixed_gops);
  // The encoder has taken that frame. Without this call, its requests pass to the next one.
  void confirm(int64_t pts_ns);

  // The ids of the requests that an IDR serves.
  std::vector<uint64_t> serve(int64_t pts_ns);

  // Earlier times mean nothing any more, and the next frame is an IDR.
  void restart();
  void clear() noexcept;

 private:
  enum class State { Waiting, Offered, Taken };
  struct Request {
    std::optional<int64_t> time_ns;
    uint64_t id = 0;
    State state = State::Waiting;
    int64_t frame_ns = 0;  // The time of the frame that it was handed to.
  };

  std::vector<Request> requests_;
  std::optional<int64_t> last_frame_ns_;
  std::optional<int64_t> last_key_ns_;
  bool offered_key_ = false;  // The frame that was last offered requests will be an IDR.
};

}  // namespace cudah264
