#include "common/pipeline/key_requests.h"

#include <algorithm>

namespace cudah264 {
namespace {

// In a stream with no more key frames, requests that are served already would pile up for good.
constexpr int kMostTaken = 256;

}  // namespace

void KeyRequests::add(std::optional<int64_t> time_ns, uint64_t id) {
  if (std::ranges::count(requests_, State::Taken, &Request::state) >= kMostTaken)
    requests_.erase(std::ranges::find(requests_, State::Taken, &Request::state));
  requests_.push_back({time_ns, id});
}

void KeyRequests::hand_to(Frame& frame, int64_t least_interval_ns, bool fixed_gops) {
  const int64_t pts_ns = frame.time.pts_ns;
  const bool throttled = last_key_ns_ && pts_ns > *last_key_ns_ && pts_ns - *last_key_ns_ < least_interval_ns;
  for (Request& request : requests_) {
    if (request.state == State::Taken) continue;
    request.state = State::Waiting;
    if (throttled || request.time_ns > pts_ns) continue;
    request.state = State::Offered;
    request.frame_ns = pts_ns;
    if (!request.time_ns) {
      frame.force_idr = true;
    } else if (!fixed_gops || request.time_ns > last_frame_ns_) {
      frame.key_wanted_ns = std::max(frame.key_wanted_ns, request.time_ns);
    }
  }
  offered_key_ = frame.force_idr || (frame.key_wanted_ns &&
                                     (!last_key_ns_ || *frame.key_wanted_ns > *last_key_ns_ + kSameTimeNs));
}

void KeyRequests::confirm(int64_t pts_ns) {
  for (Request& request : requests_) {
    if (request.state == State::Offered) request.state = State::Taken;
  }
  last_frame_ns_ = pts_ns;
  if (offered_key_) last_key_ns_ = pts_ns;
}

std::vector<uint64_t> KeyRequests::serve(int64_t pts_ns) {
  const auto is_served = [&](const Request& request) {
    return (request.time_ns && *request.time_ns <= pts_ns + kSameTimeNs) ||
           (request.state != State::Waiting && request.frame_ns <= pts_ns);
  };
  std::vector<uint64_t> ids;
  for (const Request& request : requests_) {
    if (is_served(request)) ids.push_back(request.id);
  }
  std::erase_if(requests_, is_served);
  last_key_ns_ = std::max(last_key_ns_.value_or(pts_ns), pts_ns);
  return ids;
}

void KeyRequests::restart() {
  for (Request& request : requests_) request.frame_ns = INT64_MIN;
  last_frame_ns_ = last_key_ns_ = std::nullopt;
}

void KeyRequests::clear() noexcept {
  requests_.clear();
  restart();
}

}  // namespace cudah264
