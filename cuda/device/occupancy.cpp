#include "cuda/device/occupancy.h"

#include <algorithm>
#include <array>
#include <utility>

#include "common/support/portable.h"
#include "cuda/warp/kernel_entry.h"

namespace cudah264 {
namespace {

// Since Volta, each of four schedulers has a quarter of the registers, and deals them to warps in 256s.
constexpr int kSchedulers = 4;
constexpr int kRegisterGranule = 256;

// Among sizes that hold equally many warps. Small blocks take longer to hand out, and a large one keeps its
// place until its slowest warp ends.
constexpr std::array<int, kMaxWarpsPerBlock> kSizesByPreference{4, 2, 3, 8, 6, 5, 7, 1};

}  // namespace

Occupancy predict_occupancy(const GpuLimits& gpu, const KernelNeeds& kernel, int warps_per_block) {
  const int scratch_bytes = kernel.block_scratch_bytes(warps_per_block);
  if (scratch_bytes > gpu.block_shared_bytes) return {0, "shared memory"};
  const int block_bytes =
      round_up(std::max(1, scratch_bytes + gpu.reserved_shared_bytes), gpu.shared_granule_bytes);
  const int warp_registers = round_up(std::max(1, kernel.registers) * kLanes, kRegisterGranule);

  const std::array<std::pair<int, const char*>, 4> blocks_by_resource{{
      {gpu.warps / warps_per_block, "warps"},
      {gpu.registers / kSchedulers / warp_registers * kSchedulers / warps_per_block, "registers"},
      {gpu.shared_bytes / block_bytes, "shared memory"},
      {gpu.blocks, "blocks"},
  }};
  const auto [blocks, resource] =
      std::ranges::min(blocks_by_resource, {}, [](const auto& limit) { return limit.first; });
  return {blocks * warps_per_block, resource};
}

int best_warps_per_block(const GpuLimits& gpu, const KernelNeeds& kernel) {
  if (kernel.warps_per_item > 1) return kernel.warps_per_item;
  return std::ranges::max(kSizesByPreference, {},
                          [&](int warps) { return predict_occupancy(gpu, kernel, warps).resident_warps; });
}

int spread_warps_per_block(const GpuLimits& gpu, const KernelNeeds& kernel, int best, int items) {
  return kernel.warps_per_item > 1 ? best : std::clamp(items / gpu.multiprocessors, 1, best);
}

}  // namespace cudah264
