// The dispatcher's Hardware in a CUDA context: a channel is a stream, and a fence is an event.
#pragma once

#include <memory>

#include "cuda/device/gpu_context.h"
#include "cuda/device/hardware.h"

namespace cudah264 {

std::unique_ptr<Hardware> make_gpu_hardware(std::shared_ptr<GpuContext> context);

}  // namespace cudah264
