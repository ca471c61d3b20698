#include "cuda/stages/lookahead_stages.h"

#include <algorithm>

#include "common/control/gop/quality.h"
#include "cuda/kernels/primitives/clear_each.h"

namespace cudah264 {
namespace {

StoredPicture::Reach reach_of(const Prediction& prediction) {
  return stored(*prediction.picture).reach(prediction.past.get(), prediction.future.get());
}

}  // namespace

LookaheadStages::LookaheadStages(const Settings& settings, Device& device, int pictures)
    : settings_(settings),
      device_(device),
      geometry_(geometry_of(settings)),
      tallies_(device.allocate<Tally<EstimateTotals>>(kMaxBatch)),
      host_totals_(
          device.allocate_pinned<EstimateTotals>(size_t{kMostPredictionsPerFrame} * (settings.bframes + 1))),
      estimated_(device.make_event()),
      queue_(device.make_queue(priority_ahead_of_coding(settings))) {
  queue_->clear(tallies_.get(), kMaxBatch * sizeof(Tally<EstimateTotals>));
  const int each = settings.bframes > 0 ? kMostPredictionsPerFrame : 1;
  fields_.stock(each * pictures, device, [&](Device& bulk) { return make_field(bulk); });
  // Each picture also holds the links of the one before it, which may itself be gone.
  links_.stock(each * pictures + settings.stream.sequence.max_num_ref_frames + 1, device,
               [&](Device& bulk) { return make_links(bulk); });
}

FieldBuffer LookaheadStages::make_field(Device& device) const {
  return device.allocate<IntegerPel>(size_t{kPyramidLevels} * geometry_.macroblocks());
}

LinkBuffer LookaheadStages::make_links(Device& device) const {
  return device.allocate<BlockLink>(geometry_.macroblocks());
}

LookaheadStages::Hint LookaheadStages::hint_of(const Question& question) {
  if (!question.motion_hint) return {};
  const StoredPicture& picture = stored(*question.motion_hint);
  const auto estimate = picture.estimates.find({1, 0});
  if (estimate == picture.estimates.end()) return {};
  return {picture.fields.at(1), estimate->second.links};
}

void LookaheadStages::estimate(const Question& question) {
  const std::span<const Prediction> predictions = question.predictions;
  if (predictions.empty()) return;
  const Hint hint = hint_of(question);
  search_fields(predictions, hint);
  for (size_t first = 0; first < predictions.size(); first += kMaxBatch) {
    estimate_costs(predictions.subspan(first, std::min<size_t>(kMaxBatch, predictions.size() - first)), hint,
                   &host_totals_[static_cast<ptrdiff_t>(first)]);
  }
  queue_->record(*estimated_);
}

// Predictions share the field of motion between two pictures, but one that is asked for again gets a new
// search.
void LookaheadStages::search_fields(std::span<const Prediction> predictions, const Hint& hint) {
  SearchPyramid search{geometry_, PyramidLevel::of(geometry_, kPyramidLevels), settings_.search_range, {}};
  int count = 0;
  const auto launch = [&] {
    queue_->launch(SearchWindow{search}, count * search.level.blocks());
    SearchPyramid finer = search;
    for (int level = kPyramidLevels - 1; level > 0; --level) {
      finer.level = PyramidLevel::of(geometry_, level);
      queue_->launch(finer, count * finer.level.blocks());
    }
    count = 0;
  };
  for (const Prediction& prediction : predictions) {
    StoredPicture& picture = stored(*prediction.picture);
    if (!picture.measured) queue_->wait_for(*picture.source->measured);
    const bool again = picture.estimates.erase(reach_of(prediction)) > 0;
    for (DevicePicture* reference : {prediction.past.get(), prediction.future.get()}) {
      if (reference == nullptr) continue;
      const int distance = picture.distance_from(*reference);
      std::shared_ptr<FieldBuffer>& field = picture.fields[distance];
      if (field && !again) continue;
      if (!field) field = fields_.take([&] { return make_field(device_); });
      const h264::Weights& weights = prediction.weights.at(distance > 0 ? 0 : 1);
      search.pairs[count++] = {picture.source->samples,
                               stored(*reference).source->samples,
                               field->get(),
                               hint.field ? hint.field->get() : nullptr,
                               256 * distance,
                               weights.scale[0],
                               weights.offset[0]};
      if (count == kMaxBatch) launch();
    }
  }
  launch();
}

void LookaheadStages::estimate_costs(std::span<const Prediction> predictions, const Hint& hint,
                                     EstimateTotals* totals) {
  EstimateCosts estimate{geometry_, tallies_.get(), totals, {}};
  int count = 0;
  for (const Prediction& prediction : predictions) {
    StoredPicture& picture = stored(*prediction.picture);
    StoredPicture::Estimate& result = picture.estimates[reach_of(prediction)];
    result = {links_.take([&] { return make_links(device_); }), hint.links};
    EstimateCosts::Case& job = estimate.cases[count++];
    job.source = picture.source->samples;
    job.measures = picture.source->measures;
    job.links = result.links->get();
    for (int list = 0; list < 2; ++list) {
      job.weight_scales[list] = prediction.weights.at(list).scale[0];
      job.weight_offsets[list] = prediction.weights.at(list).offset[0];
    }
    job.second_weight = picture.second_weight(settings_, *prediction.past, prediction.future.get());
    for (int list = 0; list < (prediction.future != nullptr ? 2 : 1); ++list) {
      const StoredPicture& reference = stored(list == 0 ? *prediction.past : *prediction.future);
      job.references[list] = reference.source->samples;
      job.fields[list] = picture.fields.at(picture.distance_from(reference))->get();
    }
  }
  queue_->launch(estimate, count * groups_of(geometry_));
}

std::vector<PredictionCost> LookaheadStages::wait_for_costs(const Question& question) {
  if (question.predictions.empty()) return {};
  std::vector<PredictionCost> costs;
  costs.reserve(question.predictions.size());
  estimated_->wait();
  for (const EstimateTotals& totals : std::span(host_totals_.get(), question.predictions.size())) {
    costs.push_back({static_cast<int64_t>(totals.cost), static_cast<int64_t>(totals.unweighted_cost)});
  }
  return costs;
}

// Of those pictures here that others here are predicted from.
void LookaheadStages::clear_importances(std::span<const Prediction> predictions) {
  ClearEach kernel{{}, geometry_.macroblocks()};
  int count = 0;
  const auto launch = [&] { queue_->launch(kernel, std::exchange(count, 0) * ClearEach::kItemsPerArray); };
  for (const Prediction& prediction : predictions) {
    const auto leans_on_it = [&](const Prediction& other) {
      return other.past == prediction.picture || other.future == prediction.picture;
    };
    if (std::ranges::none_of(predictions, leans_on_it)) continue;
    kernel.arrays[count++] = stored(*prediction.picture).source->importance;
    if (count == ClearEach::kMostArrays) launch();
  }
  launch();
}

void LookaheadStages::propagate(const Propagation& propagation) {
  const std::vector<Prediction>& predictions = propagation.predictions;
  for (const Prediction& prediction : predictions) stored(*prediction.picture).leant_on = false;
  clear_importances(predictions);
  const std::shared_ptr<Event> propagated = device_.make_event();
  const int qp = propagation.qp + kUsualImportanceDoublings * settings_.emphasis.importance_strength;
  PropagateImportance kernel{geometry_, qp, settings_.emphasis, {}};
  int count = 0;
  const auto launch = [&] {
    queue_->launch(kernel, count * runs_of(geometry_));
    count = 0;
  };
  // Pictures that are not among these have been released for coding, and their importance stays as it is.
  const auto importance_of = [&](const PictureRef& reference) -> uint32_t* {
    if (std::ranges::find(predictions, reference, &Prediction::picture) == predictions.end()) return nullptr;
    StoredPicture& picture = stored(*reference);
    picture.leant_on = true;
    picture.propagated = propagated;
    return picture.source->importance;
  };
  for (const Prediction& prediction : predictions) {
    if (prediction.past == nullptr) continue;
    const StoredPicture& picture = stored(*prediction.picture);
    const uint32_t* own = picture.source->importance;
    const bool still_gathering =
        std::any_of(kernel.steps, kernel.steps + count, [&](const PropagateImportance::Step& step) {
          return step.references[0] == own || step.references[1] == own;
        });
    if (still_gathering || count == kMaxBatch) launch();
    kernel.steps[count++] = {picture.source->measures,
                             picture.estimates.at(reach_of(prediction)).links->get(),
                             picture.leant_on ? own : nullptr,
                             {importance_of(prediction.past), importance_of(prediction.future)},
                             picture.second_weight(settings_, *prediction.past, prediction.future.get())};
  }
  launch();
  queue_->record(*propagated);
}

}  // namespace cudah264
