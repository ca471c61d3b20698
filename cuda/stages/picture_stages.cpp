#include "cuda/stages/picture_stages.h"

#include <algorithm>
#include <bit>

#include "common/control/rate/rate_control.h"
#include "cuda/kernels/decide/polish.h"
#include "cuda/kernels/primitives/clear.h"
#include "cuda/kernels/primitives/coding_mode.h"
#include "cuda/stages/price_stages.h"

namespace cudah264 {
namespace {

using h264::SliceType;

// Teams that share the intra macroblocks among inter ones, for each row.
constexpr int kIntraTeamsPerRow = 2;
// Among inter macroblocks, most are soon ready and done. Only a few teams stay for the chains that are left.
constexpr int kRowsPerStayingTeam = 3;

// The distortion that a bit is worth, in the units of MacroblockQp. The textbook's 0.85 * 2^((QP - 12) / 3)
// is 548; less pays, since levels are chosen by rate too, and most where later pictures inherit the error.
constexpr int kIBitCost = 300;
constexpr int kPBitCost = 320;
constexpr int kLesserPBitCost = 380;
constexpr int kBBitCost = 430;

constexpr int kQpChangeCost = 10000;

static_assert(most_batched(sizeof(CommitMotion)) >= 6, "small pictures need larger batches to fill a GPU");

bool used(UsedIn where, SliceType type) {
  return where >= (type == SliceType::I ? UsedIn::I : type == SliceType::P ? UsedIn::IAndP : UsedIn::All);
}

ReferenceLists reference_lists(const Settings& settings, const PicturePlan& plan) {
  ReferenceLists lists{};
  for (int list = 0; list < 2; ++list) {
    for (const PicturePlan::Entry& entry : plan.lists[list]) {
      lists.entries[list][lists.lengths[list]++] = {stored(*entry.picture).reference->samples, entry.weights,
                                                    entry.weights != h264::Weights{}};
    }
  }
  for (int past = 0; past < lists.lengths[0]; ++past) {
    for (int future = 0; future < lists.lengths[1]; ++future) {
      lists.second_weights[past][future] = static_cast<uint8_t>(
          stored(*plan.picture)
              .second_weight(settings, *plan.lists[0][past].picture, plan.lists[1][future].picture.get()));
    }
  }
  return lists;
}

// The size of tiles that share `length` as evenly as they can, and are no larger than `most` unless that is
// 0.
int even_tile(int length, int most) { return most > 0 ? divide_up(length, divide_up(length, most)) : length; }

// A team for each macroblock of the widest diagonal finishes an I picture soonest. Most diagonals are
// narrower, so a file leaves the room of the teams that would wait to other pictures.
int key_intra_teams(const Settings& settings, const Geometry& geometry) {
  const int widest = std::min(geometry.rows, divide_up(geometry.columns, 2));
  return settings.stream.held_frames == 0 ? widest : divide_up(3 * widest, 5);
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
      effort_(plan.type == SliceType::B ? settings.b_effort : settings.effort),
      current_{{geometry_of(settings), settings.slices}, picture_.source->samples, workspace.qps},
      references_(reference_lists(settings, plan)),
      macroblocks_(current_.geometry.macroblocks()) {}

template <class Stage>
void PictureStages::launch_in_mode(const Stage& stage, int items) {
  const bool full_chroma = current_.geometry.full_chroma();
  if (settings_.options.lossless) {
    full_chroma ? queue_.launch(Lossless444::Of<Stage>{stage}, items)
                : queue_.launch(Lossless420::Of<Stage>{stage}, items);
  } else {
    full_chroma ? queue_.launch(Lossy444::Of<Stage>{stage}, items) : queue_.launch(stage, items);
  }
}

// The next picture cannot be refined before this one is interpolated, so the stages from the wait to the
// record are the serial chain from one reference to the next. The others overlap with other pictures.
void PictureStages::run(const Results& results) {
  queue_.launch(Clear{workspace_.memory.get(), static_cast<int>(workspace_.zeroed_bytes)}, Clear::kItems);
  assign_qps();
  if (!picture_.earlier_counts) set_prices(settings_, plan_, workspace_, queue_);
  if (plan_.type != SliceType::I) {
    search_integer_pel();
    for (const auto& list : plan_.lists) {
      for (const PicturePlan::Entry& entry : list) queue_.wait_for(*stored(*entry.picture).reference->ready);
    }
    refine();
    if (picture_.earlier_counts) set_prices(settings_, plan_, workspace_, queue_);
    propose();
    commit();
    polish();
  }
  code();
  if (picture_.reference) deblock();
  if (plan_.reference) {
    interpolate();
    queue_.mark(*picture_.reference->ready);
  }
  report(results);
}

void PictureStages::assign_qps() {
  AssignQps assign{};
  assign.geometry = current_.geometry;
  assign.measures = picture_.source->measures;
  assign.importance = picture_.leant_on ? picture_.source->importance : nullptr;
  assign.qps = workspace_.qps;
  assign.totals = workspace_.output.totals;
  assign.qp = plan_.qp;
  assign.emphasis = settings_.emphasis;
  assign.change_cost = kQpChangeCost;
  assign.bit_cost = plan_.type == SliceType::I   ? kIBitCost
                    : plan_.type == SliceType::P ? (plan_.rank == 0 ? kPBitCost : kLesserPBitCost)
                                                 : kBBitCost;
  if (settings_.emphasis.persistence_strength > 0 && plan_.type == SliceType::P && plan_.rank == 0)
    assign.links =
        picture_.estimates.at(picture_.reach(plan_.lists[0][0].picture.get(), nullptr)).links->get();
  assign.qp_min = plan_.qp_min;
  assign.qp_max = plan_.qp_max;
  assign.chroma_qp_offset = settings_.stream.sequence.chroma_qp_offset;
  assign.lossless = settings_.options.lossless;

  for (const Region& region : plan_.regions) {
    if (assign.region_count == AssignQps::kMaxRegions) break;
    assign.regions[assign.region_count++] = {
        static_cast<int16_t>(region.x / 16), static_cast<int16_t>(region.y / 16),
        static_cast<int16_t>(divide_up(region.x + region.width, 16)),
        static_cast<int16_t>(divide_up(region.y + region.height, 16)), static_cast<int16_t>(region.delta_qp)};
  }
  queue_.launch(assign, current_.geometry.rows);
}

void PictureStages::search_integer_pel() {
  const auto nearest = [&](int list) {
    return plan_.lists[list].empty() ? nullptr : plan_.lists[list][0].picture.get();
  };
  const StoredPicture::Estimate& estimate = picture_.estimates.at(picture_.reach(nearest(0), nearest(1)));
  SearchIntegerPel kernel{.picture = current_,
                          .limits = vector_limits(),
                          .sources = {},
                          .seeds = {},
                          .first_step = 1,
                          .search_quadrants = effort_.split_shapes > 0,
                          .search_scrolls = plan_.may_scroll,
                          .good_match = effort_.good_match,
                          .lengths = {references_.lengths[0], references_.lengths[1]},
                          .further = false,
                          .matches = workspace_.integer_matches};
  for (int search = 0; search < references_.searches(); ++search) {
    const int list = references_.list_of(search);
    const PicturePlan::Entry& entry = plan_.lists[list][references_.ref_of(search)];
    const int distance = picture_.distance_from(*entry.picture);
    kernel.sources[search] = {stored(*entry.picture).source->samples, entry.weights.scale[0],
                              entry.weights.offset[0]};
    switch (settings_.search) {
      case SearchMethod::Adaptive:
        kernel.seeds[search] = {estimate.links->get(), list,
                                256 * distance / picture_.distance_from(*nearest(list))};
        break;
      case SearchMethod::Fast:
        kernel.seeds[search] = {estimate.earlier_links ? estimate.earlier_links->get() : nullptr, 0,
                                256 * distance};
        kernel.first_step = static_cast<int>(
            std::bit_floor(static_cast<unsigned>(std::min(settings_.search_range, 128) / 2)));
        break;
      case SearchMethod::Full:
        kernel.seeds[search] = {workspace_.full_seeds + ptrdiff_t{search} * macroblocks_, 0, 256};
        break;
    }
  }
  if (settings_.search == SearchMethod::Full) {
    SearchFull full{
        .picture = current_, .limits = kernel.limits, .sources = {}, .seeds = workspace_.full_seeds};
    std::ranges::copy(kernel.sources, full.sources);
    queue_.launch(full, references_.searches() * macroblocks_);
  }
  queue_.launch(kernel, kernel.items());
  kernel.further = true;
  queue_.launch(kernel, kernel.items());
}

void PictureStages::refine() {
  queue_.launch(RefineMotion{.picture = current_,
                             .references = references_,
                             .limits = vector_limits(),
                             .subpel_rounds = effort_.subpel_rounds,
                             .good_match = effort_.good_match,
                             .integer_matches = workspace_.integer_matches,
                             .subpel_matches = workspace_.subpel_matches},
                references_.searches() * macroblocks_);
}

void PictureStages::propose() {
  const ProposeModes inter{.picture = current_,
                           .references = references_,
                           .limits = vector_limits(),
                           .residual = residual_for_pricing(),
                           .prices = settings_.prices.modes,
                           .split_rounds = effort_.split_rounds,
                           .bipred_rounds = effort_.bipred_rounds,
                           .split_shapes = effort_.split_shapes,
                           .split_bits = effort_.split_bits,
                           .priced_options = effort_.priced_options,
                           .quiet_saving = effort_.quiet_saving,
                           .splits_always = effort_.splits_always,
                           .integer_matches = workspace_.integer_matches,
                           .subpel_matches = workspace_.subpel_matches,
                           .proposals = workspace_.proposals,
                           .provisional = workspace_.provisional};
  effort_.estimates_levels ? queue_.launch(ProposeByEstimate{inter}, macroblocks_)
                           : launch_in_mode(inter, macroblocks_);
  if (!used(effort_.intra, plan_.type)) return;
  const ProposeIntra intra{.picture = current_,
                           .refresh = refresh_rows(),
                           .residual = residual_for_pricing(),
                           .intra = intra_choices(),
                           .split_reach = effort_.split_reach,
                           .integer_matches = workspace_.integer_matches,
                           .proposals = workspace_.proposals,
                           .provisional = workspace_.provisional};
  const bool estimates = effort_.estimates_levels && plan_.type == SliceType::B;
  estimates ? queue_.launch(ProposeIntraByEstimate{intra}, macroblocks_)
            : launch_in_mode(intra, macroblocks_);
}

void PictureStages::commit() {
  const bool mostly_intra = plan_.cut || plan_.refresh_end_row > 0;
  const CommitMotion kernel{.picture = current_,
                            .references = references_,
                            .limits = vector_limits(),
                            .refresh = refresh_rows(),
                            .skip = skip_inference(),
                            .residual = residual_for_pricing(),
                            .prices = settings_.prices.modes,
                            .neighbour_options = effort_.neighbour_options,
                            .intra_budget = mostly_intra ? 0 : effort_.intra_budget,
                            .quiet_saving = effort_.quiet_saving,
                            .tile_columns = even_tile(current_.geometry.columns, effort_.tile_columns),
                            .tile_rows = even_tile(current_.geometry.rows, effort_.tile_rows),
                            .proposals = workspace_.proposals,
                            .provisional = workspace_.provisional,
                            .motion = workspace_.output.motion,
                            .decisions = workspace_.decisions,
                            .tickets = &workspace_.output.totals->commit_tickets};
  effort_.estimates_levels ? queue_.launch(CommitByEstimate{kernel}, kernel.items())
                           : launch_in_mode(kernel, kernel.items());
}

void PictureStages::polish() {
  PolishMotion kernel{.picture = current_,
                      .references = references_,
                      .limits = vector_limits(),
                      .skip = skip_inference(),
                      .residual = residual_for_pricing(),
                      .prices = settings_.prices.modes,
                      .phase = 0,
                      .motion = workspace_.output.motion,
                      .decisions = workspace_.decisions};
  if (kernel.residual.drop_levels) return;
  for (int step = 0; step < effort_.polish_passes * PolishMotion::kPhases; ++step) {
    kernel.phase = step % PolishMotion::kPhases;
    launch_in_mode(kernel, kernel.items());
  }
}

void PictureStages::code() {
  const bool key = plan_.type == SliceType::I;
  if (!key) {
    const CodeInter kernel{.picture = current_,
                           .references = references_,
                           .residual = residual_for_coding(),
                           .decisions = workspace_.decisions,
                           .all_samples = picture_.reference != nullptr,
                           .output = workspace_.output,
                           .ready = workspace_.ready};
    launch_in_mode(kernel, macroblocks_);
  }
  if (!used(effort_.intra, plan_.type)) return;
  launch_in_mode(
      CodeIntra{.picture = current_,
                .residual = residual_for_coding(),
                .intra = intra_choices(),
                .proposals = key ? nullptr : workspace_.proposals,
                .decisions = key ? nullptr : workspace_.decisions,
                .order = intra_order_,
                .staying_teams = divide_up(current_.geometry.rows, kRowsPerStayingTeam),
                .output = workspace_.output,
                .ready = workspace_.ready},
      key ? key_intra_teams(settings_, current_.geometry) : current_.geometry.rows * kIntraTeamsPerRow);
}

void PictureStages::deblock() {
  const CodedOutput& coded = workspace_.output;
  queue_.launch(DeriveEdgeStrengths{.layout = {current_.geometry, current_.slices},
                                    .chroma_qp_offset = settings_.stream.sequence.chroma_qp_offset,
                                    .records = coded.records,
                                    .motion = coded.motion,
                                    .last_qps = coded.last_qps,
                                    .totals = coded.totals,
                                    .edges = workspace_.edges,
                                    .still = picture_.reference->still},
                macroblocks_);
  const Deblock kernel{.geometry = current_.geometry,
                       .enabled = settings_.deblock,
                       .offset = settings_.stream.sequence.deblock_offset,
                       .edges = workspace_.edges,
                       .unfiltered = coded.unfiltered,
                       .filtered = picture_.reference->samples};
  queue_.launch(kernel, kernel.items());
}

void PictureStages::interpolate() {
  const Interpolate kernel{current_.geometry, picture_.reference->samples};
  queue_.launch(kernel, kernel.items());
}

void PictureStages::report(const Results& results) {
  const Options& options = settings_.options;
  const CodedOutput& output = workspace_.output;
  label(settings_, plan_, skip_inference(), workspace_, queue_);
  count_bins(settings_, plan_, workspace_, queue_);
  if (options.measure_psnr) {
    queue_.launch(MeasureError{current_.geometry, options.format.width, options.format.height,
                               current_.source, picture_.reference->samples, output.totals},
                  options.format.height);
  }
  download(settings_, plan_, workspace_, results, queue_);
}

VectorLimits PictureStages::vector_limits() const {
  return {.max_x = 4 * settings_.search_range,
          .max_y = 4 * settings_.max_vertical_vector,
          .refreshed_rows = plan_.refresh_first_row};
}

RefreshRows PictureStages::refresh_rows() const { return {plan_.refresh_first_row, plan_.refresh_end_row}; }

SkipInference PictureStages::skip_inference() const {
  return {plan_.type,
          plan_.type == SliceType::B ? stored(*plan_.lists[1][0].picture).reference->still : nullptr};
}

ResidualCoding PictureStages::residual_for_coding() const {
  return {.prices = settings_.prices.residual,
          .table = workspace_.prices,
          .texture_weight = settings_.emphasis.texture_weight,
          .transform_8x8 = settings_.stream.sequence.transform_8x8,
          .drop_levels = plan_.qp >= kDropEverythingQp && !settings_.options.lossless};
}

// The faster presets compare candidates with the 4x4 transform alone.
ResidualCoding PictureStages::residual_for_pricing() const {
  ResidualCoding residual = residual_for_coding();
  residual.transform_8x8 = residual.transform_8x8 && effort_.both_transforms;
  return residual;
}

IntraChoices PictureStages::intra_choices() const {
  const ResidualCoding residual = residual_for_coding();
  const bool split = used(effort_.split_intra, plan_.type) && !residual.drop_levels;
  // Without a transform, larger blocks gain nothing.
  const bool large = residual.transform_8x8 && !settings_.options.lossless;
  return {.try_8x8 = split && large,
          .try_4x4 = split && (!large || used(effort_.both_splits, plan_.type)),
          .header_price = settings_.prices.modes.intra};
}

}  // namespace cudah264
