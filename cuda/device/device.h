// Memory, queues and launches, as the GPU and the CPU both offer them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/support/worker_pool.h"
#include "cuda/warp/kernel_entry.h"

namespace cudah264 {

// A point in a queue. One that was never recorded has passed.
class Event {
 public:
  virtual ~Event() = default;
  // Sleeps until the point has passed.
  virtual void wait() = 0;
  [[nodiscard]] virtual bool passed() = 0;
};

// Work that runs in order. The CPU's queues run it at once, and the GPU's hold it back until the next
// record(). A queue's destructor waits for the work that has started, and drops the rest.
class Queue {
 public:
  virtual ~Queue() = default;

  // Runs a kernel on items 0 to items - 1. Does nothing where there are none.
  template <class Kernel>
  void launch(const Kernel& kernel, int items) {
    launch(kernel_entry<Kernel>(), &kernel, items);
  }

  // Between device memory and pinned or device memory.
  virtual void copy(void* to, const void* from, size_t bytes) = 0;
  virtual void copy_rows(void* to, size_t to_stride, const void* from, size_t from_stride, size_t row_bytes,
                         size_t rows) = 0;
  virtual void clear(void* memory, size_t bytes) = 0;

  virtual void record(Event& event) = 0;
  // The same, without sending the work on its way. It takes effect with the next record(), which the event
  // has to last until.
  virtual void mark(Event& event) { record(event); }
  // Later work waits for what `event` was last recorded behind.
  virtual void wait_for(Event& event) = 0;
  // Later work waits for what a CUstream of the same context holds now.
  virtual void wait_for_stream(void* cu_stream) = 0;
  // Later work waits for `work`, which one of the workers may do after this has returned. It must not throw.
  virtual void wait_for_host(WorkerPool& /*workers*/, const std::function<void()>& work) { work(); }

  virtual void launch(const KernelEntry& entry, const void* kernel, int items) = 0;
};

// From the lowest to the highest.
enum class Priority {
  Normal,
  Urgent,     // A picture that many others wait for.
  Lookahead,  // Short work that the host waits for.
  Live,       // All that belongs to a stream which holds no frames back.
};

// What an encoder leaves free, since the driver needs memory to load the kernels and to run them.
inline constexpr size_t kDriverBytes = size_t{16} << 20;

struct KernelTime {
  std::string name;
  double microseconds = 0;  // Of all launches so far, estimated from those that were timed.
};

// Any thread may call a device, its queues and its events. They throw an Error when they fail.
// What a device hands out may outlive it. Memory is aligned to 256 bytes and not initialised, and must not be
// dropped while work may still use it.
class Device {
 public:
  virtual ~Device() = default;

  template <class T>
  std::shared_ptr<T[]> allocate(size_t count) {
    return std::static_pointer_cast<T[]>(allocate_bytes(count * sizeof(T), false));
  }
  // Host memory that kernels reach through the same pointer.
  template <class T>
  std::shared_ptr<T[]> allocate_pinned(size_t count) {
    return std::static_pointer_cast<T[]>(allocate_bytes(count * sizeof(T), true));
  }

  // Whether so much device memory is free, if need be after freeing what is kept from earlier encoders.
  virtual bool make_room(size_t /*bytes*/) { return true; }

  virtual std::unique_ptr<Queue> make_queue(Priority priority) = 0;
  virtual std::unique_ptr<Event> make_event() = 0;

  // Kernels by name, and copies as "copy".
  [[nodiscard]] virtual std::vector<KernelTime> kernel_times() const = 0;

  virtual std::shared_ptr<void> allocate_bytes(size_t bytes, bool pinned) = 0;
};

}  // namespace cudah264
