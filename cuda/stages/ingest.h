// Turns callers' images into the pictures that are coded: upload, conversion, scaling and filters.
#pragma once

#include <functional>
#include <memory>

#include "common/h264/headers/syntax.h"
#include "common/pipeline/image.h"
#include "common/support/worker_pool.h"
#include "cuda/device/device.h"
#include "cuda/kernels/primitives/plane.h"
#include "cuda/stages/pixel_layout.h"

namespace cudah264 {

// Gives an image's extremes, once the queue has done the image's work. It must not outlive its Ingest.
using ExtremesReader = std::function<SampleExtremes()>;

// The memory that holds the image. Throws an Error where it cannot be one of its format and size.
ImagePlanes memory_of(const Image& image);

// Whether the deinterlacer has to see this image, given whether it saw the one before. From a stream's first
// interlaced frame on it sees them all, since any may come before another. Until then it costs nothing.
inline bool follows_fields(const Image& image, const Filters& filters, bool saw_previous) {
  return filters.deinterlace && (saw_previous || image.field_order != FieldOrder::Progressive);
}

class Ingest {
 public:
  Ingest(Device& device, WorkerPool& workers, const h264::VideoFormat& format, bool lossless = false);
  // The queue has finished its work by now.
  ~Ingest();
  Ingest(const Ingest&) = delete;
  Ingest& operator=(const Ingest&) = delete;

  // Queues the work that fills `target`, repeating the last column and row up to whole macroblocks ahead of
  // the filters. Pageable pixels that are not on loan have been copied on return; the caller keeps others
  // alive until `queue` has got this far. One thread calls this, with one queue. Images may differ in format,
  // size and memory from call to call.
  ExtremesReader run(const Image& image, const Filters& filters, const Picture& target, Queue& queue);

 private:
  class Stages;
  std::unique_ptr<Stages> stages_;
};

}  // namespace cudah264
