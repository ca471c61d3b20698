// Turns interlaced images into progressive ones, on the device, and remembers the frame before.
#pragma once

#include <optional>
#include <utility>

#include "common/pipeline/image.h"
#include "cuda/device/buffers.h"

namespace cudah264 {

// What its calls give lasts for the work that `queue` gets before the next frame's.
class Deinterlacer {
 public:
  // `colour` is that of the samples that it will be given.
  Deinterlacer(Device& device, const h264::Colour& colour) : device_(device), colour_(colour) {}

  // The picture to fill with the next frame, interlaced or not. Its chroma has all the rows of the image's,
  // since filtering those would mix the fields.
  Picture next_frame(const Image& image, Queue& queue);
  // That frame, made progressive: planar 8-bit samples in device memory.
  Image run(const Image& image, Queue& queue);
  // The next frame has none before it.
  void forget() { latest_shape_.reset(); }

 private:
  using Shape = std::pair<Extent, Subsampling>;

  Device& device_;
  h264::Colour colour_;
  std::optional<Shape> latest_shape_;
  bool has_previous_ = false;
  PictureBuffer latest_;
  PictureBuffer previous_;
  PictureBuffer progressive_;
};

}  // namespace cudah264
