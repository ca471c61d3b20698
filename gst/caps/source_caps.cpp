#include "gst/caps/source_caps.h"

#include <gst/pbutils/codec-utils.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <vector>

#include "gst/caps/formats.h"

namespace cudah264::gst {
namespace {

constexpr const char* kHigh444 = "high-4:4:4";
// The best compression first.
constexpr const char* kProfiles[] = {
    "high", "progressive-high", "main", "constrained-high", "constrained-baseline", "baseline", kHigh444};
constexpr int kFullChromaIdc = 3;

// The texts that a field allows. None where it is absent, and so allows all.
std::vector<std::string> texts_of(const GstStructure* structure, const char* field) {
  const GValue* value = gst_structure_get_value(structure, field);
  if (value == nullptr) return {};
  if (G_VALUE_HOLDS_STRING(value)) return {g_value_get_string(value)};
  std::vector<std::string> texts;
  for (guint index = 0; GST_VALUE_HOLDS_LIST(value) && index < gst_value_list_get_size(value); ++index) {
    const GValue* entry = gst_value_list_get_value(value, index);
    if (G_VALUE_HOLDS_STRING(entry)) texts.emplace_back(g_value_get_string(entry));
  }
  return texts;
}

bool allows(const GstStructure* structure, const char* field, const std::string& text) {
  const std::vector<std::string> texts = texts_of(structure, field);
  return texts.empty() || std::find(texts.begin(), texts.end(), text) != texts.end();
}

const char* best_profile(const GstStructure* wanted) {
  for (const char* profile : kProfiles) {
    if (allows(wanted, "profile", profile)) return profile;
  }
  return kProfiles[0];
}

// The value of the option chroma-format.
const char* asked_chroma(const GstStructure* wanted) {
  if (!allows(wanted, "chroma-format", "4:2:0")) return "4:4:4";
  return allows(wanted, "chroma-format", "4:4:4") ? "auto" : "4:2:0";
}

bool gets_high_444(const GstStructure* wanted, bool lossless) {
  if (!allows(wanted, "profile", kHigh444)) return false;
  return lossless || std::string_view(best_profile(wanted)) == kHigh444 ||
         !allows(wanted, "chroma-format", "4:2:0");
}

// Level 1b lies between 1 and 1.1.
long level_rank(const std::string& level) {
  return level == "1b" ? 21 : std::lround(20 * g_ascii_strtod(level.c_str(), nullptr));
}

// Downstream's own spelling of the stream's level; failing that, the highest that it takes.
std::string level_to_state(const GstStructure* wanted, const std::string& coded) {
  std::vector<std::string> levels = texts_of(wanted, "level");
  if (levels.empty()) return coded;
  std::ranges::sort(levels, {}, level_rank);
  const auto holding = std::ranges::lower_bound(levels, level_rank(coded), {}, level_rank);
  return holding != levels.end() ? *holding : levels.back();
}

// Those of downstream's levels that the library knows, with commas.
std::string known_levels(cudah264_encoder* encoder, const GstStructure* wanted) {
  std::string list;
  for (const std::string& level : texts_of(wanted, "level")) {
    const cudah264_status status = cudah264_set_option(encoder, "level", level.c_str());
    if (status == CUDAH264_ERROR_OPTION) continue;
    check(status);
    list.append(level).append(",");
  }
  return list;
}

// What downstream asks RGB to become. All is unknown where the stream cannot be that.
GstVideoColorimetry asked_colorimetry(const GstStructure* wanted, bool full_chroma) {
  const Owned<GstStructure> fixed = own(gst_structure_copy(wanted));
  gst_structure_fixate_field(fixed.get(), "colorimetry");
  const char* name = gst_structure_get_string(fixed.get(), "colorimetry");
  GstVideoColorimetry asked{};
  const bool usable = name != nullptr && gst_video_colorimetry_from_string(&asked, name) != FALSE &&
                      (full_chroma || asked.matrix != GST_VIDEO_COLOR_MATRIX_RGB) &&
                      asked.matrix != GST_VIDEO_COLOR_MATRIX_UNKNOWN;
  return usable ? asked : GstVideoColorimetry{};
}

// GStreamer has several names for some code points, so the input's stay where it has any.
GstVideoColorimetry coded_colorimetry(const GstVideoInfo& input, const cudah264_colour& coded) {
  GstVideoColorimetry colorimetry = input.colorimetry;
  // YUV that claims the RGB matrix says nothing.
  if (colorimetry.matrix == GST_VIDEO_COLOR_MATRIX_RGB) colorimetry.matrix = GST_VIDEO_COLOR_MATRIX_UNKNOWN;
  if (!GST_VIDEO_INFO_IS_RGB(&input)) return colorimetry;
  colorimetry.range =
      coded.range == CUDAH264_RANGE_FULL ? GST_VIDEO_COLOR_RANGE_0_255 : GST_VIDEO_COLOR_RANGE_16_235;
  colorimetry.matrix = gst_video_color_matrix_from_iso(coded.matrix);
  if (colorimetry.transfer == GST_VIDEO_TRANSFER_UNKNOWN)
    colorimetry.transfer = gst_video_transfer_function_from_iso(coded.transfer);
  if (colorimetry.primaries == GST_VIDEO_COLOR_PRIMARIES_UNKNOWN)
    colorimetry.primaries = gst_video_color_primaries_from_iso(coded.primaries);
  return colorimetry;
}

bool is_hdr(const GstVideoInfo& info) {
  return info.colorimetry.transfer == GST_VIDEO_TRANSFER_SMPTE2084 ||
         info.colorimetry.transfer == GST_VIDEO_TRANSFER_ARIB_STD_B67;
}

bool takes_picture(const GstStructure* wanted, const cudah264_stream_info& stream) {
  const Owned<GstStructure> ours = own(gst_structure_new("video/x-h264", "width", G_TYPE_INT, stream.width,
                                                         "height", G_TYPE_INT, stream.height, nullptr));
  return gst_structure_can_intersect(wanted, ours.get()) != FALSE;
}

bool has_full_chroma(const Agreement& agreement) {
  return agreement.stream.chroma_format_idc == kFullChromaIdc;
}

std::string matrix_option(GstVideoColorMatrix matrix) {
  if (matrix == GST_VIDEO_COLOR_MATRIX_UNKNOWN) return "auto";
  return matrix == GST_VIDEO_COLOR_MATRIX_RGB ? "rgb" : std::to_string(gst_video_color_matrix_to_iso(matrix));
}

void write_caps(const GstStructure* wanted, Agreement& agreement) {
  // The record's bytes 1 to 3 are the SPS's profile, constraints and level.
  const uint8_t* record = agreement.stream.avc_record;
  const char* profile = gst_codec_utils_h264_get_profile(&record[1], 3);
  const std::string coded = gst_codec_utils_h264_get_level(&record[1], 3);
  const std::string level = level_to_state(wanted, coded);
  if (level_rank(level) < level_rank(coded)) {
    agreement.level_warning = "The stream needs level " + coded + ", but downstream takes at most " + level +
                              ". The caps say " + level + " and the SPS says " + coded;
  }

  agreement.caps = own(gst_caps_new_simple(
      "video/x-h264", "stream-format", G_TYPE_STRING, agreement.byte_stream ? "byte-stream" : "avc",
      "alignment", G_TYPE_STRING, "au", "profile", G_TYPE_STRING,
      allows(wanted, "profile", profile) ? profile : best_profile(wanted), "level", G_TYPE_STRING,
      level.c_str(), "chroma-format", G_TYPE_STRING, has_full_chroma(agreement) ? "4:4:4" : "4:2:0",
      nullptr));
  for (const char* depth : {"bit-depth-luma", "bit-depth-chroma"})
    gst_caps_set_value(agreement.caps.get(), depth, gst_structure_get_value(wanted, depth));
  if (agreement.byte_stream) return;
  const Owned<GstBuffer> codec_data = own(gst_buffer_new_memdup(record, agreement.stream.avc_record_size));
  gst_caps_set_simple(agreement.caps.get(), "codec_data", GST_TYPE_BUFFER, codec_data.get(), nullptr);
}

// The stream that one structure of downstream's caps would get.
Agreement offer(cudah264_encoder* encoder, const GstVideoCodecState& input,
                const PropertySnapshot& properties, const GstStructure* wanted, bool lossless) {
  const GstVideoInfo& info = input.info;
  Agreement agreement{.format = format_of(input),
                      .stream = CUDAH264_INIT(cudah264_stream_info),
                      .byte_stream = allows(wanted, "stream-format", "byte-stream"),
                      .maps_tones = properties.tone_map && is_hdr(info)};
  const GstVideoColorimetry asked = GST_VIDEO_INFO_IS_RGB(&info) && !agreement.maps_tones
                                        ? asked_colorimetry(wanted, gets_full_chroma(wanted, lossless))
                                        : GstVideoColorimetry{};
  const bool is_asked = asked.matrix != GST_VIDEO_COLOR_MATRIX_UNKNOWN;
  if (is_asked) {
    agreement.format.colour.primaries = static_cast<int>(gst_video_color_primaries_to_iso(asked.primaries));
    agreement.format.colour.transfer = static_cast<int>(gst_video_transfer_function_to_iso(asked.transfer));
  }
  agreement.options = {{"profile", gets_high_444(wanted, lossless) ? kHigh444 : best_profile(wanted)},
                       {"chroma-format", asked_chroma(wanted)},
                       {"stream-format", agreement.byte_stream ? "byte-stream" : "avc"},
                       {"colour-matrix", matrix_option(asked.matrix)},
                       {"colour-range", asked.range == GST_VIDEO_COLOR_RANGE_0_255 ? "full"
                                        : is_asked                                 ? "limited"
                                                                                   : "auto"},
                       {"level", known_levels(encoder, wanted)}};
  agreement.apply(encoder);
  check(cudah264_describe(encoder, &agreement.format, &agreement.stream));
  // The element has a warning of its own for that, which also says what becomes of the caps.
  if (agreement.stream.exceeds_level != 0) agreement.options.back().second.clear();

  agreement.colorimetry = is_asked ? asked : coded_colorimetry(info, agreement.stream.colour);
  const bool keeps_chroma = GST_VIDEO_INFO_IS_YUV(&info) && GST_VIDEO_FORMAT_INFO_H_SUB(info.finfo, 1) == 1;
  agreement.chroma_site = keeps_chroma ? stated_chroma_site(input) : GST_VIDEO_CHROMA_SITE_MPEG2;
  if (agreement.maps_tones) {
    gst_video_colorimetry_from_string(&agreement.colorimetry, GST_VIDEO_COLORIMETRY_BT709);
    agreement.chroma_site = GST_VIDEO_CHROMA_SITE_MPEG2;
  }
  if (has_full_chroma(agreement)) agreement.chroma_site = GST_VIDEO_CHROMA_SITE_UNKNOWN;
  write_caps(wanted, agreement);
  return agreement;
}

// Higher is better. A payloader that names levels refuses codec_data with any but the one that it offered.
int merit(const Agreement& agreement, const PropertySnapshot& properties, const GstStructure* wanted) {
  const bool names_levels = gst_structure_has_field(wanted, "level") != FALSE;
  // 4:4:4 is for a receiver that takes nothing else, or for a lossless stream.
  const int coding = agreement.stream.lossless != 0 ? 8 : has_full_chroma(agreement) ? 0 : 4;
  return coding + (agreement.level_warning.empty() ? 2 : 0) +
         (agreement.byte_stream && (properties.prefer_byte_stream || names_levels) ? 1 : 0);
}

}  // namespace

bool asks_for_lossless(const PropertySnapshot& properties) {
  const EncoderHandle encoder = create_encoder();
  properties.apply(encoder.get());
  const cudah264_format any{.size = sizeof any, .width = 16, .height = 16};
  auto stream = CUDAH264_INIT(cudah264_stream_info);
  // Settings that are refused get their error when the caps arrive.
  const cudah264_status status = cudah264_describe(encoder.get(), &any, &stream);
  return status != CUDAH264_ERROR_OPTION && check(status) == CUDAH264_OK && stream.lossless != 0;
}

bool gets_full_chroma(const GstStructure* wanted, bool lossless) {
  return gets_high_444(wanted, lossless) && allows(wanted, "chroma-format", "4:4:4");
}

bool gets_gbr(const GstStructure* wanted, bool lossless) {
  return asked_colorimetry(wanted, gets_full_chroma(wanted, lossless)).matrix == GST_VIDEO_COLOR_MATRIX_RGB;
}

void Agreement::apply(cudah264_encoder* encoder) const {
  for (const auto& [name, value] : options) check(cudah264_set_option(encoder, name, value.c_str()));
}

Owned<GstCaps> source_template_caps() {
  std::string profiles;
  for (const char* profile : kProfiles) profiles += (profiles.empty() ? "" : ", ") + std::string(profile);
  const std::string text = "video/x-h264, width = " GST_VIDEO_SIZE_RANGE ", height = " GST_VIDEO_SIZE_RANGE
                           ", framerate = " GST_VIDEO_FPS_RANGE
                           ", stream-format = { byte-stream, avc }, alignment = au, profile = { " +
                           profiles +
                           " }, chroma-format = (string) { 4:2:0, 4:4:4 }, interlace-mode = progressive";
  // h264parse's depths are unsigned, and those that people type are signed. A list cannot hold both types.
  std::string all;
  for (const char* luma : {", bit-depth-luma = (uint) 8", ", bit-depth-luma = (int) 8"}) {
    for (const char* chroma : {", bit-depth-chroma = (uint) 8; ", ", bit-depth-chroma = (int) 8; "})
      all.append(text).append(luma).append(chroma);
  }
  return own(gst_caps_from_string(all.c_str()));
}

Owned<GstCaps> downstream_caps(GstPad* source_pad) {
  const Owned<GstCaps> ours = own(gst_pad_get_pad_template_caps(source_pad));
  const Owned<GstCaps> theirs = own(gst_pad_peer_query_caps(source_pad, nullptr));
  return own(gst_caps_intersect_full(theirs.get(), ours.get(), GST_CAPS_INTERSECT_FIRST));
}

Agreement agree(cudah264_encoder* encoder, const GstVideoCodecState& input,
                const PropertySnapshot& properties, const GstCaps* downstream) {
  std::optional<Agreement> best;
  int best_merit = -1;
  const bool lossless = asks_for_lossless(properties);
  std::string stream = "8-bit 4:2:0 or 4:4:4 H.264 in whole progressive frames";
  for (guint index = 0; index < gst_caps_get_size(downstream); ++index) {
    const GstStructure* wanted = gst_caps_get_structure(downstream, index);
    if (!allows(wanted, "chroma-format", "4:2:0") && !allows(wanted, "profile", kHigh444)) continue;
    Agreement candidate = offer(encoder, input, properties, wanted, lossless);
    stream = "pictures of " + std::to_string(candidate.stream.width) + "x" +
             std::to_string(candidate.stream.height);
    if (!takes_picture(wanted, candidate.stream)) continue;
    const int candidate_merit = merit(candidate, properties, wanted);
    if (candidate_merit <= best_merit) continue;
    best_merit = candidate_merit;
    best = std::move(candidate);
  }
  if (!best) throw Failure(CUDAH264_ERROR_OPTION, "Downstream does not take " + stream);
  best->apply(encoder);
  return std::move(*best);
}

}  // namespace cudah264::gst
