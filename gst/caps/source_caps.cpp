#include "gst/caps/source_caps.h"

#include <gst/pbutils/codec-utils.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "common/h264/headers/parameter_sets.h"
#include "common/support/error.h"

namespace cudah264::gst {
namespace {

struct NamedProfile {
  const char* name;
  h264::Profile tools;
};

// The best compression first.
constexpr NamedProfile kProfiles[] = {
    {"high", h264::Profile::High},
    {"main", h264::Profile::Main},
    {"constrained-high", h264::Profile::ConstrainedHigh},
    {"constrained-baseline", h264::Profile::ConstrainedBaseline},
    {"baseline", h264::Profile::ConstrainedBaseline},
};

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

const NamedProfile& best_profile(const GstStructure* wanted) {
  for (const NamedProfile& profile : kProfiles) {
    if (allows(wanted, "profile", profile.name)) return profile;
  }
  return kProfiles[0];
}

// Level 1b lies between 1 and 1.1.
int level_rank(const std::string& level) {
  return level == "1b" ? 21 : 2 * gst_codec_utils_h264_get_level_idc(level.c_str());
}

// The lowest level that downstream takes and that holds the stream; failing that, the highest that it takes.
std::string level_to_state(const GstStructure* wanted, const std::string& needed) {
  std::vector<std::string> levels = texts_of(wanted, "level");
  if (levels.empty()) return needed;
  std::ranges::sort(levels, {}, level_rank);
  const auto holding = std::ranges::lower_bound(levels, level_rank(needed), {}, level_rank);
  return holding != levels.end() ? *holding : levels.back();
}

bool takes_picture(const GstStructure* wanted, const h264::VideoFormat& format) {
  const Owned<GstStructure> ours = own(gst_structure_new("video/x-h264", "width", G_TYPE_INT, format.width,
                                                         "height", G_TYPE_INT, format.height, nullptr));
  return gst_structure_can_intersect(wanted, ours.get()) != FALSE;
}

Agreement offer(const OutputPicture& picture, const Settings& settings, const GstStructure* wanted) {
  const NamedProfile& asked = best_profile(wanted);
  const bool byte_stream = allows(wanted, "stream-format", "byte-stream");

  Agreement agreement{.options = settings.options, .picture = picture};
  agreement.options.format = picture.format;
  agreement.options.profile = asked.tools;
  agreement.options.nal_format = byte_stream ? h264::NalFormat::ByteStream : h264::NalFormat::Avc;
  agreement.stream = resolve(agreement.options).stream;

  // The record's bytes 1 to 3 are the SPS's profile, constraints and level.
  const std::vector<uint8_t> record = h264::avc_configuration(agreement.stream.sequence);
  const char* profile = gst_codec_utils_h264_get_profile(&record[1], 3);
  const std::string needed = gst_codec_utils_h264_get_level(&record[1], 3);
  const std::string level = level_to_state(wanted, needed);
  if (level_rank(level) < level_rank(needed)) {
    agreement.level_warning = "The stream needs level " + needed + ", but downstream takes at most " + level +
                              ". The caps say " + level + " and the SPS says " + needed;
  }

  agreement.caps = own(gst_caps_new_simple("video/x-h264", "stream-format", G_TYPE_STRING,
                                           byte_stream ? "byte-stream" : "avc", "alignment", G_TYPE_STRING,
                                           "au", "profile", G_TYPE_STRING,
                                           allows(wanted, "profile", profile) ? profile : asked.name, "level",
                                           G_TYPE_STRING, level.c_str(), nullptr));
  if (!byte_stream) {
    const Owned<GstBuffer> codec_data = own(gst_buffer_new_memdup(record.data(), record.size()));
    gst_caps_set_simple(agreement.caps.get(), "codec_data", GST_TYPE_BUFFER, codec_data.get(), nullptr);
  }
  return agreement;
}

// Higher is better. A payloader that names levels refuses codec_data with any but the one that it offered.
int merit(const Agreement& agreement, const Settings& settings, const GstStructure* wanted) {
  const bool names_levels = gst_structure_has_field(wanted, "level") != FALSE;
  const bool byte_stream = agreement.options.nal_format == h264::NalFormat::ByteStream;
  return (agreement.level_warning.empty() ? 2 : 0) +
         (byte_stream && (settings.prefer_byte_stream || names_levels) ? 1 : 0);
}

}  // namespace

Owned<GstCaps> source_template_caps() {
  std::string profiles;
  for (const NamedProfile& profile : kProfiles)
    profiles += (profiles.empty() ? "" : ", ") + std::string(profile.name);
  const std::string text = "video/x-h264, width = " GST_VIDEO_SIZE_RANGE ", height = " GST_VIDEO_SIZE_RANGE
                           ", framerate = " GST_VIDEO_FPS_RANGE
                           ", stream-format = { byte-stream, avc }, alignment = au, profile = { " +
                           profiles + " }";
  return own(gst_caps_from_string(text.c_str()));
}

Owned<GstCaps> downstream_caps(GstPad* source_pad) {
  const Owned<GstCaps> ours = own(gst_pad_get_pad_template_caps(source_pad));
  const Owned<GstCaps> theirs = own(gst_pad_peer_query_caps(source_pad, nullptr));
  return own(gst_caps_intersect_full(theirs.get(), ours.get(), GST_CAPS_INTERSECT_FIRST));
}

Agreement agree(const GstVideoCodecState& input, const Settings& settings, const GstCaps* downstream) {
  std::optional<Agreement> best;
  int best_merit = -1;
  std::string stream = "8-bit 4:2:0 H.264 in whole access units";
  for (guint index = 0; index < gst_caps_get_size(downstream); ++index) {
    const GstStructure* wanted = gst_caps_get_structure(downstream, index);
    const OutputPicture picture = output_picture(input, settings, wanted);
    stream =
        "pictures of " + std::to_string(picture.format.width) + "x" + std::to_string(picture.format.height);
    if (!takes_picture(wanted, picture.format)) continue;
    Agreement candidate = offer(picture, settings, wanted);
    const int candidate_merit = merit(candidate, settings, wanted);
    if (candidate_merit <= best_merit) continue;
    best_merit = candidate_merit;
    best = std::move(candidate);
  }
  if (!best) throw Error(Error::Kind::Settings, "Downstream does not take " + stream);
  return std::move(*best);
}

}  // namespace cudah264::gst
