// The order of the stages that run ahead of coding. backend.h describes the calls.
#pragma once

#include "common/support/worker_pool.h"
#include "cuda/device/pool.h"
#include "cuda/stages/ingest.h"
#include "cuda/stages/pictures.h"

namespace cudah264 {

class Analysis {
 public:
  Analysis(const Settings& settings, Device& device);

  // Sets memory aside for so many pictures.
  void stock(int pictures);

  PictureRef prepare(const Image& image, const Filters& filters, int64_t display_index);
  SourceStatistics measure(StoredPicture& picture);
  std::vector<PredictionCost> estimate(std::span<const Prediction> predictions);
  void forget_estimate(StoredPicture& picture);
  void propagate(std::span<const Prediction> predictions, int qp);

  // Passes once the latest importances are there.
  [[nodiscard]] Event& propagated() const { return *planned_; }

 private:
  SourceBuffers make_source();
  FieldBuffer make_field();
  LinkBuffer make_links();
  SourceTotals* host_totals(const DevicePicture& picture);
  void search_fields(std::span<const Prediction> predictions);
  void estimate_batch(std::span<const Prediction> predictions, std::vector<PredictionCost>& costs);

  const Settings& settings_;
  Device& device_;
  Geometry geometry_;
  WorkerPool workers_;
  Ingest ingest_;
  Pool<SourceBuffers> sources_;
  Pool<FieldBuffer> fields_;
  Pool<LinkBuffer> links_;
  Tendency tendency_;
  Tendency earlier_tendency_;  // Before the last estimate().
  std::shared_ptr<Tally<SourceTotals>[]> source_tally_;
  std::shared_ptr<SourceTotals[]> host_source_totals_;  // A ring, by display index.
  std::shared_ptr<Tally<EstimateTotals>[]> estimate_tallies_;
  std::shared_ptr<EstimateTotals[]> host_estimate_totals_;
  std::unique_ptr<Event> planned_;
  // These wait for their work, so they end before the memory that it uses.
  std::unique_ptr<Queue> intake_;
  std::unique_ptr<Queue> planning_;
};

}  // namespace cudah264
