// What the sink pad takes.
#pragma once

#include "gst/handles.h"
#include "gst/properties/properties.h"

namespace cudah264::gst {

inline constexpr const char* kCudaMemoryFeature = "memory:CUDAMemory";

Owned<GstCaps> sink_template_caps(bool cuda_memory);

// The input that can lead to something that downstream takes. `filter` may be null.
Owned<GstCaps> sink_caps(const GstCaps* downstream, bool cuda_memory, const PropertySnapshot& properties,
                         GstCaps* filter);

}  // namespace cudah264::gst
