#include "gst/key_requests.h"

#include <gst/video/video.h>

#include <algorithm>

namespace cudah264::gst {
namespace {

// A request's id holds what its answer has to repeat: its count, and above that whether it asks for headers.
constexpr uint64_t kAllHeaders = uint64_t{1} << 32;

}  // namespace

bool KeyRequests::add(GstEvent* event, cudah264_encoder* encoder) {
  if (gst_video_event_is_force_key_unit(event) == FALSE) return false;
  GstClockTime time = GST_CLOCK_TIME_NONE;
  gboolean all_headers = FALSE;
  guint count = 0;
  const gboolean parsed =
      GST_EVENT_TYPE(event) == GST_EVENT_CUSTOM_UPSTREAM
          ? gst_video_event_parse_upstream_force_key_unit(event, &time, &all_headers, &count)
          : gst_video_event_parse_downstream_force_key_unit(event, nullptr, nullptr, &time, &all_headers,
                                                            &count);
  if (parsed == FALSE) return false;

  const bool timed = GST_CLOCK_TIME_IS_VALID(time);
  const std::lock_guard lock(mutex_);
  times_.insert(timed ? time : 0);
  check(cudah264_request_key_frame(
      encoder, timed ? static_cast<int64_t>(std::min<GstClockTime>(time, INT64_MAX)) : CUDAH264_NO_TIME,
      count | (all_headers != FALSE ? kAllHeaders : 0)));
  return true;
}

bool KeyRequests::take_due(GstClockTime running_time) {
  const std::lock_guard lock(mutex_);
  const auto later = times_.upper_bound(running_time);
  const bool any = later != times_.begin();
  times_.erase(times_.begin(), later);
  return any;
}

void KeyRequests::clear() {
  const std::lock_guard lock(mutex_);
  times_.clear();
}

GstEvent* served_request_event(uint64_t id, GstClockTime pts, GstClockTime stream_time,
                               GstClockTime running_time) {
  return gst_video_event_new_downstream_force_key_unit(
      pts, stream_time, running_time, (id & kAllHeaders) != 0 ? TRUE : FALSE, static_cast<guint>(id));
}

}  // namespace cudah264::gst
