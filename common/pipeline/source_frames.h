// Restates callers' frames in the stream's own terms: intervals for timestamps, and regions in coded pixels.
#pragma once

#include <memory>
#include <optional>

#include "common/control/gop/picture_types.h"

namespace cudah264 {

class SourceFrames {
 public:
  explicit SourceFrames(const h264::VideoFormat& format);

  // All but the picture and its statistics.
  std::shared_ptr<SourceFrame> describe(const Frame& frame);

 private:
  int64_t next_interval(const Frame& frame);

  h264::VideoFormat format_;
  int64_t nominal_interval_ns_;
  std::optional<int64_t> last_timestamp_ns_;
};

}  // namespace cudah264
