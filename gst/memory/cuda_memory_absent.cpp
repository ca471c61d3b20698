// Stands in for cuda_memory.cpp in a build without gstreamer-cuda.
#include "gst/memory/cuda_memory.h"

namespace cudah264::gst {

bool built_with_cuda_memory() { return false; }
bool cuda_memory_usable() { return false; }
std::optional<CudaView> cuda_view(GstBuffer* /*buffer*/) { return std::nullopt; }
std::optional<CudaContext> cuda_context_of(GstBuffer* /*buffer*/) { return std::nullopt; }
std::optional<CudaContext> request_cuda_context(GstElement* /*element*/) { return std::nullopt; }
std::optional<CudaContext> upstream_cuda_context(GstPad* /*sink_pad*/) { return std::nullopt; }
bool answer_cuda_context_query(GstElement* /*element*/, GstQuery* /*query*/, const CudaContext& /*context*/) {
  return false;
}
Owned<GstBufferPool> new_cuda_pool(const CudaContext& /*context*/) { return nullptr; }

}  // namespace cudah264::gst
