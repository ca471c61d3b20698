// A buffer pool whose frames the GPU reads in place.
#pragma once

#include <cstddef>
#include <memory>

#include "gst/handles.h"
#include "gst/library.h"

namespace cudah264::gst {

// Grows on demand and never blocks. Once `budget_bytes` are pinned, further buffers are ordinary memory.
Owned<GstBufferPool> new_pinned_pool(DeviceHandle device, size_t budget_bytes);

// Whether all of the buffer is memory that such a pool pinned for `device`.
bool is_pinned_in(GstBuffer* buffer, const cudah264_device& device);

}  // namespace cudah264::gst
