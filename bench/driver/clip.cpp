#include "bench/driver/clip.h"

#include <fstream>
#include <memory>
#include <sstream>
#include <stdexcept>

namespace cudah264::bench {
namespace {

GstVideoInfo parse_header(const std::string& header, const std::string& path) {
  if (!header.starts_with("YUV4MPEG2 ")) throw std::runtime_error(path + " is not a Y4M file");
  int width = 0;
  int height = 0;
  int rate_numerator = 0;
  int rate_denominator = 0;
  GstVideoFormat format = GST_VIDEO_FORMAT_I420;
  std::istringstream words(header);
  for (std::string word; words >> word;) {
    if (word[0] == 'W') width = std::stoi(word.substr(1));
    if (word[0] == 'H') height = std::stoi(word.substr(1));
    if (word[0] == 'F') {
      rate_numerator = std::stoi(word.substr(1));
      rate_denominator = std::stoi(word.substr(word.find(':') + 1));
    }
    if (word == "C444") {
      format = GST_VIDEO_FORMAT_Y444;
    } else if (word[0] == 'C' && (!word.starts_with("C420") || word.starts_with("C420p1"))) {
      throw std::runtime_error(path + " is not 8-bit 4:2:0 or 4:4:4");
    }
  }
  if (width <= 0 || height <= 0 || width % 2 != 0 || height % 2 != 0 || rate_numerator <= 0) {
    throw std::runtime_error(path + " needs an even size and a frame rate");
  }
  GstVideoInfo info;
  gst_video_info_set_format(&info, format, width, height);
  info.fps_n = rate_numerator;
  info.fps_d = rate_denominator;
  return info;
}

}  // namespace

Clip::Clip(const std::string& path, GstVideoFormat format) {
  std::ifstream file(path, std::ios::binary);
  std::string line;
  if (!std::getline(file, line)) throw std::runtime_error("cannot read " + path);
  info_ = parse_header(line, path);

  // Rows are laid out as GStreamer expects them without a video meta.
  while (std::getline(file, line)) {
    std::vector<char>& frame = frames_.emplace_back(info_.size);
    for (int plane = 0; plane < 3; ++plane) {
      char* row = frame.data() + info_.offset[plane];
      for (int y = 0; y < GST_VIDEO_INFO_COMP_HEIGHT(&info_, plane); ++y, row += info_.stride[plane]) {
        file.read(row, GST_VIDEO_INFO_COMP_WIDTH(&info_, plane));
      }
    }
    if (!file) throw std::runtime_error(path + " ends in the middle of a frame");
  }
  if (frames_.empty()) throw std::runtime_error(path + " has no frames");
  if (format != GST_VIDEO_FORMAT_UNKNOWN) convert_to(format);
}

void Clip::convert_to(GstVideoFormat format) {
  GstVideoInfo info;
  gst_video_info_set_format(&info, format, info_.width, info_.height);
  info.fps_n = info_.fps_n;
  info.fps_d = info_.fps_d;
  const auto mapped = [](const GstVideoInfo& layout, std::vector<char>& pixels) {
    GstVideoFrame frame{};
    frame.info = layout;
    for (guint plane = 0; plane < layout.finfo->n_planes; ++plane)
      frame.data[plane] = pixels.data() + layout.offset[plane];
    return frame;
  };
  const std::unique_ptr<GstVideoConverter, decltype(&gst_video_converter_free)> converter(
      gst_video_converter_new(&info_, &info, nullptr), gst_video_converter_free);
  for (std::vector<char>& pixels : frames_) {
    std::vector<char> converted(info.size);
    const GstVideoFrame from = mapped(info_, pixels);
    GstVideoFrame to = mapped(info, converted);
    gst_video_converter_frame(converter.get(), &from, &to);
    pixels = std::move(converted);
  }
  info_ = info;
}

const uint8_t* Clip::pixels(size_t index) const {
  const size_t period = frames_.size() > 1 ? 2 * frames_.size() - 2 : 1;
  const size_t phase = index % period;
  return reinterpret_cast<const uint8_t*>(frames_[phase < frames_.size() ? phase : period - phase].data());
}

GstBuffer* Clip::frame(size_t index) const {
  return gst_buffer_new_wrapped_full(GST_MEMORY_FLAG_READONLY, const_cast<uint8_t*>(pixels(index)),
                                     info_.size, 0, info_.size, nullptr, nullptr);
}

}  // namespace cudah264::bench
