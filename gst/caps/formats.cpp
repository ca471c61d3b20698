#include "gst/caps/formats.h"

#include <algorithm>
#include <string>

namespace cudah264::gst {
namespace {

constexpr InputFormat kFormats[] = {
    {GST_VIDEO_FORMAT_I420, CUDAH264_I420},
    {GST_VIDEO_FORMAT_YV12, CUDAH264_I420},
    {GST_VIDEO_FORMAT_NV12, CUDAH264_NV12},
    {GST_VIDEO_FORMAT_YUY2, CUDAH264_YUY2},
    {GST_VIDEO_FORMAT_UYVY, CUDAH264_UYVY},
    {GST_VIDEO_FORMAT_Y42B, CUDAH264_Y42B},
    {GST_VIDEO_FORMAT_Y444, CUDAH264_Y444},
    {GST_VIDEO_FORMAT_P010_10LE, CUDAH264_P010},
    {GST_VIDEO_FORMAT_P012_LE, CUDAH264_P016},
    {GST_VIDEO_FORMAT_P016_LE, CUDAH264_P016},
    {GST_VIDEO_FORMAT_Y444_16LE, CUDAH264_Y444_16},
    {GST_VIDEO_FORMAT_BGRx, CUDAH264_BGRX},
    {GST_VIDEO_FORMAT_BGRA, CUDAH264_BGRX},
    {GST_VIDEO_FORMAT_RGBx, CUDAH264_RGBX},
    {GST_VIDEO_FORMAT_RGBA, CUDAH264_RGBX},
    {GST_VIDEO_FORMAT_xRGB, CUDAH264_XRGB},
    {GST_VIDEO_FORMAT_ARGB, CUDAH264_XRGB},
    {GST_VIDEO_FORMAT_xBGR, CUDAH264_XBGR},
    {GST_VIDEO_FORMAT_ABGR, CUDAH264_XBGR},
    {GST_VIDEO_FORMAT_RGB, CUDAH264_RGB},
    {GST_VIDEO_FORMAT_BGR, CUDAH264_BGR},
    {GST_VIDEO_FORMAT_GRAY8, CUDAH264_GRAY8},
    // The rest of what x264enc and nvh264enc take, and of what NVDEC makes.
    {GST_VIDEO_FORMAT_I420_10LE, CUDAH264_I420_10},
    {GST_VIDEO_FORMAT_I422_10LE, CUDAH264_I422_10},
    {GST_VIDEO_FORMAT_Y444_10LE, CUDAH264_Y444_10},
    {GST_VIDEO_FORMAT_VUYA, CUDAH264_VUYA},
    {GST_VIDEO_FORMAT_GBR, CUDAH264_RGB_PLANAR},
#if GST_CHECK_VERSION(1, 24, 0)
    {GST_VIDEO_FORMAT_GBR_16LE, CUDAH264_RGB_PLANAR_16},
#endif
};

constexpr guint32 kMasteringUnitsPerNit = 10000;

// Figure E-1.
int chroma_location(GstVideoChromaSite site) {
  if (site == GST_VIDEO_CHROMA_SITE_UNKNOWN) return 0;
  const bool on_left = (site & GST_VIDEO_CHROMA_SITE_H_COSITED) != 0;
  const bool on_top = (site & GST_VIDEO_CHROMA_SITE_V_COSITED) != 0;
  return (on_top ? 2 : 0) + (on_left ? 0 : 1);
}

}  // namespace

std::span<const InputFormat> input_formats() { return kFormats; }

cudah264_format format_of(const GstVideoCodecState& input) {
  const GstVideoInfo& info = input.info;
  const InputFormat* known = std::ranges::find(kFormats, GST_VIDEO_INFO_FORMAT(&info), &InputFormat::format);
  if (known == std::end(kFormats))
    throw Failure(CUDAH264_ERROR_INPUT,
                  std::string("Unsupported input format ") + GST_VIDEO_INFO_NAME(&info));
  const GstVideoColorimetry& colorimetry = info.colorimetry;
  GstVideoContentLightLevel content{};
  GstVideoMasteringDisplayInfo mastering{};
  gst_video_content_light_level_from_caps(&content, input.caps);
  gst_video_mastering_display_info_from_caps(&mastering, input.caps);
  return {.size = sizeof(cudah264_format),
          .pixels = known->pixels,
          .width = info.width,
          .height = info.height,
          .frame_rate = {info.fps_n, info.fps_d},
          .pixel_aspect = {info.par_n, info.par_d},
          .colour = {.primaries = static_cast<int>(gst_video_color_primaries_to_iso(colorimetry.primaries)),
                     .transfer = static_cast<int>(gst_video_transfer_function_to_iso(colorimetry.transfer)),
                     .matrix = static_cast<int>(gst_video_color_matrix_to_iso(colorimetry.matrix)),
                     .range = colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255    ? CUDAH264_RANGE_FULL
                              : colorimetry.range == GST_VIDEO_COLOR_RANGE_16_235 ? CUDAH264_RANGE_LIMITED
                                                                                  : CUDAH264_RANGE_USUAL,
                     .chroma_location = chroma_location(stated_chroma_site(input))},
          .has_alpha = GST_VIDEO_INFO_HAS_ALPHA(&info),
          .content_peak_nits = content.max_content_light_level,
          .mastering_peak_nits =
              static_cast<int32_t>(mastering.max_display_mastering_luminance / kMasteringUnitsPerNit)};
}

Owned<GstCaps> with_whole_colorimetry(const GstCaps* caps) {
  if (gst_caps_is_fixed(caps) == FALSE) return nullptr;
  const char* text = gst_structure_get_string(gst_caps_get_structure(caps, 0), "colorimetry");
  GstVideoColorimetry stated;
  GstVideoInfo info;
  if (text == nullptr || gst_video_colorimetry_from_string(&stated, text) == FALSE ||
      gst_video_info_from_caps(&info, caps) == FALSE) {
    return nullptr;
  }
  GstVideoColorimetry whole = info.colorimetry;
  if (stated.range != GST_VIDEO_COLOR_RANGE_UNKNOWN) whole.range = stated.range;
  if (stated.transfer != GST_VIDEO_TRANSFER_UNKNOWN) whole.transfer = stated.transfer;
  if (stated.primaries != GST_VIDEO_COLOR_PRIMARIES_UNKNOWN) whole.primaries = stated.primaries;
  if (gst_video_colorimetry_is_equal(&whole, &info.colorimetry) != FALSE) return nullptr;
  Owned<GstCaps> mended = own(gst_caps_copy(caps));
  gst_caps_set_simple(mended.get(), "colorimetry", G_TYPE_STRING,
                      own(gst_video_colorimetry_to_string(&whole)).get(), nullptr);
  return mended;
}

GstVideoChromaSite stated_chroma_site(const GstVideoCodecState& state) {
  const bool stated = gst_structure_has_field(gst_caps_get_structure(state.caps, 0), "chroma-site") != FALSE;
  return stated ? state.info.chroma_site : GST_VIDEO_CHROMA_SITE_UNKNOWN;
}

}  // namespace cudah264::gst
