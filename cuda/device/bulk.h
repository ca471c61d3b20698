// Takes the memory for many like things at once.
#pragma once

#include <map>
#include <memory>
#include <utility>

#include "cuda/device/device.h"

namespace cudah264 {

// A view of a device, for one thread, on which `count` allocations of one size are parts of a single one. The
// driver takes long over each allocation, and rounds it up to 2 MiB.
class Bulk final : public Device {
 public:
  Bulk(Device& device, int count) : device_(device), count_(count) {}

  std::unique_ptr<Queue> make_queue(Priority priority) override { return device_.make_queue(priority); }
  std::unique_ptr<Event> make_event() override { return device_.make_event(); }
  [[nodiscard]] std::vector<KernelTime> kernel_times() const override { return device_.kernel_times(); }

  std::shared_ptr<void> allocate_bytes(size_t bytes, bool pinned) override {
    const size_t stride = (bytes + 255) / 256 * 256;
    Block& block = blocks_[{stride, pinned}];
    if (block.left == 0) block = {device_.allocate_bytes(stride * count_, pinned), count_};
    return {block.memory, static_cast<uint8_t*>(block.memory.get()) + stride * --block.left};
  }

 private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t left = 0;
  };

  Device& device_;
  size_t count_;
  std::map<std::pair<size_t, bool>, Block> blocks_;
};

}  // namespace cudah264
