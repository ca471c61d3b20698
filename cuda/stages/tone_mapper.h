// Turns HDR images into SDR ones, on the device.
#pragma once

#include <optional>
#include <utility>

#include "cuda/device/buffers.h"
#include "cuda/stages/pixel_layout.h"

namespace cudah264 {

class ToneMapper {
 public:
  explicit ToneMapper(Device& device) : device_(device) {}

  // Takes an image that can_tone_map(), whose planes are at `moved`. The result is BT.709 RGB in device
  // memory, for the work that `queue` gets before the next call.
  Image run(const Image& image, const ImagePlanes& moved, Queue& queue);

 private:
  const ToneTables* tables_for(const Image& image, Queue& queue);

  Device& device_;
  std::optional<std::pair<int, int>> tables_made_for_;  // The transfer and the peak.
  GrowingBuffer<ToneTables> tables_;
  GrowingBuffer<uint16_t> mapped_;
};

}  // namespace cudah264
