// All that the encoders in one CUDA context share, and that is kept from one to the next.
#pragma once

#include <atomic>
#include <memory>

#include "common/pipeline/device_context.h"
#include "common/support/worker_pool.h"
#include "cuda/device/dispatcher.h"
#include "cuda/device/gpu_context.h"
#include "cuda/device/memory_cache.h"

namespace cudah264 {

// Reads CUDAH264_KEEP_MIB: the most device memory that is kept in each context. Half as much may be pinned.
size_t kept_bytes_cap();

// With CUDAH264_SERIAL=1 in the environment, it runs one job at a time, and times every launch.
class SharedGpu final : public DeviceContext, public std::enable_shared_from_this<SharedGpu> {
 public:
  explicit SharedGpu(std::shared_ptr<GpuContext> context);

  [[nodiscard]] bool is_gpu() const override { return true; }
  [[nodiscard]] std::string name() const override { return context_->name(); }
  [[nodiscard]] bool reaches(const void* address) const override { return context_->reaches(address); }
  std::shared_ptr<uint8_t> allocate_pinned(size_t bytes) override;
  std::unique_ptr<Device> open(int threads) override;

  [[nodiscard]] GpuContext& context() const { return *context_; }
  void free_kept_memory();

 private:
  class GpuDevice;

  bool make_room(size_t bytes);

  std::shared_ptr<GpuContext> context_;
  std::shared_ptr<MemoryCache> device_memory_;
  std::shared_ptr<MemoryCache> pinned_memory_;
  std::shared_ptr<Dispatcher> dispatcher_;
  WorkerPool workers_{1};  // Keeps the process's threads.
};

}  // namespace cudah264
