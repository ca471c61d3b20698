// Lanczos scaling: the filters for a pair of sizes, and the kernels that apply them. They also give 4:4:4
// the chroma samples that an image lacks.
#pragma once

#include <optional>

#include "common/h264/headers/syntax.h"
#include "cuda/device/buffers.h"
#include "cuda/kernels/ingest/scale.h"

namespace cudah264 {

class Scaler {
 public:
  // What the filters depend on, of the input.
  struct Source {
    int width = 0;
    int height = 0;
    Subsampling chroma;
    int chroma_location = 0;
    bool operator==(const Source&) const = default;
  };

  // For a lossless stream, chroma that is only doubled is repeated, so that a decoder can take it back.
  Scaler(Device& device, const h264::VideoFormat& format, bool lossless)
      : device_(device), format_(format), lossless_(lossless) {}

  // Fills `out`, repeating the last column and row up to whole macroblocks.
  void run(const Source& source, const Picture& in, const Picture& out, Queue& queue);

 private:
  void design_filters(const Source& source, Subsampling coded, Queue& queue);

  Device& device_;
  h264::VideoFormat format_;
  bool lossless_;
  std::optional<Source> designed_for_;
  Taps across_[2] = {};  // Luma and chroma.
  Taps down_[2] = {};
  GrowingBuffer<int> tables_;
  GrowingBuffer<int16_t> half_scaled_;
};

}  // namespace cudah264
