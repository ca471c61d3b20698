// The CPU in a GPU's place: queues run their work at once, on the worker pool.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <new>
#include <numeric>
#include <random>
#include <string_view>

#include "common/pipeline/device_context.h"
#include "common/support/error.h"
#include "common/support/worker_pool.h"
#include "cuda/device/device.h"
#include "cuda/warp/warp.h"

namespace cudah264 {
namespace {

// More chunks even out the threads' loads; fewer keep a thread on neighbouring items.
constexpr int kChunksPerThread = 16;

std::shared_ptr<uint8_t> allocate_host(size_t bytes, uint32_t noise_seed) {
  constexpr std::align_val_t kAlignment{256};
  auto* memory = static_cast<uint8_t*>(::operator new(bytes, kAlignment, std::nothrow));
  if (memory == nullptr) {
    throw Error(Error::Kind::OutOfMemory,
                "out of memory: could not allocate " + std::to_string(bytes) + " bytes");
  }
  if (noise_seed != 0) {
    std::mt19937_64 random(noise_seed);
    for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {
      const uint64_t noise = random();
      std::memcpy(memory + at, &noise, std::min(sizeof noise, bytes - at));
    }
  }
  return {memory, [](uint8_t* block) { ::operator delete(block, kAlignment); }};
}

// What a device and its queues share.
class Executor {
 public:
  Executor(int threads, uint32_t order_seed) : workers_(threads), order_seed_(order_seed) {}

  // 0 where the order is the natural one.
  uint32_t draw_seed() { return order_seed_ == 0 ? 0 : std::max(1U, order_seed_ * 0x9e3779b9 + draws_++); }

  void run(const KernelEntry& entry, const void* kernel, int items) {
    if (order_seed_ == 0) {
      in_chunks(items, [&](int item) { entry.run_on_cpu(kernel, item); });
      return;
    }
    std::mt19937 random(draw_seed());
    std::vector<int> order(items);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    const auto salt = static_cast<uint32_t>(random());
    in_chunks(items, [&](int turn) {
      disorder = ((salt + turn) * 0x9e3779b9 >> 8) + 1;
      entry.run_on_cpu(kernel, order[turn]);
      disorder = 0;
    });
  }

  template <class F>
  void timed(std::string_view name, F work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    const std::chrono::duration<double, std::micro> spent = std::chrono::steady_clock::now() - start;
    const std::lock_guard lock(mutex_);
    microseconds_[name] += spent.count();
  }

  std::vector<KernelTime> times() const {
    const std::lock_guard lock(mutex_);
    std::vector<KernelTime> times;
    times.reserve(microseconds_.size());
    for (const auto& [name, microseconds] : microseconds_) times.push_back({std::string(name), microseconds});
    return times;
  }

 private:
  // Items that wait take tickets, so they wait only for items that are running, however they are chunked.
  template <class F>
  void in_chunks(int items, F body) {
    const int size = divide_up(items, workers_.threads() * kChunksPerThread);
    workers_.for_each(divide_up(items, size), [&](int chunk) {
      for (int item = chunk * size; item < std::min(items, (chunk + 1) * size); ++item) body(item);
    });
  }

  WorkerPool workers_;
  const uint32_t order_seed_;
  std::atomic<uint32_t> draws_ = 0;
  mutable std::mutex mutex_;
  std::map<std::string_view, double> microseconds_;
};

class CpuEvent final : public Event {
 public:
  void wait() override {}
  bool passed() override { return true; }
};

class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(std::shared_ptr<Executor> executor) : executor_(std::move(executor)) {}

  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes > 0) copy_rows(to, bytes, from, bytes, bytes, 1);
  }

  void copy_rows(void* to, size_t to_stride, const void* from, size_t from_stride, size_t row_bytes,
                 size_t rows) override {
    executor_->timed("copy", [&] {
      for (size_t row = 0; row < rows; ++row) {
        std::memcpy(static_cast<uint8_t*>(to) + row * to_stride,
                    static_cast<const uint8_t*>(from) + row * from_stride, row_bytes);
      }
    });
  }

  void clear(void* memory, size_t bytes) override { std::fill_n(static_cast<uint8_t*>(memory), bytes, 0); }
  void record(Event& /*event*/) override {}
  void wait_for(Event& /*event*/) override {}
  void wait_for_stream(void* /*cu_stream*/) override {}

  void launch(const KernelEntry& entry, const void* kernel, int items) override {
    if (items > 0) executor_->timed(entry.name, [&] { executor_->run(entry, kernel, items); });
  }

 private:
  std::shared_ptr<Executor> executor_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, uint32_t order_seed) : executor_(std::make_shared<Executor>(threads, order_seed)) {}

  std::unique_ptr<Queue> make_queue(Priority /*priority*/) override {
    return std::make_unique<CpuQueue>(executor_);
  }
  std::unique_ptr<Event> make_event() override { return std::make_unique<CpuEvent>(); }
  [[nodiscard]] std::vector<KernelTime> kernel_times() const override { return executor_->times(); }

  std::shared_ptr<void> allocate_bytes(size_t bytes, bool /*pinned*/) override {
    return allocate_host(bytes, executor_->draw_seed());
  }

 private:
  std::shared_ptr<Executor> executor_;
};

class CpuContext final : public DeviceContext {
 public:
  explicit CpuContext(uint32_t order_seed) : order_seed_(order_seed) {}

  [[nodiscard]] bool is_gpu() const override { return false; }
  [[nodiscard]] std::string name() const override { return "CPU"; }
  std::shared_ptr<uint8_t> allocate_pinned(size_t bytes) override {
    return allocate_host(bytes, order_seed_);
  }
  std::unique_ptr<Device> open(int threads) override {
    return std::make_unique<CpuDevice>(threads, order_seed_);
  }

 private:
  uint32_t order_seed_;
};

}  // namespace

std::shared_ptr<DeviceContext> use_cpu(uint32_t order_seed) {
  return std::make_shared<CpuContext>(order_seed);
}

}  // namespace cudah264
