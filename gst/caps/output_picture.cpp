#include "gst/caps/output_picture.h"

#include <algorithm>

#include "common/h264/tables/levels.h"
#include "gst/caps/formats.h"
#include "gst/handles.h"

namespace cudah264::gst {
namespace {

int round_up_to_even(int side) { return side + side % 2; }

// The even number nearest to given * other / along.
int in_proportion(int given, int other, int along) {
  const guint64 halves = gst_util_uint64_scale_int_round(given, other, 2 * along);
  return 2 * static_cast<int>(std::clamp<guint64>(halves, 1, G_MAXINT / 4));
}

void choose_size(const GstVideoInfo& input, const Settings& settings, h264::VideoFormat& format) {
  h264::check_picture_size(input.width, input.height);
  const int width = round_up_to_even(settings.scales() ? settings.output_width : input.width);
  const int height = round_up_to_even(settings.scales() ? settings.output_height : input.height);
  format.width = width != 0 ? width : in_proportion(height, input.width, input.height);
  format.height = height != 0 ? height : in_proportion(width, input.height, input.width);
  h264::check_picture_size(format.width, format.height);

  format.pixel_aspect = {input.par_n, input.par_d};
  if (settings.output_width == 0 || settings.output_height == 0) return;
  // As videoscale does, keep the picture's shape on the screen by changing the pixels'.
  h264::Fraction aspect;
  if (gst_util_fraction_multiply(input.par_n, input.par_d, input.width * format.height,
                                 input.height * format.width, &aspect.numerator,
                                 &aspect.denominator) != FALSE) {
    format.pixel_aspect = aspect;
  }
}

GstVideoColorimetry colorimetry_for_rgb(const GstVideoInfo& input, int coded_height,
                                        const GstStructure* wanted) {
  GstVideoColorimetry colorimetry = input.colorimetry;
  colorimetry.range = GST_VIDEO_COLOR_RANGE_16_235;
  // What players assume where they ignore the VUI.
  colorimetry.matrix = coded_height > 576 ? GST_VIDEO_COLOR_MATRIX_BT709 : GST_VIDEO_COLOR_MATRIX_BT601;

  const Owned<GstStructure> fixed = own(gst_structure_copy(wanted));
  gst_structure_fixate_field(fixed.get(), "colorimetry");
  const char* name = gst_structure_get_string(fixed.get(), "colorimetry");
  GstVideoColorimetry asked;
  const bool usable = name != nullptr && gst_video_colorimetry_from_string(&asked, name) != FALSE &&
                      asked.matrix != GST_VIDEO_COLOR_MATRIX_RGB &&
                      asked.matrix != GST_VIDEO_COLOR_MATRIX_UNKNOWN;
  return usable ? asked : colorimetry;
}

}  // namespace

OutputPicture output_picture(const GstVideoCodecState& input, const Settings& settings,
                             const GstStructure* wanted) {
  const GstVideoInfo& info = input.info;
  OutputPicture picture;
  choose_size(info, settings, picture.format);
  if (info.fps_n > 0) picture.format.frame_rate = {info.fps_n, info.fps_d};

  picture.colorimetry = GST_VIDEO_INFO_IS_RGB(&info)
                            ? colorimetry_for_rgb(info, picture.format.height, wanted)
                            : info.colorimetry;
  // H.264 allows the RGB matrix only in 4:4:4.
  if (picture.colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_RGB)
    picture.colorimetry.matrix = GST_VIDEO_COLOR_MATRIX_UNKNOWN;
  const bool keeps_chroma = GST_VIDEO_INFO_IS_YUV(&info) && GST_VIDEO_FORMAT_INFO_H_SUB(info.finfo, 1) == 1;
  picture.chroma_site = keeps_chroma ? stated_chroma_site(input) : GST_VIDEO_CHROMA_SITE_MPEG2;
  picture.format.colour = colour_of(picture.colorimetry, picture.chroma_site);
  return picture;
}

}  // namespace cudah264::gst
