// The order of the stages that compare source pictures, ahead of coding.
#pragma once

#include <span>
#include <vector>

#include "cuda/device/pool.h"
#include "cuda/stages/pictures.h"

namespace cudah264 {

// It remembers nothing from one call to the next: what it finds stays with the pictures.
class LookaheadStages {
 public:
  // Sets memory aside for so many pictures.
  LookaheadStages(const Settings& settings, Device& device, int pictures);

  // Queues the coarse search and the costing of the question's predictions.
  void estimate(const Question& question);
  // Blocks until the costs of the last estimate() are in.
  std::vector<PredictionCost> wait_for_costs(const Question& question);

  void propagate(const Propagation& propagation);

 private:
  // How an earlier picture moved from the one before it. Both are null where that is not known.
  struct Hint {
    std::shared_ptr<FieldBuffer> field;
    std::shared_ptr<LinkBuffer> links;
  };

  static Hint hint_of(const Question& question);
  FieldBuffer make_field(Device& device) const;
  LinkBuffer make_links(Device& device) const;
  void clear_importances(std::span<const Prediction> predictions);
  void search_fields(std::span<const Prediction> predictions, const Hint& hint);
  void estimate_costs(std::span<const Prediction> predictions, const Hint& hint, EstimateTotals* totals);

  const Settings& settings_;
  Device& device_;
  Geometry geometry_;
  Pool<FieldBuffer> fields_;
  Pool<LinkBuffer> links_;
  std::shared_ptr<Tally<EstimateTotals>[]> tallies_;
  std::shared_ptr<EstimateTotals[]> host_totals_;  // One for each prediction of a question.
  std::unique_ptr<Event> estimated_;
  std::unique_ptr<Queue> queue_;  // It waits for its work, so it ends before the memory that the work uses.
};

}  // namespace cudah264
