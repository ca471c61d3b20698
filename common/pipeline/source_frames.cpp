#include "common/pipeline/source_frames.h"

#include <algorithm>

namespace cudah264 {
namespace {

constexpr int64_t kSecondNs = 1'000'000'000;

int64_t interval_ns(h264::Fraction rate) {
  return std::max<int64_t>(1, kSecondNs * rate.denominator / rate.numerator);
}

}  // namespace

SourceFrames::SourceFrames(const h264::VideoFormat& format)
    : format_(format), nominal_interval_ns_(interval_ns(format.frame_rate_or_usual())) {}

// Where timestamps are missing or do not rise, the frame's duration stands in, and then the frame rate.
int64_t SourceFrames::next_interval(const Frame& frame) {
  const int64_t elapsed =
      frame.timestamp_ns && last_timestamp_ns_ ? *frame.timestamp_ns - *last_timestamp_ns_ : 0;
  last_timestamp_ns_ = frame.timestamp_ns;
  if (elapsed > 0) return elapsed;
  const int64_t duration = frame.duration_ns.value_or(0);
  return duration > 0 ? duration : nominal_interval_ns_;
}

std::shared_ptr<SourceFrame> SourceFrames::describe(const Frame& frame) {
  auto source = std::make_shared<SourceFrame>();
  source->id = frame.id;
  source->interval_ns = next_interval(frame);
  source->force_idr = frame.force_idr;
  source->rate = frame.rate;
  source->sei = frame.sei;
  const auto scaled = [](int64_t position, int from, int to) {
    return from > 0 ? static_cast<int>(std::clamp<int64_t>(position, 0, from) * to / from) : 0;
  };
  for (const Region& region : frame.image.regions) {
    const int left = scaled(region.x, frame.image.width, format_.width);
    const int top = scaled(region.y, frame.image.height, format_.height);
    const int width = scaled(int64_t{region.x} + region.width, frame.image.width, format_.width) - left;
    const int height = scaled(int64_t{region.y} + region.height, frame.image.height, format_.height) - top;
    if (region.delta_qp == 0 || width <= 0 || height <= 0) continue;
    source->regions.push_back({left, top, width, height, std::clamp(region.delta_qp, -51, 51)});
  }
  return source;
}

}  // namespace cudah264
