// The stage that the slower presets add after CommitMotion.
#pragma once

#include "cuda/kernels/decide/decide.h"

namespace cudah264 {

// Tries other motion for the inter macroblocks, now that all their neighbours have chosen. Each trial is
// priced by rate and distortion, and charged for what it does to the headers of the macroblocks that predict
// their motion from this one. A launch takes one macroblock of every three by two, since those have no such
// macroblock in common; six phases cover the picture. An item is a macroblock of the phase.
struct PolishMotion {
  static constexpr const char* kName = "polish";
  static constexpr int kAcross = 3;
  static constexpr int kDown = 2;
  static constexpr int kPhases = kAcross * kDown;
  CurrentPicture picture;
  ReferenceLists references;
  VectorLimits limits;
  SkipInference skip;
  ResidualCoding residual;
  ModePrices prices;
  int phase;

  h264::MacroblockMotion* motion;  // These two are CommitMotion's, and are changed in place.
  Decision* decisions;

  [[nodiscard]] PORTABLE int items_across() const { return divide_up(picture.geometry.columns, kAcross); }
  [[nodiscard]] int items() const { return items_across() * divide_up(picture.geometry.rows, kDown); }
};

}  // namespace cudah264
