#include "tests/conformance/simulated_gpu.h"

#include <chrono>
#include <cstring>
#include <deque>
#include <map>
#include <thread>

#include "common/support/error.h"
#include "common/support/monitor.h"
#include "cuda/device/dispatched_device.h"

namespace cudah264::conformance {
namespace {

using Counts = SimulatedGpu::Counts;

template <class T>
void raise_to(std::atomic<T>& most, T value) {
  for (T seen = most; seen < value && !most.compare_exchange_weak(seen, value);) {
  }
}

class FutureFence final : public Fence {
 public:
  explicit FutureFence(std::shared_future<void> future) : future_(std::move(future)) {}

  void wait() override { future_.wait(); }
  bool passed() override { return future_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }
  double microseconds_since(Fence& /*earlier*/) override { return 1; }
  [[nodiscard]] std::shared_future<void> future() const { return future_; }

 private:
  std::shared_future<void> future_;
};

class ThreadChannel final : public Channel {
 public:
  explicit ThreadChannel(Counts& counts) : counts_(counts) {}
  ~ThreadChannel() override { add(nullptr); }
  ThreadChannel(const ThreadChannel&) = delete;
  ThreadChannel& operator=(const ThreadChannel&) = delete;

  void launch(const KernelEntry& entry, std::span<const Launch> launches) override {
    if (std::ssize(launches) > most_batched(entry.argument_bytes))
      throw Error(Error::Kind::Device, "too many arguments");
    ++counts_.launches;
    raise_to(counts_.most_in_a_launch, static_cast<int>(launches.size()));
    for (const Launch& launch : launches) {
      const auto* bytes = static_cast<const std::byte*>(launch.kernel);
      add([&entry, kernel = std::vector(bytes, bytes + entry.argument_bytes), items = launch.items] {
        for (int item = 0; item < items; ++item) entry.run_on_cpu(kernel.data(), item);
      });
    }
  }

  void transfer(const Transfer& rows) override {
    if (rows.to == nullptr) throw Error(Error::Kind::Device, "a copy to nowhere");
    add([rows] {
      for (size_t row = 0; row < rows.rows; ++row) {
        uint8_t* to = static_cast<uint8_t*>(rows.to) + row * rows.to_stride;
        if (rows.from == nullptr) {
          std::memset(to, 0, rows.row_bytes);
        } else {
          std::memcpy(to, static_cast<const uint8_t*>(rows.from) + row * rows.from_stride, rows.row_bytes);
        }
      }
    });
  }

  void wait_for(Fence& fence) override {
    add([future = static_cast<FutureFence&>(fence).future()] { future.wait(); });
  }

  std::shared_ptr<Fence> record(Fence::Use /*use*/) override {
    const auto promise = std::make_shared<std::promise<void>>();
    auto fence = std::make_shared<FutureFence>(promise->get_future());
    add([promise] { promise->set_value(); });
    return fence;
  }

 private:
  void add(std::function<void()> step) {
    const Monitor::Lock lock(monitor_);
    steps_.push_back(std::move(step));
  }

  std::function<void()> take() {
    Monitor::Lock lock(monitor_);
    lock.wait([&] { return !steps_.empty(); });
    std::function<void()> step = std::move(steps_.front());
    steps_.pop_front();
    return step;
  }

  Counts& counts_;
  Monitor monitor_;
  std::deque<std::function<void()>> steps_;  // An empty one ends the thread.
  std::jthread thread_{[this] {
    while (const std::function<void()> step = take()) step();
  }};
};

class ThreadHardware final : public Hardware {
 public:
  explicit ThreadHardware(std::shared_ptr<Counts> counts) : counts_(std::move(counts)) {}

  void use_channel(int number, Priority /*priority*/, const std::function<void(Channel&)>& fill) override {
    fill(channels_.try_emplace(number, *counts_).first->second);
  }

  std::shared_ptr<Fence> follow(void* cu_stream) override {
    if (cu_stream == nullptr) return nullptr;
    return std::make_shared<FutureFence>(*static_cast<SimulatedGpu::ForeignStream*>(cu_stream));
  }

 private:
  std::shared_ptr<Counts> counts_;
  std::map<int, ThreadChannel> channels_;
};

class SimulatedDevice final : public DispatchedDevice {
 public:
  SimulatedDevice(std::shared_ptr<Dispatcher> dispatcher, std::shared_ptr<Counts> counts, size_t memory_bytes)
      : DispatchedDevice(std::move(dispatcher)), counts_(std::move(counts)), memory_bytes_(memory_bytes) {}

  bool make_room(size_t bytes) override { return memory_bytes_ - counts_->device_bytes >= bytes; }

  // Fresh memory holds noise.
  std::shared_ptr<void> allocate_bytes(size_t bytes, bool pinned) override {
    std::shared_ptr<uint8_t> memory = use_cpu(1)->allocate_pinned(bytes);
    if (pinned) {
      ++counts_->pinned_allocations;
      return memory;
    }
    if (!make_room(bytes + kDriverBytes)) throw Error(Error::Kind::OutOfMemory, "out of memory");
    ++counts_->device_allocations;
    raise_to(counts_->most_device_bytes, counts_->device_bytes += bytes);
    return {memory.get(), [memory, bytes, counts = counts_](void*) { counts->device_bytes -= bytes; }};
  }

 private:
  std::shared_ptr<Counts> counts_;
  size_t memory_bytes_;
};

}  // namespace

SimulatedGpu::SimulatedGpu(size_t memory_bytes)
    : memory_bytes_(memory_bytes),
      dispatcher_(std::make_shared<Dispatcher>(std::make_unique<ThreadHardware>(counts_), false)) {}

std::shared_ptr<uint8_t> SimulatedGpu::allocate_pinned(size_t bytes) {
  return use_cpu()->allocate_pinned(bytes);
}

std::unique_ptr<Device> SimulatedGpu::open(int /*threads*/) {
  return std::make_unique<SimulatedDevice>(dispatcher_, counts_, memory_bytes_);
}

}  // namespace cudah264::conformance
