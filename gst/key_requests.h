// Force-key-unit events, on their way to the library and back.
//
// The base class keeps a list of them too. But before 1.24 it compares times with the output segment, which
// is wrong while frames are in flight or shifted by set_min_pts(), and it drops a request that comes while an
// earlier one is still being coded.
#pragma once

#include <gst/gst.h>

#include <mutex>
#include <set>

#include "gst/library.h"

namespace cudah264::gst {

// Any thread may call.
class KeyRequests {
 public:
  // False where the event is no such request.
  bool add(GstEvent* event, cudah264_encoder* encoder);

  // Whether a request names the frame at this time, which must then not be dropped for being late.
  bool take_due(GstClockTime running_time);
  void clear();

 private:
  std::mutex mutex_;
  std::set<GstClockTime> times_;
};

// The event that tells downstream that the request with this id is served by the next frame.
GstEvent* served_request_event(uint64_t id, GstClockTime pts, GstClockTime stream_time,
                               GstClockTime running_time);

}  // namespace cudah264::gst
