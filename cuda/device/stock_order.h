// Stocks several pools from one allocation of device memory.
#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "cuda/device/pool.h"

namespace cudah264 {

// The driver takes long over each allocation, and rounds it up to 2 MiB.
class StockOrder final : private Device {
 public:
  explicit StockOrder(Device& device) : device_(device) {}

  // `make` is given the device to allocate on. It is called once here to learn its sizes, and gets null
  // memory.
  template <class T, class Make>
  void add(Pool<T>& pool, int count, Make make) {
    const size_t before = used_;
    make(static_cast<Device&>(*this));
    used_ = before + count * (used_ - before);
    deliveries_.emplace_back([&pool, count, make](Device& device) { pool.stock(count, device, make); });
  }

  // Takes the memory, and stocks the pools.
  void deliver() && {
    memory_ = device_.allocate<uint8_t>(std::exchange(used_, 0));
    for (const auto& delivery : deliveries_) delivery(*this);
  }

 private:
  std::unique_ptr<Queue> make_queue(Priority priority) override { return device_.make_queue(priority); }
  std::unique_ptr<Event> make_event() override { return device_.make_event(); }
  [[nodiscard]] std::vector<KernelTime> kernel_times() const override { return device_.kernel_times(); }

  std::shared_ptr<void> allocate_bytes(size_t bytes, bool pinned) override {
    if (pinned) return device_.allocate_bytes(bytes, pinned);
    const size_t offset = std::exchange(used_, used_ + (bytes + 255) / 256 * 256);
    return {memory_, memory_ ? memory_.get() + offset : nullptr};
  }

  Device& device_;
  std::vector<std::function<void(Device&)>> deliveries_;
  std::shared_ptr<uint8_t[]> memory_;
  size_t used_ = 0;
};

}  // namespace cudah264
