// Brings images to where kernels can read them.
#pragma once

#include <list>
#include <memory>

#include "common/support/worker_pool.h"
#include "cuda/device/buffers.h"
#include "cuda/stages/pixel_layout.h"

namespace cudah264 {

// The device memory that an Uploader takes for these planes, where they are on the host.
size_t uploaded_bytes(const ImagePlanes& planes);

class Uploader {
 public:
  Uploader(Device& device, WorkerPool& workers) : device_(device), workers_(workers) {}

  // Where the image's `planes` are in device memory, for the work that `queue` gets before the next call.
  ImagePlanes upload(const Image& image, ImagePlanes planes, Queue& queue);

 private:
  // Pinned memory that a pageable image passes through.
  struct Slot {
    std::shared_ptr<uint8_t[]> memory;
    size_t bytes = 0;
    std::unique_ptr<Event> uploaded;
  };

  Slot& free_slot(size_t bytes);

  Device& device_;
  WorkerPool& workers_;
  std::list<Slot> ring_;  // Least recently used first.
  GrowingBuffer<uint8_t> uploaded_;
};

}  // namespace cudah264
