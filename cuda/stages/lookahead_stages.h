// The order of the stages that compare source pictures, ahead of coding.
#pragma once

#include <span>
#include <vector>

#include "cuda/device/stock_order.h"
#include "cuda/stages/pictures.h"

namespace cudah264 {

// It remembers nothing from one call to the next: what it finds stays with the pictures.
class LookaheadStages {
 public:
  LookaheadStages(const Settings& settings, Device& device);

  // Orders the memory for so many pictures.
  void stock(int pictures, StockOrder& order);

  // Queues the measuring of the question's pictures, and the coarse search and the costing of its
  // predictions.
  void ask(const Question& question);
  // Blocks until the results of the last ask() are in.
  Answer wait_for_answer(const Question& question);

  // Gives back all that only the predictions which were not chosen needed.
  void choose(const Choice& choice) const;

  void propagate(const Propagation& propagation);

 private:
  using Hint = StoredPicture::Hint;

  // What the kernels of a question share. It is zero at first.
  struct Shared {
    Tally<SourceTotals> source_tallies[MeasureSources::kMostSources];
    Tally<EstimateTotals> estimate_tallies[kMaxBatch];
    PlaneWeight fade;
  };

  PyramidBuffer make_pyramid(Device& device) const;
  FieldBuffer make_field(Device& device) const;
  LinkBuffer make_links(Device& device) const;
  void measure(const Question& question);
  void search_fields(std::span<const Prediction> predictions, const Hint& hint, const PlaneWeight* fade);
  void estimate_costs(std::span<const Prediction> predictions, const Hint& hint, const PlaneWeight* fade);
  void clear_importances(std::span<const Prediction> predictions);

  const Settings& settings_;
  Device& device_;
  Geometry geometry_;
  Pyramid pyramid_;
  Pool<PyramidBuffer> pyramids_;
  Pool<FieldBuffer> fields_;
  Pool<LinkBuffer> links_;
  std::shared_ptr<Shared[]> shared_;
  std::shared_ptr<uint8_t[]> host_memory_;
  SourceTotals* source_totals_ = nullptr;      // One for each unmeasured picture of a question,
  EstimateTotals* estimate_totals_ = nullptr;  // and for each prediction.
  std::unique_ptr<Event> answered_;
  std::unique_ptr<Queue> queue_;  // It waits for its work, so it ends before the memory that the work uses.
};

}  // namespace cudah264
