#include "cuda/device/gpu_launcher.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <string>

#include "common/support/portable.h"

namespace cudah264 {
namespace {

// A launch with so many items for each multiprocessor fills the GPU, and does better through its own entry.
constexpr int kFillingItems = 24;

}  // namespace

const LoadedKernel& Launcher::find(const KernelEntry& entry, bool batched) {
  const auto known = loaded_.find({&entry, batched});
  if (known != loaded_.end()) return known->second;
  return loaded_.emplace(std::pair(&entry, batched), context_.load(entry, batched)).first->second;
}

void Launcher::launch(const KernelEntry& entry, std::span<const Launch> launches, CUstream stream,
                      int priority) {
  std::array<int, kMostBatched> items{};
  std::ranges::transform(launches, items.begin(), &Launch::items);
  const int all_items = std::reduce(items.begin(), items.end());
  const auto count = static_cast<int>(launches.size());
  if (count > 1 && all_items / count >= kFillingItems * context_.limits().multiprocessors) {
    for (const Launch& one : launches) launch(entry, {&one, 1}, stream, priority);
    return;
  }

  for (int i = 0; i < count; ++i)
    std::memcpy(&arguments_.at(i * entry.argument_bytes), launches[i].kernel, entry.argument_bytes);
  std::array<void*, 2> arguments{arguments_.data(), items.data()};
  const LoadedKernel& code = find(entry, count > 1);
  const int warps =
      code.forced ? code.warps_per_block
                  : spread_warps_per_block(context_.limits(), code.needs, code.warps_per_block, all_items);
  CUlaunchAttribute attribute{};
  attribute.id = CU_LAUNCH_ATTRIBUTE_PRIORITY;
  attribute.value.priority = priority;
  CUlaunchConfig config{};
  config.gridDimX = divide_up(std::ranges::max(items), warps / code.needs.warps_per_item);
  config.gridDimY = count;
  config.blockDimX = warps * kLanes;
  config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.sharedMemBytes = code.needs.block_scratch_bytes(warps);
  config.hStream = stream;
  config.attrs = &attribute;
  config.numAttrs = 1;
  const CUresult result = driver().cuLaunchKernelEx(&config, code.function, arguments.data(), nullptr);
  if (result != CUDA_SUCCESS) fail(result, std::string("launch the kernel ") + entry.name);
}

}  // namespace cudah264
