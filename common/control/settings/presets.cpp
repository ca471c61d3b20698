#include "common/control/settings/presets.h"

#include <algorithm>
#include <array>

namespace cudah264 {
namespace {

constexpr PresetRow kUltrafast{
    .bframes = 7,
    .lookahead = 0,
    .p_references = 1,
    .b_references = 1,
    .b_partitions = false,
    .b_tile_columns = 16,
    .b_tile_rows = 8,
    .b_intra_budget = 8,
    .b_quiet_saving = QuietSaving::Search,
    .quick_b_pictures = true,
    .cabac = false,
    .transform_8x8 = false,
    .weighted = false,
    .adaptive_prices = false,
    .effort = {.subpel_rounds = 2,
               .split_rounds = 2,
               .bipred_rounds = 0,
               .split_shapes = 0,
               .split_bits = 1,
               .splits_always = false,
               .priced_options = 1,
               .neighbour_options = 0,
               .estimates_levels = true,
               .polish_passes = 0,
               .tile_columns = 16,
               .tile_rows = 8,
               .intra_budget = 8,
               .intra = UsedIn::IAndP,
               .split_intra = UsedIn::None,
               .both_splits = UsedIn::None,
               .split_reach = 150,
               .both_transforms = false,
               .good_match = {.for_integer_steps = 50,
                              .for_quadrants = 150,
                              .for_further_references = 150,
                              .for_subpel_steps = 80,
                              .for_diagonal_steps = 300},
               .quiet_saving = QuietSaving::None},
};

// Each preset is the next faster one, with the changes that it names.
constexpr PresetRow row_of(Preset preset) {
  PresetRow row = kUltrafast;
  Effort& effort = row.effort;
  if (preset >= Preset::Superfast) {
    row.lookahead = 8;
    row.cabac = true;
    row.transform_8x8 = true;
    row.weighted = true;
    row.adaptive_prices = true;
    effort.subpel_rounds = effort.split_rounds = 4;
    effort.neighbour_options = 1;
    row.b_tile_columns = 20;
    row.b_tile_rows = 12;
    effort.intra_budget = 12;
    effort.split_intra = UsedIn::I;
    effort.both_splits = UsedIn::I;
  }
  if (preset >= Preset::Veryfast) {
    row.lookahead = 32;
    effort.split_shapes = 1;
    effort.neighbour_options = 2;
    row.b_tile_columns = 40;
    row.b_tile_rows = 17;
    effort.quiet_saving = QuietSaving::Pricing;
    effort.tile_columns = 20;
    effort.tile_rows = 12;
    effort.intra_budget = 16;
    effort.split_intra = UsedIn::IAndP;
  }
  if (preset >= Preset::Faster) {
    row.p_references = 2;
    row.b_partitions = true;
    effort.priced_options = 2;
    row.b_tile_rows = 23;
    effort.estimates_levels = false;
    effort.intra = UsedIn::All;
    effort.both_splits = UsedIn::IAndP;
    effort.split_reach = 200;
    effort.both_transforms = true;
  }
  if (preset >= Preset::Fast) {
    row.lookahead = 40;
    effort.subpel_rounds = effort.split_rounds = 6;
    effort.bipred_rounds = 2;
    effort.split_shapes = 2;
    effort.priced_options = 3;
    row.b_tile_rows = 34;
    effort.intra_budget = 20;
  }
  if (preset >= Preset::Medium) {
    row.p_references = 3;
    row.b_references = 2;
    effort.intra_budget = 24;
    effort.split_intra = UsedIn::All;
  }
  if (preset >= Preset::Slow) {
    row.lookahead = 60;
    row.p_references = 4;
    effort.subpel_rounds = effort.split_rounds = 8;
    effort.bipred_rounds = 4;
    effort.split_shapes = 3;
    effort.priced_options = 4;
    row.quick_b_pictures = false;
    row.b_tile_columns = 0;
    row.b_tile_rows = 0;
    effort.tile_columns = 0;
    effort.tile_rows = 0;
    effort.intra_budget = row.b_intra_budget = 0;
    effort.both_splits = UsedIn::All;
    effort.split_reach = 400;
    effort.good_match = {};
    effort.quiet_saving = row.b_quiet_saving = QuietSaving::None;
  }
  if (preset >= Preset::Slower) {
    row.bframes = 11;  // MediaMTX drops a stream that has more in a row.
    row.p_references = 5;
    row.b_references = 3;
  }
  if (preset >= Preset::Veryslow) {
    row.lookahead = 96;
    row.p_references = 6;
    effort.subpel_rounds = effort.split_rounds = 10;
    effort.bipred_rounds = 6;
    effort.polish_passes = 1;
  }
  if (preset >= Preset::Placebo) {
    row.lookahead = 120;
    effort.polish_passes = 3;
  }
  return row;
}

constexpr auto kRows = [] {
  std::array<PresetRow, static_cast<size_t>(Preset::Placebo) + 1> rows{};
  for (size_t i = 0; i < rows.size(); ++i) rows[i] = row_of(static_cast<Preset>(i));
  return rows;
}();

}  // namespace

const PresetRow& preset_row(Preset preset) { return kRows.at(static_cast<size_t>(preset)); }

Effort b_effort_of(const PresetRow& row) {
  Effort effort = row.effort;
  effort.quiet_saving = row.b_quiet_saving;
  effort.tile_columns = row.b_tile_columns;
  effort.tile_rows = row.b_tile_rows;
  effort.intra_budget = row.b_intra_budget;
  if (!row.b_partitions) effort.split_shapes = 0;
  if (row.quick_b_pictures) {
    effort.split_rounds = std::min(effort.split_rounds, 4);
    effort.split_bits = 5;
    effort.estimates_levels = true;
  }
  return effort;
}

// Every picture is as good as its neighbour, so the nearest predicts best, and a B pyramid mostly loses. With
// no levels to choose, the kernels have time for more candidates, and entropy coding bounds the speed anyway.
PresetRow lossless_row(Preset preset) {
  PresetRow row = preset_row(preset);
  Effort& effort = row.effort;
  row.bframes = row.lookahead = 0;
  row.adaptive_prices = row.quick_b_pictures = effort.estimates_levels = false;
  effort.intra = UsedIn::All;
  effort.intra_budget = row.b_intra_budget = 0;
  effort.split_reach = 400;
  if (preset >= Preset::Superfast) {
    effort.split_intra = UsedIn::All;
    effort.split_shapes = 3;
    effort.splits_always = true;
    effort.priced_options = 4;
    effort.both_transforms = true;
  }
  if (preset >= Preset::Faster) ++effort.polish_passes;
  if (preset >= Preset::Slow) ++effort.polish_passes;
  return row;
}

}  // namespace cudah264
