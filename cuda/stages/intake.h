// Takes pictures onto the device.
#pragma once

#include <deque>

#include "common/support/worker_pool.h"
#include "cuda/device/stock_order.h"
#include "cuda/stages/ingest.h"
#include "cuda/stages/passage.h"
#include "cuda/stages/pictures.h"

namespace cudah264 {

class Intake {
 public:
  // Sets memory aside for converting and filtering the input while `depth` pictures are coded at a time.
  Intake(const Settings& settings, const ExpectedInput& input, Device& device, int depth);

  // Orders the memory for so many pictures.
  void stock(int pictures, StockOrder& order);

  // The device memory that the first image will add, unless it is on the device already.
  [[nodiscard]] size_t upload_bytes() const { return inlets_.size() * expected_.upload_bytes; }
  // Whether the memory that was set aside holds another picture.
  [[nodiscard]] bool has_room() const { return sources_.has_spare(); }

  // Queues the upload, the conversion and the filters. The first image takes all the device memory that
  // others like it need.
  PictureRef prepare(const Image& image, const Filters& filters, int64_t display_index);

  // Lets go of the caller's image, once the device has read it. Any thread may call this.
  static void release_image(StoredPicture& picture);

 private:
  // Pictures that come in by different inlets do not wait for each other, and so can share launches.
  struct Inlet {
    Inlet(const Settings& settings, Device& device, WorkerPool& workers);

    Reserve reserve;
    Ingest ingest;
    std::unique_ptr<Queue> queue;  // It waits for its work, so it ends before the memory that the work uses.
  };

  void set_aside(const Passage& passage);
  void fit_inlets_to(const Image& first, const Filters& filters);
  Inlet& choose_inlet(const Image& image, const Filters& filters, int64_t display_index);
  SourceBuffers make_source(Device& device) const;

  const Settings& settings_;
  Device& device_;
  Geometry geometry_;
  WorkerPool workers_;
  ExpectedInput input_;
  Passage expected_;  // Of that.
  Pool<SourceBuffers> sources_;
  bool denoised_ = false;        // The latest picture was.
  bool follows_fields_ = false;  // The deinterlacer saw it.
  std::deque<Inlet> inlets_;     // These end before the memory that their work uses.
};

}  // namespace cudah264
