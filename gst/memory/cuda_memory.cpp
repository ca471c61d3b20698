#include "gst/memory/cuda_memory.h"

#if GST_CHECK_VERSION(1, 24, 0)
#include <gst/cuda/gstcuda.h>
#else
#include <gst/cuda/gstcudabufferpool.h>
#include <gst/cuda/gstcudautils.h>

// From 1.24 on, mapping does not wait for the stream that writes the memory. A plugin that was built against
// 1.22 may be loaded there, and then finds these.
extern "C" {
struct GstCudaStream;
[[gnu::weak, gnu::visibility("default")]] GstCudaStream* gst_cuda_memory_get_stream(GstCudaMemory* memory);
[[gnu::weak, gnu::visibility("default")]] CUstream gst_cuda_stream_get_handle(GstCudaStream* stream);
}
#endif

namespace cudah264::gst {
namespace {

GstCudaMemory* cuda_memory_of(GstBuffer* buffer) {
  if (gst_buffer_n_memory(buffer) != 1) return nullptr;
  GstMemory* memory = gst_buffer_peek_memory(buffer, 0);
  return gst_is_cuda_memory(memory) != FALSE ? GST_CUDA_MEMORY_CAST(memory) : nullptr;
}

void* stream_of(GstCudaMemory* memory) {
#if !GST_CHECK_VERSION(1, 24, 0)
  if (gst_cuda_memory_get_stream == nullptr) return nullptr;
#endif
  GstCudaStream* stream = gst_cuda_memory_get_stream(memory);
  return stream != nullptr ? gst_cuda_stream_get_handle(stream) : nullptr;
}

CudaContext hold(GstCudaContext* context) {
  guint device_id = 0;
  g_object_get(context, "cuda-device-id", &device_id, nullptr);
  return {.object = std::shared_ptr<void>(gst_object_ref(context), gst_object_unref),
          .handle = gst_cuda_context_get_handle(context),
          .device_id = static_cast<int>(device_id)};
}

std::optional<CudaContext> unwrap(const GstContext* context) {
  if (context == nullptr) return std::nullopt;
  const GValue* value = gst_structure_get_value(gst_context_get_structure(context), GST_CUDA_CONTEXT_TYPE);
  if (value == nullptr || !G_VALUE_HOLDS_OBJECT(value)) return std::nullopt;
  gpointer object = g_value_get_object(value);
  if (!GST_IS_CUDA_CONTEXT(object)) return std::nullopt;
  return hold(GST_CUDA_CONTEXT_CAST(object));
}

}  // namespace

bool built_with_cuda_memory() { return true; }

bool cuda_memory_usable() {
  static const bool usable = gst_cuda_load_library() != FALSE;
  return usable;
}

std::optional<CudaView> cuda_view(GstBuffer* buffer) {
  GstCudaMemory* memory = cuda_memory_of(buffer);
  if (memory == nullptr) return std::nullopt;
  return CudaView{.context_handle = gst_cuda_context_get_handle(memory->context),
                  .stream = stream_of(memory),
                  .info = &memory->info,
                  .map_flags = static_cast<GstMapFlags>(GST_MAP_READ | GST_MAP_CUDA)};
}

std::optional<CudaContext> cuda_context_of(GstBuffer* buffer) {
  GstCudaMemory* memory = cuda_memory_of(buffer);
  if (memory == nullptr) return std::nullopt;
  return hold(memory->context);
}

std::optional<CudaContext> request_cuda_context(GstElement* element) {
  const auto given = [&] {
    return unwrap(own(gst_element_get_context(element, GST_CUDA_CONTEXT_TYPE)).get());
  };
  if (std::optional<CudaContext> context = given()) return context;
  gst_element_post_message(element, gst_message_new_need_context(GST_OBJECT(element), GST_CUDA_CONTEXT_TYPE));
  return given();
}

std::optional<CudaContext> upstream_cuda_context(GstPad* sink_pad) {
  const Owned<GstQuery> query = own(gst_query_new_context(GST_CUDA_CONTEXT_TYPE));
  if (gst_pad_peer_query(sink_pad, query.get()) == FALSE) return std::nullopt;
  GstContext* context = nullptr;
  gst_query_parse_context(query.get(), &context);
  return unwrap(context);
}

bool answer_cuda_context_query(GstElement* element, GstQuery* query, const CudaContext& context) {
  return gst_cuda_handle_context_query(element, query, GST_CUDA_CONTEXT_CAST(context.object.get())) != FALSE;
}

Owned<GstBufferPool> new_cuda_pool(const CudaContext& context) {
  gst_cuda_memory_init_once();
  return own(gst_cuda_buffer_pool_new(GST_CUDA_CONTEXT_CAST(context.object.get())));
}

}  // namespace cudah264::gst
