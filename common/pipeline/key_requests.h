// Requests for key frames, from when they are made until a key frame that serves them leaves.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/control/gop/picture_types.h"

namespace cudah264 {

class KeyRequests {
 public:
  // With no time, the request is for the next frame.
  void add(std::optional<int64_t> time_ns, uint64_t id);

  // Hands the requests that are due to a frame that the encoder has taken in. Whether one is served already,
  // or has to wait behind a key frame, is left to the planner, which alone knows where those are. So later
  // frames carry it too. With `fixed_gops`, one whose frame has passed waits for a regular key frame.
  void hand_to(SourceFrame& frame, bool fixed_gops);

  // The ids of the requests that an IDR serves.
  std::vector<uint64_t> serve(int64_t pts_ns);

  // Earlier times mean nothing any more, and the next frame is an IDR.
  void restart();
  void clear() noexcept;

 private:
  struct Request {
    std::optional<int64_t> time_ns;
    uint64_t id = 0;
    std::optional<int64_t> frame_ns;  // The time of the frame that it has been handed to.
  };

  std::vector<Request> requests_;
  std::optional<int64_t> last_frame_ns_;
  std::optional<int64_t> wanted_ns_;  // What every frame carries from now on.
};

}  // namespace cudah264
