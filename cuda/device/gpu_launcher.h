// Puts kernels into streams, alone or with the arguments of several launches.
#pragma once

#include <array>
#include <cstddef>
#include <map>
#include <span>
#include <utility>

#include "cuda/device/gpu_context.h"
#include "cuda/device/hardware.h"

namespace cudah264 {

// For one thread at a time, which has made the context current.
class Launcher {
 public:
  explicit Launcher(const GpuContext& context) : context_(context) {}

  void launch(const KernelEntry& entry, std::span<const Launch> launches, CUstream stream, int priority);

 private:
  const LoadedKernel& find(const KernelEntry& entry, bool batched);

  const GpuContext& context_;
  std::map<std::pair<const KernelEntry*, bool>, LoadedKernel> loaded_;
  std::array<std::byte, kMostArgumentBytes> arguments_{};
};

}  // namespace cudah264
