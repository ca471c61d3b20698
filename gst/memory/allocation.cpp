#include "gst/memory/allocation.h"

#include <algorithm>

#include "gst/caps/sink_caps.h"
#include "gst/memory/pinned_pool.h"

namespace cudah264::gst {
namespace {

// Pinned memory cannot be swapped, and a process may hold dozens of live streams. A file's decoder keeps
// many frames of its own, and each that is not pinned costs a copy.
constexpr size_t kLiveBudgetBytes = size_t{24} << 20;
constexpr size_t kFileBudgetBytes = size_t{192} << 20;
constexpr size_t kLeastPinnedFrames = 4;

// Whatever makes CUDAMemory has a context already, and the encoder will follow it there.
Owned<GstBufferPool> cuda_pool(GstVideoEncoder* element, const Placement& placement) {
  std::optional<CudaContext> context = upstream_cuda_context(GST_VIDEO_ENCODER_SINK_PAD(element));
  if (!context) context = placement.current().shared;
  return context && placement.may_use(*context) ? new_cuda_pool(*context) : nullptr;
}

bool add_pool(GstQuery* query, GstBufferPool* pool, GstCaps* caps, guint size) {
  GstStructure* wanted = gst_buffer_pool_get_config(pool);
  gst_buffer_pool_config_set_params(wanted, caps, size, 0, 0);
  gst_buffer_pool_config_add_option(wanted, GST_BUFFER_POOL_OPTION_VIDEO_META);
  if (gst_buffer_pool_set_config(pool, wanted) == FALSE) return false;
  // A CUDA pool widens the rows.
  gst_buffer_pool_config_get_params(own(gst_buffer_pool_get_config(pool)).get(), nullptr, &size, nullptr,
                                    nullptr);
  gst_query_add_allocation_pool(query, pool, size, 0, 0);
  return true;
}

}  // namespace

bool propose_allocation(GstVideoEncoder* element, GstQuery* query, const Placement& placement, bool live) {
  GstCaps* caps = nullptr;
  gst_query_parse_allocation(query, &caps, nullptr);
  GstVideoInfo info;
  if (caps == nullptr || gst_video_info_from_caps(&info, caps) == FALSE) return false;

  const bool on_device =
      gst_caps_features_contains(gst_caps_get_features(caps, 0), kCudaMemoryFeature) != FALSE;
  const size_t budget = std::max(live ? kLiveBudgetBytes : kFileBudgetBytes, kLeastPinnedFrames * info.size);
  const Owned<GstBufferPool> pool =
      on_device ? cuda_pool(element, placement) : new_pinned_pool(placement.current().handle, budget);
  if (pool && !add_pool(query, pool.get(), caps, static_cast<guint>(info.size))) return false;

  for (const GType meta :
       {GST_VIDEO_META_API_TYPE, GST_VIDEO_CROP_META_API_TYPE, GST_VIDEO_REGION_OF_INTEREST_META_API_TYPE}) {
    gst_query_add_allocation_meta(query, meta, nullptr);
  }
  return true;
}

}  // namespace cudah264::gst
