#include <stdexcept>
#include <vector>

#include "bench/kernels/commands.h"

#ifdef CUDAH264_HAVE_CUDA
#include "bench/kernels/transforms.h"
#include "cuda/device/shared_gpu.h"
#endif

namespace cudah264::bench {

#ifdef CUDAH264_HAVE_CUDA
namespace {

Json describe_block(const GpuContext& gpu, const LoadedKernel& kernel, int warps) {
  const Occupancy model = predict_occupancy(gpu.limits(), kernel.needs, warps);
  int blocks = 0;
  if (model.resident_warps > 0) {
    const GpuContext::Current current(gpu);
    check(driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel.function, 32 * warps,
                                                               kernel.needs.block_scratch_bytes(warps)),
          "ask the driver for a kernel's occupancy");
  }
  return {{"warps_per_block", warps},
          {"model_warps", model.resident_warps},
          {"limited_by", model.limited_by},
          {"driver_warps", blocks * warps}};
}

Json describe_kernel(const GpuContext& gpu, const KernelEntry& entry) {
  const LoadedKernel kernel = gpu.load(entry);
  const int team = kernel.needs.warps_per_item;
  std::vector<Json> blocks;
  for (int warps = team; warps <= (team > 1 ? team : kMaxWarpsPerBlock); ++warps) {
    blocks.push_back(describe_block(gpu, kernel, warps));
  }
  return {{"kernel", entry.name},
          {"registers", kernel.needs.registers},
          {"scratch_bytes", kernel.needs.scratch_bytes},
          {"local_bytes", kernel.local_bytes},
          {"warps_per_item", team},
          {"chosen_warps_per_block", kernel.warps_per_block},
          {"blocks", blocks}};
}

}  // namespace
#endif

Json describe_occupancy([[maybe_unused]] DeviceContext& context) {
#ifdef CUDAH264_HAVE_CUDA
  if (const auto* shared = dynamic_cast<const SharedGpu*>(&context)) {
    const GpuContext* gpu = &shared->context();
    std::vector<Json> kernels;
    for (const KernelListing* listing = KernelListing::first; listing != nullptr; listing = listing->next) {
      const bool own = std::string_view(listing->entry().name) == Transform<4, Form::Matrix>::kName;
      if (!own) kernels.push_back(describe_kernel(*gpu, listing->entry()));
    }
    return {{"device", gpu->name()},
            {"multiprocessors", gpu->limits().multiprocessors},
            {"most_warps", gpu->limits().warps},
            {"kernels", kernels}};
  }
#endif
  throw std::runtime_error("only a GPU has occupancy");
}

}  // namespace cudah264::bench
