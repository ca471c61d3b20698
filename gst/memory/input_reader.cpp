#include "gst/memory/input_reader.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "gst/memory/pinned_pool.h"

namespace cudah264::gst {
namespace {

std::string describe(GstVideoFormat format, int64_t width, int64_t height) {
  return std::to_string(width) + "x" + std::to_string(height) + " " + gst_video_format_to_string(format);
}

std::string describe(const GstVideoInfo& info) {
  return describe(GST_VIDEO_INFO_FORMAT(&info), info.width, info.height);
}

[[noreturn]] void refuse(const std::string& cause) { throw Failure(CUDAH264_ERROR_INPUT, cause); }

int first_component(const GstVideoFormatInfo* format, int plane) {
  int components[GST_VIDEO_MAX_COMPONENTS];
  gst_video_format_info_component(format, plane, components);
  return components[0];
}

// YUY2 and UYVY come in whole pairs of pixels.
bool packs_pairs(const GstVideoFormatInfo* format) { return format->n_planes == 1 && format->w_sub[1] == 1; }

struct PlaneSize {
  int64_t row_bytes;
  int64_t rows;
};

PlaneSize plane_size(const GstVideoInfo& info, int plane) {
  const int component = first_component(info.finfo, plane);
  const int64_t samples = GST_VIDEO_INFO_COMP_WIDTH(&info, component);
  return {(packs_pairs(info.finfo) ? samples + samples % 2 : samples) *
              GST_VIDEO_INFO_COMP_PSTRIDE(&info, component),
          GST_VIDEO_INFO_COMP_HEIGHT(&info, component)};
}

// Arrays from NumPy or OpenCV have no padding, and are just this much too short.
std::string padding_hint(const GstVideoInfo& info, size_t buffer_bytes) {
  int64_t packed_bytes = 0;
  for (int plane = 0; std::cmp_less(plane, GST_VIDEO_INFO_N_PLANES(&info)); ++plane) {
    const auto [row_bytes, rows] = plane_size(info, plane);
    packed_bytes += row_bytes * rows;
  }
  if (std::cmp_not_equal(buffer_bytes, packed_bytes)) return "";
  return ". Its rows lack GStreamer's padding to a multiple of 4 bytes. Add that padding, or a GstVideoMeta "
         "with the true strides";
}

// Checks that a plane which starts `offset` bytes into `size` bytes stays within them.
void check_plane(const GstVideoInfo& info, int plane, int64_t offset, int64_t size) {
  const auto [row_bytes, rows] = plane_size(info, plane);
  const int64_t stride = info.stride[plane];
  if (std::abs(stride) < row_bytes && rows > 1) {
    refuse("A stride of " + std::to_string(stride) + " is too small for " + describe(info));
  }
  const int64_t last_row = offset + stride * (rows - 1);
  const int64_t end = std::max(offset, last_row) + row_bytes;
  if (std::min(offset, last_row) < 0 || end > size) {
    refuse("The buffer is too short for " + describe(info) + ": it has " + std::to_string(size) +
           " bytes, and plane " + std::to_string(plane) + " ends at " + std::to_string(end));
  }
}

// GStreamer trusts a video meta, and answers a wrong one with a critical or a wild pointer.
std::shared_ptr<GstVideoFrame> map_frame(GstBuffer* buffer, const GstVideoInfo& info, GstMapFlags flags) {
  const GstVideoMeta* meta = gst_buffer_get_video_meta(buffer);
  if (meta == nullptr && gst_buffer_get_size(buffer) < info.size) {
    refuse("The buffer is too short for " + describe(info) + ": it has " +
           std::to_string(gst_buffer_get_size(buffer)) + " bytes of " + std::to_string(info.size) +
           padding_hint(info, gst_buffer_get_size(buffer)));
  }
  if (meta != nullptr &&
      (meta->format != GST_VIDEO_INFO_FORMAT(&info) || meta->n_planes != info.finfo->n_planes ||
       std::cmp_less(meta->width, info.width) || std::cmp_less(meta->height, info.height))) {
    refuse("The buffer's video meta says " + describe(meta->format, meta->width, meta->height) +
           ", but the caps say " + describe(info));
  }

  auto mapped = std::make_unique<GstVideoFrame>();
  if (gst_video_frame_map(mapped.get(), &info, buffer, flags) == FALSE) {
    refuse("The buffer is too short for " + describe(info) + ", or cannot be mapped");
  }
  std::shared_ptr<GstVideoFrame> frame(mapped.release(), [](GstVideoFrame* done) {
    gst_video_frame_unmap(done);
    delete done;
  });
  for (int plane = 0; std::cmp_less(plane, GST_VIDEO_FRAME_N_PLANES(frame)); ++plane) {
    const GstMapInfo& block = frame->map[meta != nullptr ? plane : 0];
    // A meta with a map function of its own need not say how much it has mapped.
    if (block.data == nullptr || block.size == 0) continue;
    check_plane(frame->info, plane, static_cast<const guint8*>(frame->data[plane]) - block.data,
                static_cast<int64_t>(block.size));
  }
  return frame;
}

void point_at(const GstVideoFrame& frame, GstVideoRectangle part, cudah264_frame& image) {
  const GstVideoFormatInfo* format = frame.info.finfo;
  if (part.x < 0 || part.y < 0 || part.w < 1 || part.h < 1 || int64_t{part.x} + part.w > frame.info.width ||
      int64_t{part.y} + part.h > frame.info.height) {
    refuse("The buffer's crop meta reaches outside its " + describe(frame.info) + " frame");
  }
  if (packs_pairs(format)) part.x -= part.x % 2;
  image.width = part.w;
  image.height = part.h;
  if (GST_VIDEO_FRAME_IS_INTERLACED(&frame)) {
    // A crop that starts in an odd row puts the other field at the top.
    const bool top_first = GST_VIDEO_FRAME_IS_TFF(&frame) == (part.y % 2 == 0);
    image.flags |= top_first ? CUDAH264_FRAME_TOP_FIELD_FIRST : CUDAH264_FRAME_BOTTOM_FIELD_FIRST;
  }
  for (int index = 0; std::cmp_less(index, format->n_planes); ++index) {
    // By component, which puts YV12's and GBR's planes in order.
    const auto plane = static_cast<int>(format->plane[index]);
    const ptrdiff_t stride = frame.info.stride[plane];
    const ptrdiff_t column =
        static_cast<ptrdiff_t>(part.x >> format->w_sub[index]) * format->pixel_stride[index];
    image.planes[index] =
        static_cast<const uint8_t*>(frame.data[plane]) + (part.y >> format->h_sub[index]) * stride + column;
    image.strides[index] = stride;
    if (stride < 0) image.memory = CUDAH264_MEMORY_HOST;  // Copy engines do not run backwards.
  }
}

}  // namespace

GstVideoRectangle visible_part(GstBuffer* buffer, const GstVideoInfo& info) {
  const auto* crop = gst_buffer_get_video_crop_meta(buffer);
  if (crop == nullptr) return {0, 0, info.width, info.height};
  return {static_cast<int>(crop->x), static_cast<int>(crop->y), static_cast<int>(crop->width),
          static_cast<int>(crop->height)};
}

std::shared_ptr<GstVideoFrame> map_pixels(GstBuffer* buffer, const GstVideoInfo& info,
                                          const ChosenDevice& device, cudah264_frame& frame) {
  GstMapFlags flags = GST_MAP_READ;
  const std::optional<CudaView> view = cuda_view(buffer);
  if (view && device.shared && device.shared->handle == view->context_handle) {
    frame.memory = CUDAH264_MEMORY_DEVICE;
    frame.cuda_stream = view->stream;
    flags = view->map_flags;
  } else if (is_pinned_in(buffer, *device.handle)) {
    frame.memory = CUDAH264_MEMORY_PINNED;
  }

  GstVideoInfo layout = info;
  if (view) {
    std::ranges::copy(view->info->stride, layout.stride);
    std::ranges::copy(view->info->offset, layout.offset);
  }
  std::shared_ptr<GstVideoFrame> mapped = map_frame(buffer, layout, flags);
  point_at(*mapped, visible_part(buffer, info), frame);
  return mapped;
}

}  // namespace cudah264::gst
