// Takes pictures onto the device, and measures them for the planner.
#pragma once

#include "common/support/worker_pool.h"
#include "cuda/device/pool.h"
#include "cuda/stages/ingest.h"
#include "cuda/stages/pictures.h"

namespace cudah264 {

class Intake {
 public:
  Intake(const Settings& settings, Device& device);

  // Sets memory aside for so many pictures.
  void stock(int pictures);

  // Queues the upload, the conversion and filters, the pyramid of smaller copies, and the measuring.
  PictureRef prepare(const Image& image, const Filters& filters, int64_t display_index);

  // Blocks until the picture is in, and lets go of the caller's image. It is called once for each picture,
  // and may be called on another thread than prepare().
  SourceStatistics wait_for_statistics(StoredPicture& picture);

 private:
  SourceBuffers make_source();
  SourceTotals* host_totals(const DevicePicture& picture);

  const Settings& settings_;
  Device& device_;
  Geometry geometry_;
  WorkerPool workers_;
  Ingest ingest_;
  Pool<SourceBuffers> sources_;
  std::shared_ptr<Tally<SourceTotals>[]> tally_;
  std::shared_ptr<SourceTotals[]> host_totals_;  // A ring, by display index.
  std::unique_ptr<Queue> queue_;  // It waits for its work, so it ends before the memory that the work uses.
};

}  // namespace cudah264
