#include <stdexcept>
#include <vector>

#include "tests/bench/driver/json.h"
#include "tests/bench/kernels/commands.h"

#ifdef CUDAH264_HAVE_CUDA
#include "cuda/device/gpu_context.h"
#include "tests/bench/kernels/transforms.h"
#endif

namespace cudah264::bench {

#ifdef CUDAH264_HAVE_CUDA
namespace {

std::string describe_block(const GpuContext& gpu, const LoadedKernel& kernel, int warps) {
  const Occupancy model = predict_occupancy(gpu.limits(), kernel.needs, warps);
  int blocks = 0;
  if (model.resident_warps > 0) {
    const GpuContext::Current current(gpu);
    check(driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel.function, 32 * warps,
                                                               kernel.needs.block_scratch_bytes(warps)),
          "ask the driver for a kernel's occupancy");
  }
  return json::object({{"warps_per_block", std::to_string(warps)},
                       {"model_warps", std::to_string(model.resident_warps)},
                       {"limited_by", json::text(model.limited_by)},
                       {"driver_warps", std::to_string(blocks * warps)}});
}

std::string describe_kernel(const GpuContext& gpu, const KernelEntry& entry) {
  const LoadedKernel kernel = gpu.load(entry);
  const int team = kernel.needs.warps_per_item;
  std::vector<std::string> blocks;
  for (int warps = team; warps <= (team > 1 ? team : kMaxWarpsPerBlock); ++warps) {
    blocks.push_back(describe_block(gpu, kernel, warps));
  }
  return json::object({{"kernel", json::text(entry.name)},
                       {"registers", std::to_string(kernel.needs.registers)},
                       {"scratch_bytes", std::to_string(kernel.needs.scratch_bytes)},
                       {"local_bytes", std::to_string(kernel.local_bytes)},
                       {"warps_per_item", std::to_string(team)},
                       {"chosen_warps_per_block", std::to_string(kernel.warps_per_block)},
                       {"blocks", json::array(blocks)}});
}

}  // namespace
#endif

std::string describe_occupancy([[maybe_unused]] DeviceContext& context) {
#ifdef CUDAH264_HAVE_CUDA
  if (const auto* gpu = dynamic_cast<const GpuContext*>(&context)) {
    std::vector<std::string> kernels;
    for (const KernelListing* listing = KernelListing::first; listing != nullptr; listing = listing->next) {
      const bool own = std::string_view(listing->entry().name) == Transform<4, Form::Matrix>::kName;
      if (!own) kernels.push_back(describe_kernel(*gpu, listing->entry()));
    }
    return json::object({{"device", json::text(gpu->name())},
                         {"multiprocessors", std::to_string(gpu->limits().multiprocessors)},
                         {"most_warps", std::to_string(gpu->limits().warps)},
                         {"kernels", json::array(kernels)}});
  }
#endif
  throw std::runtime_error("only a GPU has occupancy");
}

}  // namespace cudah264::bench
