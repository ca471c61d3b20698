// How many warps of a kernel a multiprocessor holds, and the block size that follows from that.
#pragma once

namespace cudah264 {

struct GpuLimits {
  int multiprocessors = 0;
  // Of one multiprocessor.
  int warps = 0;
  int blocks = 0;
  int registers = 0;
  int shared_bytes = 0;
  // Of one block.
  int block_shared_bytes = 0;
  int reserved_shared_bytes = 0;  // What the driver adds.
  int shared_granule_bytes = 0;
};

struct KernelNeeds {
  int registers = 0;  // A thread.
  int warps_per_item = 1;
  int scratch_bytes = 0;  // An item.

  [[nodiscard]] int block_scratch_bytes(int warps_per_block) const {
    return warps_per_block / warps_per_item * scratch_bytes;
  }
};

struct Occupancy {
  int resident_warps = 0;       // On one multiprocessor; 0 where a block does not fit.
  const char* limited_by = "";  // "warps", "registers", "shared memory" or "blocks".
};

Occupancy predict_occupancy(const GpuLimits& gpu, const KernelNeeds& kernel, int warps_per_block);

// The block size for a grid that fills the GPU.
int best_warps_per_block(const GpuLimits& gpu, const KernelNeeds& kernel);

// That, or less where `items` would otherwise leave multiprocessors empty.
int spread_warps_per_block(const GpuLimits& gpu, const KernelNeeds& kernel, int best, int items);

}  // namespace cudah264
