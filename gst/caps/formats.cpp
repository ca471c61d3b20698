#include "gst/caps/formats.h"

#include <string>

#include "common/support/error.h"

namespace cudah264::gst {
namespace {

constexpr InputFormat kFormats[] = {
    {GST_VIDEO_FORMAT_I420, PixelFormat::I420},
    {GST_VIDEO_FORMAT_YV12, PixelFormat::I420},
    {GST_VIDEO_FORMAT_NV12, PixelFormat::NV12},
    {GST_VIDEO_FORMAT_YUY2, PixelFormat::YUY2},
    {GST_VIDEO_FORMAT_UYVY, PixelFormat::UYVY},
    {GST_VIDEO_FORMAT_Y42B, PixelFormat::Y42B},
    {GST_VIDEO_FORMAT_Y444, PixelFormat::Y444},
    {GST_VIDEO_FORMAT_P010_10LE, PixelFormat::P010},
    {GST_VIDEO_FORMAT_P012_LE, PixelFormat::P016},
    {GST_VIDEO_FORMAT_P016_LE, PixelFormat::P016},
    {GST_VIDEO_FORMAT_Y444_16LE, PixelFormat::Y444_16},
    {GST_VIDEO_FORMAT_BGRx, PixelFormat::BGRx},
    {GST_VIDEO_FORMAT_BGRA, PixelFormat::BGRx},
    {GST_VIDEO_FORMAT_RGBx, PixelFormat::RGBx},
    {GST_VIDEO_FORMAT_RGBA, PixelFormat::RGBx},
    {GST_VIDEO_FORMAT_xRGB, PixelFormat::xRGB},
    {GST_VIDEO_FORMAT_ARGB, PixelFormat::xRGB},
    {GST_VIDEO_FORMAT_xBGR, PixelFormat::xBGR},
    {GST_VIDEO_FORMAT_ABGR, PixelFormat::xBGR},
    {GST_VIDEO_FORMAT_RGB, PixelFormat::RGB},
    {GST_VIDEO_FORMAT_BGR, PixelFormat::BGR},
    {GST_VIDEO_FORMAT_GRAY8, PixelFormat::Gray8},
    // The rest of what x264enc and nvh264enc take, and of what NVDEC makes.
    {GST_VIDEO_FORMAT_I420_10LE, PixelFormat::P010, GST_VIDEO_FORMAT_P010_10LE},
    {GST_VIDEO_FORMAT_I422_10LE, PixelFormat::Y42B, GST_VIDEO_FORMAT_Y42B},
    {GST_VIDEO_FORMAT_Y444_10LE, PixelFormat::Y444_16, GST_VIDEO_FORMAT_Y444_16LE},
    {GST_VIDEO_FORMAT_VUYA, PixelFormat::Y444, GST_VIDEO_FORMAT_Y444},
    {GST_VIDEO_FORMAT_GBR, PixelFormat::RGBx, GST_VIDEO_FORMAT_RGBx},
#if GST_CHECK_VERSION(1, 24, 0)
    {GST_VIDEO_FORMAT_GBR_16LE, PixelFormat::RGBx, GST_VIDEO_FORMAT_RGBx},
#endif
};

// Figure E-1.
int chroma_location(GstVideoChromaSite site) {
  if (site == GST_VIDEO_CHROMA_SITE_UNKNOWN) return 0;
  const bool on_left = (site & GST_VIDEO_CHROMA_SITE_H_COSITED) != 0;
  const bool on_top = (site & GST_VIDEO_CHROMA_SITE_V_COSITED) != 0;
  return (on_top ? 2 : 0) + (on_left ? 0 : 1);
}

}  // namespace

std::span<const InputFormat> input_formats() { return kFormats; }

const InputFormat& input_format(GstVideoFormat format) {
  for (const InputFormat& known : kFormats) {
    if (known.format == format) return known;
  }
  throw Error(Error::Kind::Input,
              std::string("Unsupported input format ") + gst_video_format_to_string(format));
}

h264::Colour colour_of(const GstVideoColorimetry& colorimetry, GstVideoChromaSite site) {
  return {
      .primaries = static_cast<int>(gst_video_color_primaries_to_iso(colorimetry.primaries)),
      .transfer = static_cast<int>(gst_video_transfer_function_to_iso(colorimetry.transfer)),
      .matrix = static_cast<int>(gst_video_color_matrix_to_iso(colorimetry.matrix)),
      .full_range = colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255,
      .chroma_location = chroma_location(site),
  };
}

GstVideoChromaSite stated_chroma_site(const GstVideoCodecState& state) {
  const bool stated = gst_structure_has_field(gst_caps_get_structure(state.caps, 0), "chroma-site") != FALSE;
  return stated ? state.info.chroma_site : GST_VIDEO_CHROMA_SITE_UNKNOWN;
}

}  // namespace cudah264::gst
