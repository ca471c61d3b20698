// Makes a stage's function a kernel of both backends. The function is
//     DEVICE void run(const Kernel&, Scratch&, int item);
// where Scratch is the item's shared memory, which starts with arbitrary contents.
#pragma once

#include "cuda/warp/kernel_entry.h"
#include "cuda/warp/warp.h"

namespace cudah264 {

struct NoScratch {};

#ifdef __CUDACC__

template <class Scratch>
inline constexpr size_t kScratchBytes = (sizeof(Scratch) + 15) / 16 * 16;

template <class Kernel, class Scratch, int kWarps, auto kRun>
DEVICE void run_item(const Kernel& kernel, int items) {
  extern __shared__ uint4 shared[];
  // The shuffle tells the compiler that the whole warp has the same item.
  const int slot = kWarps > 1 ? 0 : __shfl_sync(kAllLanes, threadIdx.x / kLanes, 0);
  const int item = kWarps > 1 ? blockIdx.x : blockIdx.x * (blockDim.x / kLanes) + slot;
  if (item >= items) return;
  kRun(kernel, *reinterpret_cast<Scratch*>(shared + slot * (kScratchBytes<Scratch> / 16)), item);
}

// Room for one block of so many warps leaves the same registers as room for that many in smaller blocks.
#define LAUNCH_BOUNDS                                          \
  __launch_bounds__(kLanes*(kResident > 0 ? kResident          \
                            : kWarps > 1  ? kWarps             \
                                          : kMaxWarpsPerBlock), \
                    kResident > 0 ? 1 : 0)

template <class Kernel, class Scratch, int kWarps, int kResident, auto kRun>
__global__ void LAUNCH_BOUNDS enter(const __grid_constant__ Kernel kernel, int items) {
  static_assert(kResident == 0 || kResident >= kMaxWarpsPerBlock);
  run_item<Kernel, Scratch, kWarps, kRun>(kernel, items);
}

// One value for each of the launches that travel together.
template <class T, class Kernel>
struct Batch {
  static constexpr int kCount = most_batched(sizeof(Kernel));
  T of[kCount];
};

// Each row of the grid is one launch. Its arguments are at no fixed place, which makes this entry slower.
template <class Kernel, class Scratch, int kWarps, int kResident, auto kRun>
__global__ void LAUNCH_BOUNDS enter_batch(const __grid_constant__ Batch<Kernel, Kernel> kernels,
                                          const __grid_constant__ Batch<int, Kernel> items) {
  run_item<Kernel, Scratch, kWarps, kRun>(kernels.of[blockIdx.y], items.of[blockIdx.y]);
}

#undef LAUNCH_BOUNDS

#define BOUNDED_KERNEL(Kernel, Scratch, warps, resident, run)                                          \
  template <>                                                                                          \
  GpuEntry gpu_entry<Kernel>() {                                                                       \
    return {reinterpret_cast<const void*>(&enter<Kernel, Scratch, warps, resident, run>),              \
            reinterpret_cast<const void*>(&enter_batch<Kernel, Scratch, warps, resident, run>), warps, \
            kScratchBytes<Scratch>};                                                                   \
  }

#else

template <class Kernel, class Scratch, auto kRun>
void enter(const void* kernel, int item) {
  alignas(16) Scratch scratch;
  poison(&scratch, sizeof scratch);
  kRun(*static_cast<const Kernel*>(kernel), scratch, item);
}

#define BOUNDED_KERNEL(Kernel, Scratch, warps, resident, run) \
  template <>                                                 \
  void run_on_cpu<Kernel>(const void* kernel, int item) {     \
    enter<Kernel, Scratch, run>(kernel, item);                \
  }                                                           \
  template struct Listed<Kernel>;

#endif

// An item is one warp's work, or that of a team of warps, which each_warp() sets going. BOUNDED_KERNEL also
// holds the compiler to the registers that let `resident` warps share a multiprocessor: 128 for 16, 96 for
// 20, and 80 for 24. With 0 it takes what it likes.
#define TEAM_KERNEL(Kernel, Scratch, warps, run) BOUNDED_KERNEL(Kernel, Scratch, warps, 0, run)
#define WARP_KERNEL(Kernel, Scratch, run) TEAM_KERNEL(Kernel, Scratch, 1, run)

}  // namespace cudah264
