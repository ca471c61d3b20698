#include "gst/caps/announce.h"

namespace cudah264::gst {
namespace {

void set_output_state(GstVideoEncoder* element, const Agreement& agreement, GstVideoCodecState* input) {
  // The base class copies what it finds in this.
  GstVideoCodecState reference = *input;
  if (agreement.maps_tones) {
    reference.mastering_display_info = nullptr;
    reference.content_light_level = nullptr;
  }
  const Owned<GstVideoCodecState> output =
      own(gst_video_encoder_set_output_state(element, gst_caps_copy(agreement.caps.get()), &reference));
  GstVideoInfo& info = output->info;
  info.width = agreement.stream.width;
  info.height = agreement.stream.height;
  info.par_n = agreement.stream.pixel_aspect.numerator;
  info.par_d = agreement.stream.pixel_aspect.denominator;
  info.colorimetry = agreement.colorimetry;
  info.chroma_site = agreement.chroma_site;
  info.interlace_mode = GST_VIDEO_INTERLACE_MODE_PROGRESSIVE;
}

void set_tags(GstVideoEncoder* element, const cudah264_stream_info& stream) {
  const Owned<GstTagList> tags = own(gst_tag_list_new(GST_TAG_ENCODER, "cudah264enc", nullptr));
  const auto add_bitrate = [&](const char* tag, int kbps) {
    if (kbps > 0) gst_tag_list_add(tags.get(), GST_TAG_MERGE_REPLACE, tag, 1000U * kbps, nullptr);
  };
  if (stream.average_kbps > 0) {
    add_bitrate(GST_TAG_NOMINAL_BITRATE, stream.average_kbps);
    add_bitrate(GST_TAG_MAXIMUM_BITRATE, stream.peak_kbps);
  }
  gst_video_encoder_merge_tags(element, tags.get(), GST_TAG_MERGE_REPLACE);
}

// By the caps' frame rate, or a guess where they have none.
GstClockTime nominal_duration(const GstVideoInfo& info) {
  constexpr int kUsualFrameRate = 30;
  return info.fps_n > 0 ? gst_util_uint64_scale_int_ceil(GST_SECOND, info.fps_d, info.fps_n)
                        : gst_util_uint64_scale_int_ceil(GST_SECOND, 1, kUsualFrameRate);
}

}  // namespace

void announce(GstVideoEncoder* element, const Agreement& agreement, GstVideoCodecState* input) {
  set_output_state(element, agreement, input);
  set_tags(element, agreement.stream);

  const cudah264_stream_info& stream = agreement.stream;
  const GstClockTime duration = nominal_duration(input->info);
  gst_video_encoder_set_latency(element, duration * stream.held_frames, duration * stream.most_in_flight);
}

}  // namespace cudah264::gst
