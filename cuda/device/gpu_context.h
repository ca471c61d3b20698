// A CUDA context that we use but do not own, and the handles made in it.
#pragma once

#include <memory>
#include <new>
#include <string>

#include "common/pipeline/device_context.h"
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
class GpuContext final : public DeviceContext, public std::enable_shared_from_this<GpuContext> {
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

  [[nodiscard]] bool is_gpu() const override { return true; }
  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] bool reaches(const void* address) const override;
  std::shared_ptr<uint8_t> allocate_pinned(size_t bytes) override;
  std::unique_ptr<Device> open(int threads) override;

  [[nodiscard]] const GpuLimits& limits() const { return limits_; }
  [[nodiscard]] LoadedKernel load(const KernelEntry& entry) const;
  std::shared_ptr<void> allocate(size_t bytes);
  std::shared_ptr<CUevent_st> make_event(unsigned flags);
  std::shared_ptr<CUgraph_st> make_graph();
  std::shared_ptr<CUgraphExec_st> instantiate(CUgraph graph);
  std::shared_ptr<CUstream_st> make_stream(bool urgent);
  // The same stream, through a handle that waits for its work when it goes.
  std::shared_ptr<CUstream_st> drained_on_release(const std::shared_ptr<CUstream_st>& stream);

 private:
  template <class T, class Release>
  std::shared_ptr<T> own(T* handle, const Release& release);

  CUcontext handle_;
  std::shared_ptr<void> owner_;
  std::string name_;
  GpuLimits limits_;
};

// For an event whose waiter sleeps.
inline constexpr unsigned kSleepingEvent = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING;

}  // namespace cudah264
