#include "gst/caps/announce.h"

namespace cudah264::gst {
namespace {

void set_output_state(GstVideoEncoder* element, const Agreement& agreement, GstVideoCodecState* input) {
  const Owned<GstVideoCodecState> output =
      own(gst_video_encoder_set_output_state(element, gst_caps_copy(agreement.caps.get()), input));
  const OutputPicture& picture = agreement.picture;
  GstVideoInfo& info = output->info;
  info.width = picture.format.width;
  info.height = picture.format.height;
  info.par_n = picture.format.pixel_aspect.numerator;
  info.par_d = picture.format.pixel_aspect.denominator;
  info.colorimetry = picture.colorimetry;
  info.chroma_site = picture.chroma_site;
  info.interlace_mode = GST_VIDEO_INTERLACE_MODE_PROGRESSIVE;
}

void set_tags(GstVideoEncoder* element, const RateTargets& rate) {
  const Owned<GstTagList> tags = own(gst_tag_list_new(GST_TAG_ENCODER, "cudah264enc", nullptr));
  const auto add_bitrate = [&](const char* tag, int kbps) {
    if (kbps > 0) gst_tag_list_add(tags.get(), GST_TAG_MERGE_REPLACE, tag, 1000U * kbps, nullptr);
  };
  if (rate.mode == RateMode::ConstantBitrate || rate.mode == RateMode::VariableBitrate) {
    add_bitrate(GST_TAG_NOMINAL_BITRATE, rate.bitrate_kbps);
    add_bitrate(GST_TAG_MAXIMUM_BITRATE,
                rate.mode == RateMode::ConstantBitrate ? rate.bitrate_kbps : rate.max_bitrate_kbps);
  }
  gst_video_encoder_merge_tags(element, tags.get(), GST_TAG_MERGE_REPLACE);
}

}  // namespace

GstClockTime nominal_duration(const h264::VideoFormat& format) {
  const h264::Fraction rate = format.frame_rate_or_usual();
  return gst_util_uint64_scale_int_ceil(GST_SECOND, rate.denominator, rate.numerator);
}

void announce(GstVideoEncoder* element, const Agreement& agreement, GstVideoCodecState* input) {
  set_output_state(element, agreement, input);
  set_tags(element, agreement.options.rate);

  const StreamInfo& stream = agreement.stream;
  const GstClockTime duration = nominal_duration(agreement.picture.format);
  gst_video_encoder_set_latency(element, duration * stream.held_frames,
                                duration * stream.max_frames_in_flight);
}

}  // namespace cudah264::gst
