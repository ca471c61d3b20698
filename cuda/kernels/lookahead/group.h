// The lane layout of the lookahead's cost kernels: four lanes a macroblock, one for each quadrant, which at
// half size is a 4x4 block.
#pragma once

#include "cuda/kernels/lookahead/lookahead.h"
#include "cuda/kernels/primitives/blocks.h"
#include "cuda/warp/atomics.h"

namespace cudah264 {

// Stands for a macroblock's header, so that no cost is zero.
inline constexpr int kLeastBlockCost = 8;

struct GroupPlace {
  int macroblock;
  int x;  // Of the quadrant, at half size.
  int y;
  bool leads;  // The one lane that speaks for a macroblock. Lanes past the last one repeat it, and do not
               // lead.
};

DEVICE Lanes<GroupPlace> group_places(const Geometry& geometry, int group) {
  return per_lane([&](int lane) {
    const int wanted = group * kMacroblocksPerGroup + lane / 4;
    const int macroblock = lesser(wanted, geometry.macroblocks() - 1);
    return GroupPlace{macroblock, 8 * geometry.column_of(macroblock) + 4 * (lane & 1),
                      8 * geometry.row_of(macroblock) + 2 * (lane & 2),
                      wanted == macroblock && lane % 4 == 0};
  });
}

// Adds up the macroblocks' values, which all four of their lanes hold.
DEVICE int group_total(const Lanes<GroupPlace>& places, const Lanes<int>& values) {
  return sum(per_lane([&](int lane) { return places[lane].leads ? values[lane] : 0; }));
}

// One lane calls this once its item has added all that it has. The last of the items hands the totals on, and
// shows them to `look`.
template <class Totals, class F>
DEVICE void finish_item(int items, Tally<Totals>& tally, Totals& to, F look) {
  if (static_cast<int>(count_off(&tally.finished_items)) + 1 < items) return;
  const Totals totals = tally.totals;
  to = totals;
  tally = {};
  look(totals);
}

}  // namespace cudah264
