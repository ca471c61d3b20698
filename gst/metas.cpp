#include "gst/metas.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace cudah264::gst {
namespace {

constexpr const char* kFrameMeta = "GstCudaH264FrameMeta";

template <class Meta, class Visit>
void for_each_meta(GstBuffer* buffer, GType api, const Visit& visit) {
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta_filtered(buffer, &position, api))
    visit(*reinterpret_cast<Meta*>(meta));
}

#if GST_CHECK_VERSION(1, 22, 0)
// x264 signs its streams, and decoders pass that on. It would not be true of ours.
bool is_x264_banner(const GstVideoSEIUserDataUnregisteredMeta& meta) {
  return std::string_view(reinterpret_cast<const char*>(meta.data), meta.size).starts_with("x264 - core ");
}
#endif

// Other encoders each read a structure of their own name, such as "roi/vaapi". Any name serves here.
int delta_qp_of(const GstVideoRegionOfInterestMeta& meta) {
  constexpr int kMostDelta = 51;
  for (const GList* link = meta.params; link != nullptr; link = link->next) {
    int delta = 0;
    if (gst_structure_get_int(GST_STRUCTURE(link->data), "delta-qp", &delta) != FALSE) {
      return std::clamp(delta, -kMostDelta, kMostDelta);
    }
  }
  return 0;
}

bool has_tag(const GstMeta* meta, const char* tag) {
  return gst_meta_api_type_has_tag(meta->info->api, g_quark_from_static_string(tag)) != FALSE;
}

bool travels_on(const GstMeta* meta, const PropertySnapshot& properties) {
  const GType api = meta->info->api;
  if (api == GST_VIDEO_CAPTION_META_API_TYPE) return properties.captions != CaptionMode::InsertAndDrop;
  return meta->info->transform_func != nullptr && api != GST_VIDEO_CROP_META_API_TYPE &&
         !has_tag(meta, "memory") && !has_tag(meta, "memory-reference") &&
         api != GST_PARENT_BUFFER_META_API_TYPE;
}

}  // namespace

SeiMessages sei_from_metas(GstBuffer* buffer, CaptionMode captions) {
  SeiMessages sei;
  const auto add = [&](cudah264_sei_kind kind, std::vector<uint8_t> payload) {
    const std::vector<uint8_t>& kept = sei.payloads.emplace_back(std::move(payload));
    sei.messages.push_back({kind, kept.data(), kept.size()});
  };
  for_each_meta<GstVideoCaptionMeta>(buffer, GST_VIDEO_CAPTION_META_API_TYPE, [&](const auto& meta) {
    if (captions == CaptionMode::Disabled || meta.caption_type != GST_VIDEO_CAPTION_TYPE_CEA708_RAW) return;
    add(CUDAH264_SEI_CAPTIONS, {meta.data, meta.data + meta.size});
  });
#if GST_CHECK_VERSION(1, 22, 0)
  for_each_meta<GstVideoSEIUserDataUnregisteredMeta>(
      buffer, GST_VIDEO_SEI_USER_DATA_UNREGISTERED_META_API_TYPE, [&](const auto& meta) {
        if (is_x264_banner(meta)) return;
        std::vector<uint8_t> payload(std::begin(meta.uuid), std::end(meta.uuid));
        payload.insert(payload.end(), meta.data, meta.data + meta.size);
        add(CUDAH264_SEI_USER_DATA, std::move(payload));
      });
#endif
  return sei;
}

std::vector<cudah264_region> regions_from_metas(GstBuffer* buffer, const GstVideoRectangle& visible) {
  const auto inside = [](int64_t position, int side) {
    return static_cast<int>(std::clamp<int64_t>(position, 0, side));
  };
  std::vector<cudah264_region> regions;
  for_each_meta<GstVideoRegionOfInterestMeta>(
      buffer, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE, [&](const auto& meta) {
        const int64_t x = int64_t{meta.x} - visible.x;
        const int64_t y = int64_t{meta.y} - visible.y;
        cudah264_region region{
            .x = inside(x, visible.w), .y = inside(y, visible.h), .delta_qp = delta_qp_of(meta)};
        region.width = inside(x + meta.w, visible.w) - region.x;
        region.height = inside(y + meta.h, visible.h) - region.y;
        if (region.width > 0 && region.height > 0) regions.push_back(region);
      });
  return regions;
}

Owned<GstBuffer> metas_alone(GstBuffer* buffer, const GstVideoInfo& input, const cudah264_stream_info& coded,
                             const PropertySnapshot& properties) {
  Owned<GstBuffer> kept = own(gst_buffer_new());
  gpointer position = nullptr;
  while (GstMeta* meta = gst_buffer_iterate_meta(buffer, &position)) {
    if (!travels_on(meta, properties)) continue;
    if (properties.scales() && has_tag(meta, GST_META_TAG_VIDEO_SIZE_STR)) {
      GstVideoInfo from = input;
      GstVideoInfo to = input;
      to.width = coded.width;
      to.height = coded.height;
      GstVideoMetaTransform scale{&from, &to};
      meta->info->transform_func(kept.get(), meta, buffer, gst_video_meta_transform_scale_get_quark(),
                                 &scale);
    } else {
      GstMetaTransformCopy whole{FALSE, 0, static_cast<gsize>(-1)};
      meta->info->transform_func(kept.get(), meta, buffer, _gst_meta_transform_copy, &whole);
    }
  }
  return kept;
}

// Parsers and payloaders pass on a meta that has no tags.
void register_frame_meta() {
  const gchar* tags[] = {nullptr};
  if (gst_meta_get_info(kFrameMeta) == nullptr)
    gst_meta_register_custom(kFrameMeta, tags, nullptr, nullptr, nullptr);
}

void add_frame_meta(GstBuffer* buffer, const cudah264_packet& packet) {
  gst_structure_set(gst_custom_meta_get_structure(gst_buffer_add_custom_meta(buffer, kFrameMeta)),
                    "temporal-layer", G_TYPE_INT, packet.temporal_layer, "repairs", G_TYPE_BOOLEAN,
                    packet.repairs, nullptr);
}

}  // namespace cudah264::gst
