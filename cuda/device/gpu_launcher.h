// What a GPU device and its queues share: the kernels that they have met, and their times.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "cuda/device/device.h"
#include "cuda/device/gpu_timer.h"

namespace cudah264 {

class Launcher {
 public:
  struct Kernel {
    Kernel(GpuContext& context, const KernelEntry& entry)
        : entry(entry), code(context.load(entry)), timer(context) {}
    const KernelEntry& entry;
    LoadedKernel code;
    GpuTimer timer;
  };

  // A serial device has one stream, and times all its work.
  Launcher(std::shared_ptr<GpuContext> context, bool serial);

  [[nodiscard]] GpuContext& context() const { return *context_; }
  Kernel& find(const KernelEntry& entry);
  [[nodiscard]] GpuTimer& copies() { return copies_; }

  // Whether to time a kind of work that has been done `count` times before.
  [[nodiscard]] bool is_timed(int64_t count) const;

  // Times what `enqueue` puts into `stream`.
  template <class F>
  void measure(GpuTimer& timer, CUstream stream, F enqueue) {
    // In the one stream, another thread's launch must not fall between a launch's two events.
    std::unique_lock lock(serial_mutex_, std::defer_lock);
    if (serial_) lock.lock();
    timer.measure(stream, enqueue);
  }

  std::vector<KernelTime> times();

 private:
  std::shared_ptr<GpuContext> context_;
  const bool serial_;
  std::mutex serial_mutex_;
  GpuTimer copies_;
  std::mutex kernels_mutex_;
  std::unordered_map<const KernelEntry*, Kernel> kernels_;
};

}  // namespace cudah264
