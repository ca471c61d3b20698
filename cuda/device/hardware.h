// What the dispatcher asks of a GPU. Tests put threads in its place.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "cuda/device/device.h"

namespace cudah264 {

// A point in a channel.
class Fence {
 public:
  // A fence can always be waited for by a channel. The other uses cost more.
  enum class Use { Order, Sleep, Time };

  virtual ~Fence() = default;
  virtual void wait() = 0;
  [[nodiscard]] virtual bool passed() = 0;
  // Both have passed.
  [[nodiscard]] virtual double microseconds_since(Fence& earlier) = 0;
};

struct Launch {
  const void* kernel;
  int items;
};

struct Transfer {
  void* to;
  size_t to_stride;
  const void* from;  // Null for one row of zeros.
  size_t from_stride;
  size_t row_bytes;
  size_t rows;
};

// Work that the hardware runs in order.
class Channel {
 public:
  virtual ~Channel() = default;
  // Runs up to most_batched() launches side by side.
  virtual void launch(const KernelEntry& entry, std::span<const Launch> launches) = 0;
  virtual void transfer(const Transfer& transfer) = 0;
  virtual void wait_for(Fence& fence) = 0;
  virtual std::shared_ptr<Fence> record(Fence::Use use) = 0;
};

class Hardware {
 public:
  virtual ~Hardware() = default;
  // Lends the channel with that number to `fill`. One thread at a time calls this.
  virtual void use_channel(int number, Priority priority, const std::function<void(Channel&)>& fill) = 0;
  // A fence to sleep on, behind what someone else's CUstream holds now. Null where that is nothing.
  virtual std::shared_ptr<Fence> follow(void* cu_stream) = 0;
};

}  // namespace cudah264
