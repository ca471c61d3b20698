#include "common/pipeline/key_requests.h"

#include <algorithm>

namespace cudah264 {
namespace {

// In a stream with no more key frames, requests that are served already would pile up for good.
constexpr int kMostTaken = 256;

}  // namespace

void KeyRequests::add(std::optional<int64_t> time_ns, uint64_t id) {
  const auto is_taken = [](const Request& request) { return request.frame_ns.has_value(); };
  if (std::ranges::count_if(requests_, is_taken) >= kMostTaken)
    requests_.erase(std::ranges::find_if(requests_, is_taken));
  requests_.push_back({time_ns, id, std::nullopt});
}

void KeyRequests::hand_to(SourceFrame& frame, bool fixed_gops) {
  const int64_t pts_ns = frame.time.pts_ns;
  for (Request& request : requests_) {
    if (request.frame_ns || request.time_ns > pts_ns) continue;
    request.frame_ns = pts_ns;
    if (!request.time_ns) {
      wanted_ns_ = pts_ns + kSameTimeNs;  // No earlier frame will do, however near.
    } else if (!fixed_gops) {
      wanted_ns_ = std::max(wanted_ns_, request.time_ns);
    } else if (request.time_ns > last_frame_ns_) {
      frame.key_wanted_ns = std::max(frame.key_wanted_ns, request.time_ns);
    }
  }
  frame.key_wanted_ns = std::max(frame.key_wanted_ns, wanted_ns_);
  last_frame_ns_ = pts_ns;
}

std::vector<uint64_t> KeyRequests::serve(int64_t pts_ns) {
  const auto is_served = [&](const Request& request) {
    return (request.time_ns && *request.time_ns <= pts_ns + kSameTimeNs) ||
           (request.frame_ns && *request.frame_ns <= pts_ns);
  };
  std::vector<uint64_t> ids;
  for (const Request& request : requests_) {
    if (is_served(request)) ids.push_back(request.id);
  }
  std::erase_if(requests_, is_served);
  return ids;
}

void KeyRequests::restart() {
  for (Request& request : requests_) {
    if (request.frame_ns) request.frame_ns = INT64_MIN;
  }
  last_frame_ns_ = wanted_ns_ = std::nullopt;
}

void KeyRequests::clear() noexcept {
  requests_.clear();
  restart();
}

}  // namespace cudah264
