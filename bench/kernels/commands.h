// What kernel-bench can do. Each throws where it fails.
#pragma once

#include <string>

#include "bench/json.h"
#include "common/pipeline/device_context.h"
#include "common/pipeline/image.h"
#include "cuda/kernels/primitives/tiles.h"

namespace cudah264::bench {

// The time that each form of each forward transform takes over a 1080p frame's residual. Fails where a
// form's coefficients are not the matrix's.
Json time_transforms(DeviceContext& context);

// Each kernel's resources, and at each block size the resident warps by the model and by the driver.
Json describe_occupancy(DeviceContext& context);

// For a frame of a Y4M clip, CABAC's bins, its time on one thread, and that of its arithmetic coder
// alone. Both times are with warm caches.
Json time_entropy(const std::shared_ptr<DeviceContext>& context, const std::string& path, int frames,
                  Options options);

// Passes raw I420 frames from standard input to standard output, through what precedes the encoder.
void filter_frames(DeviceContext& context, Extent in, Extent out, const Filters& filters, FieldOrder order);

}  // namespace cudah264::bench
