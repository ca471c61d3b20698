// All that the element asks of gstreamer-cuda. In a build without it, no buffer is CUDAMemory.
#pragma once

#include <gst/video/video.h>

#include <memory>
#include <optional>

#include "gst/handles.h"

namespace cudah264::gst {

// A GstCudaContext.
struct CudaContext {
  std::shared_ptr<void> object;
  void* handle = nullptr;  // Its CUcontext.
  int device_id = 0;
};

// How to read a buffer that is one block of CUDAMemory.
struct CudaView {
  void* context_handle = nullptr;
  void* stream = nullptr;              // The CUstream that writes it; null for the default one.
  const GstVideoInfo* info = nullptr;  // The block's own layout, for a buffer without a video meta.
  GstMapFlags map_flags = GST_MAP_READ;
};

bool built_with_cuda_memory();

// Whether gstreamer-cuda has found the driver.
bool cuda_memory_usable();

std::optional<CudaView> cuda_view(GstBuffer* buffer);
std::optional<CudaContext> cuda_context_of(GstBuffer* buffer);

// The context that the application or the pipeline has for `element`, after asking them for one.
std::optional<CudaContext> request_cuda_context(GstElement* element);
std::optional<CudaContext> upstream_cuda_context(GstPad* sink_pad);

bool answer_cuda_context_query(GstElement* element, GstQuery* query, const CudaContext& context);

Owned<GstBufferPool> new_cuda_pool(const CudaContext& context);

}  // namespace cudah264::gst
