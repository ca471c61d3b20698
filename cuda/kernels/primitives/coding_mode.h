// The chroma format, and whether coding is lossless, as a parameter of the stages that price or code
// residuals. Those stages are compiled once for each mode, so that no mode pays for another.
#pragma once

#include "common/support/portable.h"

namespace cudah264 {

// 4:2:0 has one full plane, which takes its two small chroma planes along. 4:4:4 has three full planes, and
// each is coded as luma is, with the same motion and intra modes.
template <bool kFullChroma, bool kTransformBypass>
struct CodingMode {
  static constexpr int kPlanes = kFullChroma ? 3 : 1;
  static constexpr bool kSmallChroma = !kFullChroma;
  static constexpr bool kLossless = kTransformBypass;

  // Names a stage's kernel for this mode. The stage's own name stands for that of Lossy420.
  template <class Stage>
  struct Of : Stage {};
};

using Lossy420 = CodingMode<false, false>;
using Lossy444 = CodingMode<true, false>;
using Lossless420 = CodingMode<false, true>;
using Lossless444 = CodingMode<true, true>;

// A choice that all planes share is priced in each of them, and then coded in each. A warp has the registers
// for one plane at a time, so it prices them in turn, codes the last at once, and goes through the others
// again.
template <class Mode>
struct PlaneStep {
  int index;

  [[nodiscard]] PORTABLE bool done() const { return index == 2 * Mode::kPlanes - 1; }
  [[nodiscard]] PORTABLE int plane() const { return index % Mode::kPlanes; }
  [[nodiscard]] PORTABLE bool prices() const { return index < Mode::kPlanes; }
  [[nodiscard]] PORTABLE bool chooses() const { return index == Mode::kPlanes - 1; }
  [[nodiscard]] PORTABLE bool codes() const { return index >= Mode::kPlanes - 1; }
};

}  // namespace cudah264

// BOUNDED_KERNEL of warp/kernel.h, where Scratch and run are templates over the mode. The bound is
// Lossy420's.
// NOLINTBEGIN(bugprone-macro-parentheses): the names of templates cannot stand in parentheses.
#define CODING_KERNEL(Stage, Scratch, warps, resident, run)                          \
  BOUNDED_KERNEL(Stage, Scratch<Lossy420>, warps, resident, run<Lossy420>)           \
  TEAM_KERNEL(Lossy444::Of<Stage>, Scratch<Lossy444>, warps, run<Lossy444>)          \
  TEAM_KERNEL(Lossless420::Of<Stage>, Scratch<Lossless420>, warps, run<Lossless420>) \
  TEAM_KERNEL(Lossless444::Of<Stage>, Scratch<Lossless444>, warps, run<Lossless444>)
// NOLINTEND(bugprone-macro-parentheses)
