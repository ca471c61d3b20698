#include "gst/caps/sink_caps.h"

#include <algorithm>
#include <string>
#include <vector>

#include "gst/caps/formats.h"
#include "gst/caps/source_caps.h"

namespace cudah264::gst {
namespace {

enum class Family { Any, Coded420, Coded444, ExactRgb, Yuv, Rgb };

bool belongs(const InputFormat& input, Family family) {
  if (family == Family::Any) return true;
  if (family == Family::Coded420) return input.format == GST_VIDEO_FORMAT_I420;
  if (family == Family::Coded444) return input.format == GST_VIDEO_FORMAT_Y444;
  const GstVideoFormatInfo* info = gst_video_format_get_info(input.format);
  const bool rgb = GST_VIDEO_FORMAT_INFO_IS_RGB(info);
  if (family == Family::ExactRgb) return rgb && info->bits == 8 && !GST_VIDEO_FORMAT_INFO_HAS_ALPHA(info);
  return rgb == (family == Family::Rgb);
}

Owned<GstStructure> raw_video(Family family) {
  std::string formats;
  for (const InputFormat& input : input_formats()) {
    if (!belongs(input, family)) continue;
    formats += (formats.empty() ? "" : ", ") + std::string(gst_video_format_to_string(input.format));
  }
  const std::string text = "video/x-raw, format = { " + formats +
                           " }, width = " GST_VIDEO_SIZE_RANGE ", height = " GST_VIDEO_SIZE_RANGE
                           ", framerate = " GST_VIDEO_FPS_RANGE;
  return own(gst_structure_from_string(text.c_str(), nullptr));
}

void copy_field(const GstStructure* from, const char* name, GstStructure* to) {
  if (const GValue* value = gst_structure_get_value(from, name)) gst_structure_set_value(to, name, value);
}

bool takes_bt709(const GstStructure* wanted) {
  const Owned<GstStructure> ours = own(
      gst_structure_new("video/x-h264", "colorimetry", G_TYPE_STRING, GST_VIDEO_COLORIMETRY_BT709, nullptr));
  return gst_structure_can_intersect(wanted, ours.get()) != FALSE;
}

// CUDAMemory comes first, so that elements that can give either keep their frames on the GPU.
Owned<GstCaps> in_each_memory(Owned<GstCaps> system, bool cuda_memory) {
  if (!cuda_memory) return system;
  Owned<GstCaps> caps = own(gst_caps_copy(system.get()));
  gst_caps_set_features_simple(caps.get(), gst_caps_features_from_string(kCudaMemoryFeature));
  gst_caps_append(caps.get(), system.release());
  return caps;
}

}  // namespace

Owned<GstCaps> sink_template_caps(bool cuda_memory) {
  return in_each_memory(own(gst_caps_new_full(raw_video(Family::Any).release(), nullptr)), cuda_memory);
}

Owned<GstCaps> sink_caps(const GstCaps* downstream, bool cuda_memory, const PropertySnapshot& properties,
                         GstCaps* filter) {
  const bool lossless = asks_for_lossless(properties);
  std::vector<const GstStructure*> structures;
  for (guint index = 0; index < gst_caps_get_size(downstream); ++index)
    structures.push_back(gst_caps_get_structure(downstream, index));
  // Those that agree() prefers come first.
  std::ranges::stable_partition(
      structures, [&](const GstStructure* wanted) { return gets_full_chroma(wanted, lossless) == lossless; });

  Owned<GstCaps> caps = own(gst_caps_new_empty());
  for (const GstStructure* wanted : structures) {
    const auto offer = [&](Family family, const char* colorimetry = nullptr) {
      Owned<GstStructure> raw = raw_video(family);
      copy_field(wanted, "framerate", raw.get());
      if (!properties.scales()) {
        for (const char* name : {"width", "height", "pixel-aspect-ratio"})
          copy_field(wanted, name, raw.get());
      }
      if (family != Family::Rgb && family != Family::ExactRgb) copy_field(wanted, "colorimetry", raw.get());
      if (colorimetry != nullptr)
        gst_structure_set(raw.get(), "colorimetry", G_TYPE_STRING, colorimetry, nullptr);
      caps = own(gst_caps_merge_structure(caps.release(), raw.release()));
    };
    if (gets_gbr(wanted, lossless)) {
      offer(Family::ExactRgb);
      offer(Family::Rgb);
      continue;
    }
    // On their own and first, since the order within a list does not survive a caps filter.
    if (gets_full_chroma(wanted, lossless)) {
      offer(Family::Coded444);
      offer(Family::ExactRgb);
    } else {
      offer(Family::Coded420);
    }
    // YUV keeps its colours, so they must be the ones that are wanted. RGB can become any.
    if (gst_structure_has_field(wanted, "colorimetry") != FALSE) {
      offer(Family::Yuv);
      offer(Family::Rgb);
      if (properties.tone_map && takes_bt709(wanted)) {
        offer(Family::Yuv, GST_VIDEO_COLORIMETRY_BT2100_PQ);
        offer(Family::Yuv, GST_VIDEO_COLORIMETRY_BT2100_HLG);
      }
    } else {
      offer(Family::Any);
    }
  }
  caps = in_each_memory(std::move(caps), cuda_memory);
  if (filter == nullptr) return caps;
  // In our order, so that a source that can make anything makes the format that is coded.
  return own(gst_caps_intersect_full(caps.get(), filter, GST_CAPS_INTERSECT_FIRST));
}

}  // namespace cudah264::gst
