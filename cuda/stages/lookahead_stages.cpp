#include "cuda/stages/lookahead_stages.h"

#include <algorithm>

#include "common/control/gop/quality.h"
#include "common/control/settings/resilience.h"
#include "cuda/kernels/primitives/clear_each.h"

namespace cudah264 {
namespace {

StoredPicture::Reach reach_of(const Prediction& prediction) {
  return stored(*prediction.picture).reach(prediction.past.get(), prediction.future.get());
}

PlaneWeight luma_weight(const h264::Weights& weights) { return {weights.scale[0], weights.offset[0]}; }

bool is_empty(const Question& question) {
  return question.unmeasured.empty() && question.predictions.empty();
}

}  // namespace

LookaheadStages::LookaheadStages(const Settings& settings, Device& device)
    : settings_(settings),
      device_(device),
      geometry_(geometry_of(settings)),
      pyramid_(Pyramid::of(geometry_)),
      shared_(device.allocate<Shared>(1)),
      answered_(device.make_event()),
      queue_(device.make_queue(priority_ahead_of_coding(settings))) {
  host_memory_ = Carver::allocate(device, Memory::Pinned, [&](Carver& carver) {
    const size_t window = settings.bframes + 1;
    carver.add(source_totals_, window);
    carver.add(estimate_totals_, kMostPredictionsPerFrame * window);
  });
  queue_->clear(shared_.get(), sizeof(Shared));
}

// A window needs much while it is open, and so does its anchor until the next one closes. After that a
// picture keeps only the links that it is coded by.
void LookaheadStages::stock(int pictures, StockOrder& order) {
  const int window = settings_.bframes + 1;
  const int pairs = most_open_pairs(window);
  // With layers or a recovery window, a frame may be compared with any stored picture, so all keep theirs.
  const int pyramids = is_resilient(settings_) ? pictures : window + 1;
  // A pair has a field each way, but none leads on from the anchor, which has only that of its hint.
  const int fields = window > 1 ? 2 * pairs - window / 2 - 1 : 3;
  // The open window's pictures count by their pairs, and neighbours have no B picture between them.
  const int estimates = pictures - window + (window > 1 ? 2 * pairs - window : 2);
  const int links = (settings_.search == SearchMethod::Fast ? 2 * estimates : estimates) + 1;
  order.add(pyramids_, pyramids, [this](Device& device) { return make_pyramid(device); });
  order.add(fields_, fields, [this](Device& device) { return make_field(device); });
  order.add(links_, links, [this](Device& device) { return make_links(device); });
}

PyramidBuffer LookaheadStages::make_pyramid(Device& device) const {
  return device.allocate<uint8_t>(pyramid_.bytes);
}

FieldBuffer LookaheadStages::make_field(Device& device) const {
  return device.allocate<IntegerPel>(pyramid_.vectors);
}

LinkBuffer LookaheadStages::make_links(Device& device) const {
  return device.allocate<BlockLink>(geometry_.macroblocks());
}

void LookaheadStages::ask(const Question& question) {
  if (is_empty(question)) return;
  measure(question);
  const Hint hint = question.motion_hint ? stored(*question.motion_hint).hint : Hint{};
  const PlaneWeight* fade = question.fades_from ? &shared_[0].fade : nullptr;
  search_fields(question.predictions, hint, fade);
  estimate_costs(question.predictions, hint, fade);
  queue_->record(*answered_);
}

void LookaheadStages::measure(const Question& question) {
  MeasureSources kernel{geometry_, pyramid_, shared_[0].source_tallies, source_totals_, {}, {}, nullptr};
  if (question.fades_from) {
    kernel.fades_from = {question.fades_from->mean[0], question.fades_from->variance[0]};
    kernel.fade = &shared_[0].fade;
  }
  int count = 0;
  const auto launch = [&] {
    queue_->launch(kernel, count * kernel.items_per_source());
    kernel.totals += std::exchange(count, 0);
  };
  for (const PictureRef& unmeasured : question.unmeasured) {
    StoredPicture& picture = stored(*unmeasured);
    picture.pyramid = pyramids_.take([&] { return make_pyramid(device_); });
    queue_->wait_for(*picture.source->arrived);
    kernel.sources[count++] = {picture.source->samples, picture.pyramid->get(), picture.source->measures};
    if (count == MeasureSources::kMostSources) launch();
  }
  launch();
}

// Predictions share the field of motion between two pictures, but one that is asked for again gets a new
// search.
void LookaheadStages::search_fields(std::span<const Prediction> predictions, const Hint& hint,
                                    const PlaneWeight* fade) {
  SearchPyramid search{geometry_, pyramid_.levels[kPyramidLevels - 1], settings_.search_range, fade, {}};
  int count = 0;
  const auto launch = [&] {
    queue_->launch(SearchWindow{search}, count * search.level.blocks());
    SearchPyramid finer = search;
    for (int level = kPyramidLevels - 2; level >= 0; --level) {
      finer.level = pyramid_.levels[level];
      queue_->launch(finer, count * finer.level.blocks());
    }
    count = 0;
    search.fade = nullptr;
  };
  for (const Prediction& prediction : predictions) {
    StoredPicture& picture = stored(*prediction.picture);
    const bool again = picture.estimates.erase(reach_of(prediction)) > 0;
    for (DevicePicture* reference : {prediction.past.get(), prediction.future.get()}) {
      if (reference == nullptr) continue;
      const int distance = picture.distance_from(*reference);
      std::shared_ptr<FieldBuffer>& field = picture.fields[distance];
      if (field && !again) continue;
      if (!field) field = fields_.take([&] { return make_field(device_); });
      search.pairs[count++] = {
          picture.pyramid->get(), stored(*reference).pyramid->get(),
          field->get(),           hint.field ? hint.field->get() : nullptr,
          256 * distance,         luma_weight(prediction.weights.at(distance > 0 ? 0 : 1))};
      if (count == kMaxBatch) launch();
    }
  }
  launch();
}

void LookaheadStages::estimate_costs(std::span<const Prediction> predictions, const Hint& hint,
                                     const PlaneWeight* fade) {
  EstimateCosts estimate{geometry_, pyramid_.levels[0], fade, shared_[0].estimate_tallies, estimate_totals_,
                         {}};
  int count = 0;
  const auto launch = [&] {
    queue_->launch(estimate, count * groups_of(geometry_));
    estimate.totals += std::exchange(count, 0);
    estimate.fade = nullptr;
  };
  for (const Prediction& prediction : predictions) {
    StoredPicture& picture = stored(*prediction.picture);
    const auto links = links_.take([&] { return make_links(device_); });
    const StoredPicture::Reach reach = reach_of(prediction);
    picture.estimates[reach] = {links, settings_.search == SearchMethod::Fast ? hint.links : nullptr};
    if (reach == StoredPicture::Reach{1, 0}) picture.hint = {picture.fields.at(1), links};
    EstimateCosts::Case& job = estimate.cases[count++] = {};
    job.source = picture.pyramid->get();
    job.measures = picture.source->measures;
    job.links = links->get();
    for (int list = 0; list < 2; ++list) job.weights[list] = luma_weight(prediction.weights.at(list));
    job.second_weight = picture.second_weight(settings_, *prediction.past, prediction.future.get());
    for (int list = 0; list < (prediction.future != nullptr ? 2 : 1); ++list) {
      const StoredPicture& reference = stored(list == 0 ? *prediction.past : *prediction.future);
      job.references[list] = reference.pyramid->get();
      job.fields[list] = picture.fields.at(picture.distance_from(reference))->get();
    }
    if (count == kMaxBatch) launch();
  }
  launch();
}

Answer LookaheadStages::wait_for_answer(const Question& question) {
  if (is_empty(question)) return {};
  Answer answer;
  answer.statistics.resize(question.unmeasured.size());
  answer.costs.reserve(question.predictions.size());
  answered_->wait();
  for (size_t i = 0; i < question.unmeasured.size(); ++i) {
    SourceStatistics& statistics = answer.statistics[i];
    statistics.extremes = stored(*question.unmeasured[i]).read_extremes();
    statistics.intra_cost = static_cast<int64_t>(source_totals_[i].of[SourceTotals::kIntraCost]);
    for (int plane = 0; plane < 3; ++plane) {
      const Moments moments = source_totals_[i].moments(geometry_, plane);
      statistics.mean.at(plane) = moments.mean;
      statistics.variance.at(plane) = moments.variance;
    }
  }
  for (const EstimateTotals& totals : std::span(estimate_totals_, question.predictions.size()))
    answer.costs.push_back({static_cast<int64_t>(totals.cost), static_cast<int64_t>(totals.unweighted_cost)});
  return answer;
}

// Every question has been answered, so no kernel still reads what is given back.
void LookaheadStages::choose(const Choice& choice) const {
  const DevicePicture& anchor = *choice.predictions.back().picture;
  const auto retire = [&](StoredPicture& picture) {
    picture.hint = {};
    if (!is_resilient(settings_)) picture.pyramid.reset();
  };
  if (choice.former_anchor) retire(stored(*choice.former_anchor));
  for (const Prediction& chosen : choice.predictions) {
    StoredPicture& picture = stored(*chosen.picture);
    picture.fields.clear();
    std::erase_if(picture.estimates, [&](const auto& entry) { return entry.first != reach_of(chosen); });
    if (&picture != &anchor) retire(picture);
  }
  for (const PictureRef& undecided : choice.undecided) {
    StoredPicture& picture = stored(*undecided);
    const int furthest = picture.distance_from(anchor);
    std::erase_if(picture.fields, [&](const auto& entry) { return entry.first > furthest; });
    std::erase_if(picture.estimates, [&](const auto& entry) { return entry.first.first > furthest; });
  }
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
