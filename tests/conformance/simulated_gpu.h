// The dispatcher over threads in a GPU's place, so that all but the driver's calls is tested anywhere.
#pragma once

#include <atomic>
#include <future>
#include <memory>

#include "common/pipeline/device_context.h"
#include "cuda/device/dispatcher.h"

namespace cudah264::conformance {

// Each channel is a thread that runs kernels as the CPU backend does. A "CUstream" is a pointer to a
// ForeignStream. A copy to a null pointer is refused.
class SimulatedGpu final : public DeviceContext {
 public:
  // It is busy until the future is ready.
  using ForeignStream = std::shared_future<void>;

  struct Counts {
    std::atomic<int> launches = 0;
    std::atomic<int> most_in_a_launch = 0;
    std::atomic<size_t> device_bytes = 0;
    std::atomic<size_t> most_device_bytes = 0;
    std::atomic<int> device_allocations = 0;
    std::atomic<int> pinned_allocations = 0;
  };

  // The driver's share of the memory counts as free, but cannot be allocated.
  explicit SimulatedGpu(size_t memory_bytes = SIZE_MAX);

  [[nodiscard]] bool is_gpu() const override { return true; }
  [[nodiscard]] std::string name() const override { return "simulated GPU"; }
  std::shared_ptr<uint8_t> allocate_pinned(size_t bytes) override;
  std::unique_ptr<Device> open(int threads) override;

  [[nodiscard]] const Counts& counts() const { return *counts_; }

 private:
  size_t memory_bytes_;
  std::shared_ptr<Counts> counts_ = std::make_shared<Counts>();
  std::shared_ptr<Dispatcher> dispatcher_;
};

}  // namespace cudah264::conformance
