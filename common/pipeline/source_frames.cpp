#include "common/pipeline/source_frames.h"

#include <algorithm>

namespace cudah264 {

std::shared_ptr<SourceFrame> describe_source(const Frame& frame, const h264::VideoFormat& format) {
  auto source = std::make_shared<SourceFrame>();
  source->id = frame.id;
  source->time = frame.time;
  source->force_idr = frame.force_idr;
  source->lost_from_ns = frame.lost_from_ns;
  source->rate = frame.rate;
  source->sei = frame.sei;
  const auto scaled = [](int64_t position, int from, int to) {
    return from > 0 ? static_cast<int>(std::clamp<int64_t>(position, 0, from) * to / from) : 0;
  };
  for (const Region& region : frame.image.regions) {
    const int left = scaled(region.x, frame.image.width, format.width);
    const int top = scaled(region.y, frame.image.height, format.height);
    const int width = scaled(int64_t{region.x} + region.width, frame.image.width, format.width) - left;
    const int height = scaled(int64_t{region.y} + region.height, frame.image.height, format.height) - top;
    if (region.delta_qp == 0 || width <= 0 || height <= 0) continue;
    source->regions.push_back({left, top, width, height, std::clamp(region.delta_qp, -51, 51)});
  }
  return source;
}

}  // namespace cudah264
