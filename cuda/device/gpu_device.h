// The Device of a CUDA context.
#pragma once

#include <memory>

#include "cuda/device/device.h"
#include "cuda/device/gpu_context.h"

namespace cudah264 {

// With CUDAH264_SERIAL=1 in the environment, its queues are one stream and every launch is timed.
std::unique_ptr<Device> open_gpu_device(const std::shared_ptr<GpuContext>& context);

}  // namespace cudah264
