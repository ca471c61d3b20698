#include "cuda/stages/analysis.h"

#include <algorithm>

#include "common/support/fixed_point.h"

namespace cudah264 {
namespace {

// The pyramid's top is searched this far, in pixels. Finer levels can follow motion further.
constexpr int kWindowRange = 192;

// The lookahead cost of a difference too small to be coded, at one quality. It follows the quantiser step.
constexpr int kNoiseCost = 200;
constexpr int kNoiseQp = 29 * 256;

// A lookahead has to keep ahead of the pictures being coded. Live pictures do best in the order that they
// came.
Priority priority_of(const Settings& settings) {
  return settings.stream.held_frames > 0 ? Priority::Urgent : Priority::Normal;
}

}  // namespace

Analysis::Analysis(const Settings& settings, Device& device)
    : settings_(settings),
      device_(device),
      geometry_(geometry_of(settings)),
      workers_(settings.options.threads),
      ingest_(device, workers_, settings.options.format),
      source_tally_(device.allocate<Tally<SourceTotals>>(1)),
      host_source_totals_(device.allocate_pinned<SourceTotals>(settings.stream.max_frames_in_flight)),
      estimate_tallies_(device.allocate<Tally<EstimateTotals>>(kMaxBatch)),
      host_estimate_totals_(device.allocate_pinned<EstimateTotals>(kMaxBatch)),
      planned_(device.make_event()),
      intake_(device.make_queue(priority_of(settings))),
      planning_(device.make_queue(priority_of(settings))) {
  intake_->clear(source_tally_.get(), sizeof(Tally<SourceTotals>));
  planning_->clear(estimate_tallies_.get(), kMaxBatch * sizeof(Tally<EstimateTotals>));
}

SourceBuffers Analysis::make_source() {
  SourceBuffers buffers;
  buffers.memory = Carver::allocate(device_, Memory::Device, [&](Carver& carver) {
    carver.add(buffers.samples, geometry_.source_bytes());
    carver.add(buffers.measures, geometry_.macroblocks());
    carver.add(buffers.importance, geometry_.macroblocks());
  });
  buffers.measured = device_.make_event();
  return buffers;
}

FieldBuffer Analysis::make_field() {
  return device_.allocate<IntegerPel>(size_t{kPyramidLevels} * geometry_.macroblocks());
}

LinkBuffer Analysis::make_links() { return device_.allocate<BlockLink>(geometry_.macroblocks()); }

void Analysis::stock(int pictures) {
  sources_.stock(pictures, [&] { return make_source(); });
  fields_.stock(pictures, [&] { return make_field(); });
  links_.stock(pictures + 1, [&] { return make_links(); });  // Each picture also holds the one before's.
}

SourceTotals* Analysis::host_totals(const DevicePicture& picture) {
  return &host_source_totals_[picture.display_index() % settings_.stream.max_frames_in_flight];
}

PictureRef Analysis::prepare(const Image& image, const Filters& filters, int64_t display_index) {
  auto picture = std::make_shared<StoredPicture>(display_index);
  picture->source = sources_.take([&] { return make_source(); });
  SourceBuffers& source = *picture->source;
  if (image.memory != MemoryKind::Pageable) source.image_owner = image.owner;
  uint8_t* samples = source.samples;
  picture->read_extremes = ingest_.run(
      image, filters, {{geometry_.luma(samples), geometry_.chroma(samples, 0), geometry_.chroma(samples, 1)}},
      *intake_);

  const BuildPyramid pyramid{geometry_, samples};
  intake_->launch(pyramid, pyramid.items());
  intake_->launch(
      MeasureSource{geometry_, samples, source.measures, source_tally_.get(), host_totals(*picture)},
      groups_of(geometry_));
  intake_->record(*source.measured);
  return picture;
}

SourceStatistics Analysis::measure(StoredPicture& picture) {
  picture.source->measured->wait();
  picture.measured = true;
  picture.source->image_owner.reset();
  const SourceTotals& totals = *host_totals(picture);
  SourceStatistics statistics;
  statistics.extremes = picture.read_extremes();
  statistics.intra_cost = static_cast<int64_t>(totals.intra_cost);
  for (size_t plane = 0; plane < 3; ++plane) {
    const int64_t samples = int64_t{geometry_.macroblocks()} * (plane == 0 ? 256 : 64);
    const int64_t fine_mean = static_cast<int64_t>(totals.sums[plane] << 20) / samples;
    statistics.mean[plane] = fine_mean >> 12;
    statistics.variance[plane] = std::max<int64_t>(
        0, static_cast<int64_t>(totals.squares[plane] << 16) / samples - (fine_mean * fine_mean >> 24));
  }
  return statistics;
}

void Analysis::search_fields(std::span<const Prediction> predictions) {
  SearchPyramid search{geometry_, 0, settings_.search_range, {}};
  int count = 0;
  const auto launch = [&] {
    SearchWindow window{search};
    window.level = kPyramidLevels;
    window.range = std::min(search.range, kWindowRange);
    planning_->launch(window, count * window.blocks());
    for (search.level = kPyramidLevels - 1; search.level > 0; --search.level)
      planning_->launch(search, count * search.blocks());
    count = 0;
  };
  for (const Prediction& prediction : predictions) {
    StoredPicture& picture = stored(*prediction.picture);
    if (!picture.measured) planning_->wait_for(*picture.source->measured);
    for (DevicePicture* reference : {prediction.past, prediction.future}) {
      if (reference == nullptr) continue;
      const int distance = picture.distance_from(*reference);
      std::shared_ptr<FieldBuffer>& field = picture.fields[distance];
      if (field) continue;
      field = fields_.take([&] { return make_field(); });
      search.pairs[count++] = {picture.source->samples,
                               stored(*reference).source->samples,
                               field->get(),
                               tendency_.field ? tendency_.field->get() : nullptr,
                               256 * distance,
                               prediction.weights.scale[0],
                               prediction.weights.offset[0]};
      if (count == kMaxBatch) launch();
    }
  }
  launch();
}

void Analysis::estimate_batch(std::span<const Prediction> predictions, std::vector<PredictionCost>& costs) {
  EstimateCosts estimate{geometry_, estimate_tallies_.get(), host_estimate_totals_.get(), {}};
  int count = 0;
  for (const Prediction& prediction : predictions) {
    StoredPicture& picture = stored(*prediction.picture);
    StoredPicture::Estimate& result = picture.estimates[picture.reach(prediction.past, prediction.future)];
    result = {links_.take([&] { return make_links(); }), tendency_.links};
    EstimateCosts::Case& job = estimate.cases[count++];
    job.source = picture.source->samples;
    job.measures = picture.source->measures;
    job.links = result.links->get();
    job.weight_scale = prediction.weights.scale[0];
    job.weight_offset = prediction.weights.offset[0];
    job.second_weight = picture.second_weight(settings_, *prediction.past, prediction.future);
    for (int list = 0; list < (prediction.future != nullptr ? 2 : 1); ++list) {
      const StoredPicture& reference = stored(list == 0 ? *prediction.past : *prediction.future);
      job.references[list] = reference.source->samples;
      job.fields[list] = picture.fields.at(picture.distance_from(reference))->get();
    }
  }
  planning_->launch(estimate, count * groups_of(geometry_));
  planning_->record(*planned_);
  planned_->wait();
  for (const EstimateTotals& totals : std::span(host_estimate_totals_.get(), count)) {
    costs.push_back({static_cast<int64_t>(totals.cost), static_cast<int64_t>(totals.unweighted_cost)});
  }
}

std::vector<PredictionCost> Analysis::estimate(std::span<const Prediction> predictions) {
  earlier_tendency_ = tendency_;
  search_fields(predictions);
  std::vector<PredictionCost> costs;
  for (size_t first = 0; first < predictions.size(); first += kMaxBatch) {
    estimate_batch(predictions.subspan(first, std::min<size_t>(kMaxBatch, predictions.size() - first)),
                   costs);
  }
  for (const Prediction& prediction : predictions) {
    const StoredPicture& picture = stored(*prediction.picture);
    const StoredPicture::Reach reach = picture.reach(prediction.past, prediction.future);
    if (reach == StoredPicture::Reach{1, 0})
      tendency_ = {picture.fields.at(1), picture.estimates.at(reach).links};
  }
  return costs;
}

void Analysis::forget_estimate(StoredPicture& picture) {
  picture.fields.clear();
  picture.estimates.clear();
  tendency_ = earlier_tendency_;
}

void Analysis::propagate(std::span<const Prediction> predictions, int qp) {
  for (const Prediction& prediction : predictions) stored(*prediction.picture).leant_on = false;
  PropagateImportance kernel{geometry_, scale_by_exp2_q8(kNoiseCost, (qp - kNoiseQp) / 6), {}};
  int count = 0;
  const auto launch = [&] {
    planning_->launch(kernel, count * runs_of(geometry_));
    count = 0;
  };
  // Pictures that are not among these have been released for coding, and their importance stays as it is.
  const auto importance_of = [&](DevicePicture* reference) -> uint32_t* {
    if (std::ranges::find(predictions, reference, &Prediction::picture) == predictions.end()) return nullptr;
    StoredPicture& picture = stored(*reference);
    if (!picture.leant_on)
      planning_->clear(picture.source->importance, geometry_.macroblocks() * sizeof(uint32_t));
    picture.leant_on = true;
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
    kernel.steps[count++] = {
        picture.source->measures,
        picture.estimates.at(picture.reach(prediction.past, prediction.future)).links->get(),
        picture.leant_on ? own : nullptr,
        {importance_of(prediction.past), importance_of(prediction.future)},
        picture.second_weight(settings_, *prediction.past, prediction.future)};
  }
  launch();
  planning_->record(*planned_);
}

}  // namespace cudah264
