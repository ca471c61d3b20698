// A Y4M file in ordinary pageable memory.
#pragma once

#include <gst/video/video.h>

#include <cstddef>
#include <string>
#include <vector>

namespace cudah264::bench {

class Clip {
 public:
  // Throws std::runtime_error unless the file is 8-bit 4:2:0. The frames are held as `format`.
  // Without a format, the frames keep the file's.
  explicit Clip(const std::string& path, GstVideoFormat format = GST_VIDEO_FORMAT_UNKNOWN);

  [[nodiscard]] const GstVideoInfo& info() const { return info_; }

  // Frame `index` of the clip played forward and backward for ever.
  [[nodiscard]] const uint8_t* pixels(size_t index) const;
  // The same, as a new buffer over the clip's memory.
  [[nodiscard]] GstBuffer* frame(size_t index) const;

 private:
  void convert_to(GstVideoFormat format);

  GstVideoInfo info_{};
  std::vector<std::vector<char>> frames_;
};

}  // namespace cudah264::bench
