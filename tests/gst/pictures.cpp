#include "tests/gst/pictures.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <stdexcept>

namespace cudah264::test {
namespace {

class Mapped {
 public:
  Mapped(GstBuffer* buffer, const GstVideoInfo& info, GstMapFlags flags) {
    if (gst_video_frame_map(&frame, &info, buffer, flags) == FALSE)
      throw std::runtime_error("cannot map a frame");
  }
  ~Mapped() { gst_video_frame_unmap(&frame); }
  Mapped(const Mapped&) = delete;
  Mapped& operator=(const Mapped&) = delete;

  template <class Visit>
  void for_each_sample(const Visit& visit) {
    for (int component = 0; component < 3; ++component) {
      for (int y = 0; y < GST_VIDEO_FRAME_COMP_HEIGHT(&frame, component); ++y) {
        uint8_t* row = GST_VIDEO_FRAME_COMP_DATA(&frame, component) +
                       ptrdiff_t{y} * GST_VIDEO_FRAME_COMP_STRIDE(&frame, component);
        for (int x = 0; x < GST_VIDEO_FRAME_COMP_WIDTH(&frame, component); ++x)
          visit(component, x, y, row[x]);
      }
    }
  }

  GstVideoFrame frame;
};

Owned<GstBuffer> blank(const GstVideoInfo& info) {
  Owned<GstBuffer> buffer = own(gst_buffer_new_allocate(nullptr, info.size, nullptr));
  gst_buffer_memset(buffer.get(), 0, 0, info.size);
  return buffer;
}

}  // namespace

std::string raw_caps(const std::string& format, int width, int height, const std::string& more) {
  return "video/x-raw,format=" + format + ",width=" + std::to_string(width) +
         ",height=" + std::to_string(height) + ",framerate=25/1" + (more.empty() ? "" : "," + more);
}

GstVideoInfo info_of(const std::string& caps) {
  GstVideoInfo info;
  if (gst_video_info_from_caps(&info, own(gst_caps_from_string(caps.c_str())).get()) == FALSE) {
    throw std::runtime_error("not raw video: " + caps);
  }
  return info;
}

Owned<GstBuffer> scene(const std::string& caps, int index, int noise) {
  const GstVideoInfo wanted = info_of(caps);
  const bool is_i420 = GST_VIDEO_INFO_FORMAT(&wanted) == GST_VIDEO_FORMAT_I420;
  const GstVideoInfo drawn = is_i420 ? wanted : info_of(raw_caps("I420", wanted.width, wanted.height));
  Owned<GstBuffer> buffer = blank(drawn);
  std::minstd_rand random(index + 1);
  Mapped(buffer.get(), drawn, GST_MAP_WRITE)
      .for_each_sample([&](int component, int x, int y, uint8_t& sample) {
        const double across = x + (component == 0 ? 1.0 : 0.5) * index;
        const double wave =
            component == 0 ? 45 * std::sin(across / 5) * std::cos(y / 7.0) + 15 * std::sin((across + y) / 2.3)
                           : 20 * std::sin(across / 11 + y / 13.0 + 2 * component);
        const int grain = noise > 0 ? static_cast<int>(random() % (2 * noise + 1)) - noise : 0;
        sample = static_cast<uint8_t>(std::clamp(128 + static_cast<int>(wave) + grain, 0, 255));
      });
  if (!is_i420) buffer = convert(buffer.get(), drawn, wanted);
  GST_BUFFER_PTS(buffer.get()) = index * kFrameTime;
  GST_BUFFER_DURATION(buffer.get()) = kFrameTime;
  return buffer;
}

Owned<GstBuffer> convert(GstBuffer* buffer, const GstVideoInfo& from, const GstVideoInfo& to) {
  Owned<GstBuffer> result = blank(to);
  const Mapped source(buffer, from, GST_MAP_READ);
  Mapped target(result.get(), to, GST_MAP_WRITE);
  GstVideoInfo timeless = to;
  timeless.fps_n = from.fps_n;
  timeless.fps_d = from.fps_d;
  timeless.interlace_mode = from.interlace_mode;
  gst_video_converter_frame(own(gst_video_converter_new(&from, &timeless, nullptr)).get(), &source.frame,
                            &target.frame);
  return result;
}

Bytes packed(GstBuffer* buffer, const GstVideoInfo& info) {
  Bytes bytes;
  Mapped(buffer, info, GST_MAP_READ).for_each_sample([&](int, int, int, uint8_t sample) {
    bytes.push_back(sample);
  });
  return bytes;
}

Bytes bytes_of(GstBuffer* buffer) {
  Bytes bytes(gst_buffer_get_size(buffer));
  gst_buffer_extract(buffer, 0, bytes.data(), bytes.size());
  return bytes;
}

Bytes bytes_of(const Buffers& buffers) {
  Bytes all;
  for (const Owned<GstBuffer>& buffer : buffers) {
    const Bytes bytes = bytes_of(buffer.get());
    all.insert(all.end(), bytes.begin(), bytes.end());
  }
  return all;
}

double psnr(const Bytes& first, const Bytes& second) {
  if (first.size() != second.size() || first.empty()) return 0;
  double error = 0;
  for (size_t index = 0; index < first.size(); ++index) error += std::pow(first[index] - second[index], 2);
  return 10 * std::log10(255.0 * 255.0 * static_cast<double>(first.size()) / std::max(error, 1e-3));
}

}  // namespace cudah264::test
