#pragma once

#include "common/control/settings/effort.h"
#include "common/control/settings/options.h"

namespace cudah264 {

struct PresetRow {
  int bframes;
  int lookahead;
  int p_references;
  int b_references;
  bool b_partitions;  // With few candidates priced, they cost B pictures time and gain nothing.
  // These stand for Effort's in B pictures, where a wrong guess at a tile's edge costs ten times as much.
  int b_tile_columns;
  int b_tile_rows;
  // So do these. Few pictures inherit what a B picture gains.
  int b_intra_budget;
  QuietSaving b_quiet_saving;
  bool quick_b_pictures;  // They split less, and their levels are estimated.
  bool cabac;
  bool transform_8x8;
  bool weighted;
  bool adaptive_prices;  // With CABAC, the prices of levels follow its probabilities.
  Effort effort;
};

const PresetRow& preset_row(Preset preset);
PresetRow lossless_row(Preset preset);

// What a row's effort becomes in B pictures.
Effort b_effort_of(const PresetRow& row);

}  // namespace cudah264
