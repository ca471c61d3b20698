// Options with everything filled in.
#pragma once

#include "common/control/settings/effort.h"
#include "common/control/settings/prices.h"
#include "common/pipeline/encoder.h"

namespace cudah264 {

struct Settings {
  Options options;
  StreamInfo stream;

  int key_interval = 0;  // 0 is endless.
  bool scenecut = false;
  int bframes = 0;
  int b_cost_percent = 0;
  int lookahead = 0;
  int p_references = 1;
  int b_references = 1;  // In each list.
  int slices = 1;
  bool deblock = true;

  SearchMethod search = SearchMethod::Adaptive;
  int search_range = 0;  // In whole pixels.
  int max_vertical_vector = 0;
  Effort effort;
  Effort b_effort;
  Prices prices{};
  // QPs, in 256ths, for each doubling of a macroblock's energy and of its importance.
  int energy_strength = 0;
  int importance_strength = 0;

  // These never change the stream.
  int pictures_on_device = 1;  // Being coded at a time.
  int uncoded_pictures = 1;    // Those, and all that are uploaded and waiting.
};

// Throws an Error where the options cannot be coded.
Settings resolve(const Options& options);

}  // namespace cudah264
