#include "cuda/device/occupancy.h"

#include <gtest/gtest.h>

#ifdef CUDAH264_HAVE_CUDA
#include <cuda_occupancy.h>
#endif

namespace cudah264 {
namespace {

constexpr GpuLimits kHopper{.multiprocessors = 132,
                            .warps = 64,
                            .blocks = 32,
                            .registers = 65536,
                            .shared_bytes = 228 * 1024,
                            .block_shared_bytes = 227 * 1024,
                            .reserved_shared_bytes = 1024,
                            .shared_granule_bytes = 128};

TEST(Occupancy, NamesTheResourceThatRunsOutFirst) {
  const auto predict = [](int registers, int scratch_bytes, int warps_per_block) {
    const Occupancy occupancy = predict_occupancy(kHopper, {registers, 1, scratch_bytes}, warps_per_block);
    return std::to_string(occupancy.resident_warps) + " by " + occupancy.limited_by;
  };
  EXPECT_EQ(predict(24, 0, 4), "64 by warps");
  EXPECT_EQ(predict(24, 0, 1), "32 by blocks");
  EXPECT_EQ(predict(96, 0, 4), "20 by registers");
  EXPECT_EQ(predict(32, 8192, 4), "24 by shared memory");
  EXPECT_EQ(predict(32, 32768, 8), "0 by shared memory");
}

TEST(Occupancy, ChoosesTheBlockThatHoldsMostWarps) {
  EXPECT_EQ(best_warps_per_block(kHopper, {32, 1, 0}), 4);
  EXPECT_EQ(best_warps_per_block(kHopper, {32, 1, 8192}), 7);
  EXPECT_EQ(best_warps_per_block(kHopper, {32, 1, 200 * 1024}), 1);
  EXPECT_EQ(best_warps_per_block(kHopper, {32, 16, 1024}), 16);
}

TEST(Occupancy, SpreadsASmallGridButNeverSplitsATeam) {
  EXPECT_EQ(spread_warps_per_block(kHopper, {32, 1, 0}, 4, 68), 1);
  EXPECT_EQ(spread_warps_per_block(kHopper, {32, 1, 0}, 4, 300), 2);
  EXPECT_EQ(spread_warps_per_block(kHopper, {32, 1, 0}, 4, 8160), 4);
  EXPECT_EQ(spread_warps_per_block(kHopper, {32, 4, 0}, 4, 68), 4);
}

#ifdef CUDAH264_HAVE_CUDA
TEST(Occupancy, AgreesWithTheToolkitsCalculator) {
  cudaOccDeviceProp gpu;
  gpu.computeMajor = 9;
  gpu.maxThreadsPerBlock = 1024;
  gpu.maxThreadsPerMultiprocessor = kHopper.warps * 32;
  gpu.regsPerBlock = gpu.regsPerMultiprocessor = kHopper.registers;
  gpu.warpSize = 32;
  gpu.sharedMemPerBlock = size_t{48} * 1024;
  gpu.sharedMemPerMultiprocessor = kHopper.shared_bytes;
  gpu.sharedMemPerBlockOptin = kHopper.block_shared_bytes;
  gpu.reservedSharedMemPerBlock = kHopper.reserved_shared_bytes;
  gpu.numSms = kHopper.multiprocessors;
  const cudaOccDeviceState state;
  cudaOccFuncAttributes kernel;
  kernel.maxThreadsPerBlock = 256;
  kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  kernel.maxDynamicSharedSizeBytes = kHopper.block_shared_bytes;

  for (kernel.numRegs = 16; kernel.numRegs < 256; kernel.numRegs += 7) {
    for (const int scratch_bytes : {0, 16, 1040, 3600, 7168, 20000}) {
      for (int warps = 1; warps <= 8; ++warps) {
        cudaOccResult result{};
        ASSERT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &gpu, &kernel, &state, 32 * warps,
                                                          static_cast<size_t>(scratch_bytes) * warps),
                  CUDA_OCC_SUCCESS);
        ASSERT_EQ(predict_occupancy(kHopper, {kernel.numRegs, 1, scratch_bytes}, warps).resident_warps,
                  result.activeBlocksPerMultiprocessor * warps)
            << kernel.numRegs << " registers, " << scratch_bytes << " bytes, " << warps << " warps";
      }
    }
  }
}
#endif

}  // namespace
}  // namespace cudah264
