// How the host names a kernel.
//
// A kernel is a struct of its arguments, in a header, with
//     static constexpr const char* kName;
// and a source file that both compilers build, which ends in WARP_KERNEL or TEAM_KERNEL of warp/kernel.h.
#pragma once

#include <cstddef>
#include <utility>

namespace cudah264 {

inline constexpr int kLanes = 32;
inline constexpr int kMaxWarpsPerBlock = 8;

// Launches of one kernel travel together, as far as their arguments fit in what every driver passes to one.
inline constexpr int kMostBatched = 16;
inline constexpr size_t kMostArgumentBytes = 4096;
constexpr int most_batched(size_t argument_bytes) {
  const auto fitting = static_cast<int>(kMostArgumentBytes / (argument_bytes + sizeof(int)));
  return fitting < kMostBatched ? fitting : kMostBatched;
}

struct GpuEntry {
  const void* function = nullptr;        // A __global__ function of (Kernel, int items).
  const void* batch_function = nullptr;  // One of most_batched() Kernels, and as many counts.
  int warps_per_item = 1;    // Above 1, a block is one item. Otherwise it holds any number of them.
  size_t scratch_bytes = 0;  // Dynamic shared memory for each item.
};

struct KernelEntry {
  const char* name;
  size_t argument_bytes;
  void (*run_on_cpu)(const void* kernel, int item);
  GpuEntry gpu;
  // A wavefront takes as long for one picture as for many, so a batch holds no more than one launch of it
  // takes. Such a kernel's struct has a constant called kWavefront.
  bool wavefront = false;
};

template <class Kernel>
concept Wavefront = Kernel::kWavefront;

template <class Kernel>
void run_on_cpu(const void* kernel, int item);
template <class Kernel>
GpuEntry gpu_entry();

template <class Kernel>
const KernelEntry& kernel_entry() {
#ifdef CUDAH264_HAVE_CUDA
  static const GpuEntry gpu = gpu_entry<Kernel>();
#else
  static const GpuEntry gpu;
#endif
  static const KernelEntry entry{Kernel::kName, sizeof(Kernel), &run_on_cpu<Kernel>, gpu, Wavefront<Kernel>};
  return entry;
}

// A list of the kernels that are linked into the program, for benchmarks.
struct KernelListing {
  static inline const KernelListing* first = nullptr;
  const KernelEntry& (*entry)();
  const KernelListing* next = std::exchange(first, this);
  // This makes the entry as the program loads. A child that was forked while a thread made it would hang.
  const KernelEntry& made = entry();
};

template <class Kernel>
struct Listed {
  static inline const KernelListing listing{&kernel_entry<Kernel>};
};

}  // namespace cudah264
