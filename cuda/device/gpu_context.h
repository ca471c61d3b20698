// A CUDA context that we use but do not own, and the handles made in it.
#pragma once

#include <atomic>
#include <memory>
#include <new>
#include <string>

#include "cuda/device/driver.h"
#include "cuda/device/occupancy.h"
#include "cuda/warp/kernel_entry.h"

namespace cudah264 {

struct LoadedKernel {
  CUfunction function = nullptr;
  KernelNeeds needs;
  int local_bytes = 0;  // Stack and spills, a thread.
  int warps_per_block = 0;
  bool forced = false;  // By CUDAH264_WARPS_PER_BLOCK, whatever the grid.
};

// Whatever it hands out keeps it alive.
class GpuContext : public std::enable_shared_from_this<GpuContext> {
 public:
  // Makes the context the thread's current one for a scope.
  class Current {
   public:
    explicit Current(const GpuContext& context);
    // Where the context cannot be entered, this one only says so.
    Current(const GpuContext& context, std::nothrow_t);
    ~Current();
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

    [[nodiscard]] bool entered() const { return result_ == CUDA_SUCCESS; }

   private:
    CUresult result_;
    // Our calls would otherwise be refused, and spoil the capture, while any other thread captures a graph.
    CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  };

  GpuContext(CUcontext handle, std::shared_ptr<void> owner);
  ~GpuContext();
  GpuContext(const GpuContext&) = delete;
  GpuContext& operator=(const GpuContext&) = delete;

  // False where the context has failed, or the application has reset it. After a reset, the handles that were
  // made in it are never used again, not even to free them.
  bool is_intact();

  [[nodiscard]] std::string name() const { return name_; }
  [[nodiscard]] bool reaches(const void* address) const;
  [[nodiscard]] size_t free_bytes() const;
  // CUDA's priority for 0, the least urgent, and for each step above.
  [[nodiscard]] int priority_of(int urgency) const;
  [[nodiscard]] const GpuLimits& limits() const { return limits_; }
  [[nodiscard]] LoadedKernel load(const KernelEntry& entry, bool batched = false) const;
  std::shared_ptr<void> allocate(size_t bytes);
  std::shared_ptr<void> allocate_pinned(size_t bytes);
  std::shared_ptr<CUevent_st> make_event(unsigned flags);
  std::shared_ptr<CUstream_st> make_stream();

 private:
  template <class T, class Release>
  std::shared_ptr<T> own(T* handle, const Release& release);
  [[nodiscard]] bool has_witness() const;

  CUcontext handle_;
  std::shared_ptr<void> owner_;
  std::string name_;
  GpuLimits limits_;
  int least_priority_ = 0;
  int greatest_priority_ = 0;
  // An allocation whose number the driver never gives out again. A reset frees it.
  CUdeviceptr witness_ = 0;
  unsigned long long witness_id_ = 0;
  CUevent blank_event_ = nullptr;
  std::atomic<bool> was_reset_ = false;
};

}  // namespace cudah264
