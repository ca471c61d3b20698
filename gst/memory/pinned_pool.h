// A buffer pool whose frames the GPU reads in place.
#pragma once

#include <cstddef>
#include <memory>

#include "cuda/backends.h"
#include "gst/handles.h"

namespace cudah264::gst {

// Grows on demand and never blocks. Once `budget_bytes` are pinned, further buffers are ordinary memory.
Owned<GstBufferPool> new_pinned_pool(std::shared_ptr<DeviceContext> context, size_t budget_bytes);

// Whether all of the buffer is memory that such a pool pinned in `context`.
bool is_pinned_in(GstBuffer* buffer, const DeviceContext& context);

}  // namespace cudah264::gst
