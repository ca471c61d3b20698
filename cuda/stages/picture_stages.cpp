#include "cuda/stages/picture_stages.h"

#include <algorithm>
#include <bit>

#include "common/control/rate/rate_control.h"
#include "cuda/kernels/primitives/clear.h"

namespace cudah264 {
namespace {

using h264::SliceType;

// Warps that share the intra macroblocks, for each row. Those beyond the wavefront's width only fetch ahead.
constexpr int kKeyIntraWarpsPerRow = 3;
constexpr int kOtherIntraWarpsPerRow = 8;

// The distortion that a bit is worth, in the units of MacroblockQp. The textbook's 0.85 * 2^((QP - 12) / 3)
// is 548; less pays, since levels are chosen by rate too, and most where later pictures inherit the error.
constexpr int kIBitCost = 300;
constexpr int kPBitCost = 380;
constexpr int kBBitCost = 430;

bool used(UsedIn where, SliceType type) {
  return where >= (type == SliceType::I ? UsedIn::I : type == SliceType::P ? UsedIn::IAndP : UsedIn::All);
}

PictureSetup describe(const Settings& settings, const PicturePlan& plan, const Workspace& workspace) {
  const StoredPicture& picture = stored(*plan.picture);
  PictureSetup setup{};
  setup.geometry = geometry_of(settings);
  setup.type = plan.type;
  setup.transform_8x8 = settings.stream.sequence.transform_8x8;
  setup.drop_residual = plan.qp >= kDropEverythingQp;
  setup.slices = settings.slices;
  setup.max_vector_x = 4 * settings.search_range;
  setup.max_vector_y = 4 * settings.max_vertical_vector;
  setup.refresh_first_row = plan.refresh_first_row;
  setup.refresh_end_row = plan.refresh_end_row;
  setup.source = picture.source->samples;
  setup.qps = workspace.qps;
  setup.effort = plan.type == SliceType::B ? settings.b_effort : settings.effort;
  setup.prices = settings.prices;
  setup.intra = used(setup.effort.intra, plan.type);
  const bool split = used(setup.effort.split_intra, plan.type) && !setup.drop_residual;
  setup.intra_8x8 = split && setup.transform_8x8;
  setup.intra_4x4 = split && (!setup.transform_8x8 || used(setup.effort.both_splits, plan.type));
  for (int list = 0; list < 2; ++list) {
    for (const PicturePlan::Entry& entry : plan.lists[list]) {
      const StoredPicture& other = stored(*entry.picture);
      setup.references[list][setup.list_lengths[list]++] = {other.reference->samples, other.source->samples,
                                                            entry.weights, entry.weights != h264::Weights{}};
    }
  }
  for (int past = 0; past < setup.list_lengths[0]; ++past) {
    for (int future = 0; future < setup.list_lengths[1]; ++future) {
      setup.second_weights[past][future] = static_cast<uint8_t>(
          picture.second_weight(settings, *plan.lists[0][past].picture, plan.lists[1][future].picture.get()));
    }
  }
  if (plan.type == SliceType::B) setup.colocated_still = stored(*plan.lists[1][0].picture).reference->still;
  return setup;
}

}  // namespace

PictureStages::PictureStages(const Settings& settings, const PicturePlan& plan, const Workspace& workspace,
                             const uint32_t* intra_order, Queue& queue)
    : settings_(settings),
      plan_(plan),
      picture_(stored(*plan.picture)),
      workspace_(workspace),
      intra_order_(intra_order),
      queue_(queue),
      setup_(describe(settings, plan, workspace)),
      macroblocks_(setup_.geometry.macroblocks()) {}

// From the wait to the record is the serial chain from one reference to the next.
void PictureStages::run(const Results& results) {
  queue_.launch(Clear{workspace_.memory.get(), static_cast<int>(workspace_.zeroed_bytes)}, Clear::kItems);
  assign_qps();
  if (plan_.type != SliceType::I) {
    search();
    for (const auto& list : plan_.lists) {
      for (const PicturePlan::Entry& entry : list) queue_.wait_for(*stored(*entry.picture).reference->ready);
    }
    decide();
  }
  code();
  if (picture_.reference) filter();
  if (plan_.reference) {
    const Interpolate interpolate{setup_.geometry, picture_.reference->samples};
    queue_.launch(interpolate, interpolate.items());
    queue_.record(*picture_.reference->ready);
  }
  report(results);
}

void PictureStages::assign_qps() {
  AssignQps assign{};
  assign.geometry = setup_.geometry;
  assign.measures = picture_.source->measures;
  assign.importance = picture_.leant_on ? picture_.source->importance : nullptr;
  assign.qps = workspace_.qps;
  assign.totals = workspace_.output.totals;
  assign.qp = plan_.qp;
  assign.energy_strength = settings_.energy_strength;
  assign.importance_strength = settings_.importance_strength;
  assign.bit_cost = plan_.type == SliceType::I   ? kIBitCost
                    : plan_.type == SliceType::P ? kPBitCost
                                                 : kBBitCost;
  assign.qp_min = plan_.qp_min;
  assign.qp_max = plan_.qp_max;
  assign.chroma_qp_offset = settings_.stream.sequence.chroma_qp_offset;

  for (const Region& region : plan_.regions) {
    if (assign.region_count == AssignQps::kMaxRegions) break;
    assign.regions[assign.region_count++] = {
        static_cast<int16_t>(region.x / 16), static_cast<int16_t>(region.y / 16),
        static_cast<int16_t>(divide_up(region.x + region.width, 16)),
        static_cast<int16_t>(divide_up(region.y + region.height, 16)), static_cast<int16_t>(region.delta_qp)};
  }
  queue_.launch(assign, setup_.geometry.rows);
}

void PictureStages::search() {
  const int items = setup_.searches() * macroblocks_;
  const auto nearest = [&](int list) {
    return plan_.lists[list].empty() ? nullptr : plan_.lists[list][0].picture.get();
  };
  const StoredPicture::Estimate& estimate = picture_.estimates.at(picture_.reach(nearest(0), nearest(1)));
  SearchWhole whole{setup_, {}, 1, workspace_.whole};
  for (int search = 0; search < setup_.searches(); ++search) {
    const int list = setup_.list_of(search);
    const int distance = picture_.distance_from(*plan_.lists[list][setup_.ref_of(search)].picture);
    switch (settings_.search) {
      case SearchMethod::Adaptive:
        whole.seeds[search] = {estimate.links->get(), list,
                               256 * distance / picture_.distance_from(*nearest(list))};
        break;
      case SearchMethod::Fast:
        whole.seeds[search] = {estimate.earlier_links ? estimate.earlier_links->get() : nullptr, 0,
                               256 * distance};
        whole.first_step = static_cast<int>(
            std::bit_floor(static_cast<unsigned>(std::min(settings_.search_range, 128) / 2)));
        break;
      case SearchMethod::Full:
        whole.seeds[search] = {workspace_.full_seeds + ptrdiff_t{search} * macroblocks_, 0, 256};
        break;
    }
  }
  if (settings_.search == SearchMethod::Full) queue_.launch(SearchFull{setup_, workspace_.full_seeds}, items);
  queue_.launch(whole, items);
}

void PictureStages::decide() {
  const Effort& effort = setup_.effort;
  queue_.launch(RefineMotion{setup_, workspace_.whole, workspace_.fine}, setup_.searches() * macroblocks_);
  queue_.launch(ProposeModes{setup_, workspace_.whole, workspace_.fine, workspace_.proposals}, macroblocks_);
  queue_.launch(ProposeIntra{setup_, workspace_.proposals, workspace_.provisional}, macroblocks_);

  // Tiles are as even as they can be, and no larger than the preset's.
  const auto even = [](int length, int most) {
    return most > 0 ? divide_up(length, divide_up(length, most)) : length;
  };
  const bool mostly_intra = plan_.cut || plan_.refresh_end_row > 0;
  const CommitMotion commit{setup_,
                            workspace_.proposals,
                            workspace_.provisional,
                            workspace_.output.motion,
                            workspace_.verdicts,
                            &workspace_.output.totals->commit_tickets,
                            mostly_intra ? 0 : effort.intra_budget,
                            even(setup_.geometry.columns, effort.tile_columns),
                            even(setup_.geometry.rows, effort.tile_rows)};
  queue_.launch(commit, commit.items());
}

void PictureStages::code() {
  const bool key = plan_.type == SliceType::I;
  if (!key) queue_.launch(CodeInter{setup_, workspace_.verdicts, workspace_.output}, macroblocks_);
  if (!setup_.intra) return;
  queue_.launch(CodeIntra{setup_, key ? nullptr : workspace_.proposals, intra_order_, workspace_.output},
                setup_.geometry.rows * (key ? kKeyIntraWarpsPerRow : kOtherIntraWarpsPerRow));
}

void PictureStages::filter() {
  const ReferenceBuffers& reference = *picture_.reference;
  queue_.launch(RateEdges{setup_.geometry, settings_.slices, settings_.stream.sequence.chroma_qp_offset,
                          workspace_.output, workspace_.edges, reference.still},
                macroblocks_);
  const Deblock deblock{setup_.geometry, workspace_.edges, workspace_.output.unfiltered, reference.samples,
                        settings_.deblock};
  queue_.launch(deblock, deblock.items());
}

void PictureStages::report(const Results& results) {
  const Options& options = settings_.options;
  const CodedOutput& output = workspace_.output;
  if (plan_.type != SliceType::I) {
    queue_.launch(LabelMotion{setup_, output.motion, output.records}, runs_of(setup_.geometry));
  }
  if (options.measure_psnr) {
    queue_.launch(MeasureError{setup_.geometry, options.format.width, options.format.height, setup_.source,
                               picture_.reference->samples, output.totals},
                  options.format.height);
  }
  download(settings_, workspace_, picture_, results, queue_);
}

void download(const Settings& settings, const Workspace& workspace, const StoredPicture& picture,
              const Results& results, Queue& queue) {
  const Geometry geometry = geometry_of(settings);
  queue.launch(Download{geometry.macroblocks(), workspace.output, results.totals, results.records,
                        results.payload, results.payload_capacity},
               Download::kItems);
  uint8_t* to = results.reconstruction;
  for (int index = 0; index < 3 && settings.options.keep_reconstruction; ++index) {
    const size_t width = settings.options.format.width >> (index == 0 ? 0 : 1);
    const size_t height = settings.options.format.height >> (index == 0 ? 0 : 1);
    const Plane plane = geometry.plane(picture.reference->samples, index);
    queue.copy_rows(to, width, plane.origin, plane.stride, width, height);
    to += width * height;
  }
  queue.record(*results.arrived);
}

}  // namespace cudah264
