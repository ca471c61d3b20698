// Device memory: arrays that share an allocation, and buffers that grow with the images.
#pragma once

#include <memory>

#include "cuda/device/device.h"
#include "cuda/kernels/primitives/tiles.h"

namespace cudah264 {

inline void wait_until_idle(Device& device, Queue& queue) {
  const std::unique_ptr<Event> idle = device.make_event();
  queue.record(*idle);
  idle->wait();
}

enum class Memory { Device, Pinned };

// Lays arrays out in one allocation. `place(carver)` runs twice: to measure them, and then to set pointers.
class Carver {
 public:
  template <class F>
  static std::shared_ptr<uint8_t[]> allocate(Device& device, Memory kind, F place) {
    Carver measurer(nullptr);
    place(measurer);
    std::shared_ptr<uint8_t[]> memory = kind == Memory::Pinned
                                            ? device.allocate_pinned<uint8_t>(measurer.used())
                                            : device.allocate<uint8_t>(measurer.used());
    Carver placer(memory.get());
    place(placer);
    return memory;
  }

  template <class T>
  void add(T*& array, size_t count) {
    array = base_ == nullptr ? nullptr : reinterpret_cast<T*>(base_ + used_);
    used_ += (count * sizeof(T) + 255) / 256 * 256;
  }
  [[nodiscard]] size_t used() const { return used_; }

 private:
  explicit Carver(uint8_t* base) : base_(base) {}
  uint8_t* base_;
  size_t used_ = 0;
};

template <class T>
class GrowingBuffer {
 public:
  // At least `count` elements, for work in `queue` alone. Growing loses the contents.
  T* reserve(size_t count, Device& device, Queue& queue) {
    if (count > count_) {
      if (memory_) wait_until_idle(device, queue);
      memory_ = nullptr;
      count_ = 0;
      memory_ = device.allocate<T>(count);
      count_ = count;
    }
    return memory_.get();
  }

 private:
  std::shared_ptr<T[]> memory_;
  size_t count_ = 0;
};

class PictureBuffer {
 public:
  // A picture of `size`, rounded up to whole macroblocks.
  Picture reserve(Extent size, Device& device, Queue& queue, Subsampling chroma = {}) {
    const int width = round_up(size.width, 16);
    const int height = round_up(size.height, 16);
    const int stride = round_up(width, 128);
    const size_t luma_bytes = static_cast<size_t>(stride) * height;
    const size_t chroma_bytes = luma_bytes >> (chroma.across + chroma.down);
    uint8_t* luma = samples_.reserve(luma_bytes + 2 * chroma_bytes, device, queue);
    const auto chroma_plane = [&](uint8_t* origin) {
      return Plane{origin, stride >> chroma.across, width >> chroma.across, height >> chroma.down};
    };
    return {{{luma, stride, width, height},
             chroma_plane(luma + luma_bytes),
             chroma_plane(luma + luma_bytes + chroma_bytes)}};
  }

 private:
  GrowingBuffer<uint8_t> samples_;
};

}  // namespace cudah264
