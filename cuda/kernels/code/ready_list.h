// Keeps the list of intra macroblocks that are ready. A macroblock is ready when those of its neighbours that
// it is predicted from have been coded.
#pragma once

#include "cuda/kernels/code/code.h"
#include "cuda/kernels/primitives/place.h"
#include "cuda/warp/atomics.h"

namespace cudah264 {

inline constexpr int kIntraNeighbours = 4;  // Left, above left, above and above right.
inline constexpr int kAboveRight = 3;
inline constexpr int kEarlier = -1;
inline constexpr int kLater = 1;

// The address of a neighbour that is intra, or else -1. `side` is kEarlier for those that a macroblock may be
// predicted from, and kLater for those that may be predicted from it.
DEVICE int intra_neighbour(const Geometry& geometry, const Decision* decisions, const Place& place, int side,
                           int which) {
  const int column = place.column + side * (which == 0 ? 1 : 2 - which);
  const int row = place.row + (which == 0 ? 0 : side);
  if (which >= kIntraNeighbours || column < 0 || column >= geometry.columns || row < 0 ||
      row >= geometry.rows)
    return -1;
  const int macroblock = row * geometry.columns + column;
  if (which == kAboveRight && !decisions[greater(macroblock, place.index)].split_intra()) return -1;
  return decisions[macroblock].intra_depth() > 0 ? macroblock : -1;
}

DEVICE void add_ready(const ReadyList& list, int macroblock) {
  publish(&list.entries[atomic_add(&list.counts->entries, 1U)], macroblock + 1);
}

// The whole warp calls this for each intra macroblock, before any is coded.
DEVICE void enrol_intra(const ReadyList& list, const Geometry& geometry, const Decision* decisions,
                        const Place& place) {
  const int blockers = count_bits(
      ballot([&](int lane) { return intra_neighbour(geometry, decisions, place, kEarlier, lane) >= 0; }));
  once([&] {
    atomic_add(&list.counts->macroblocks, 1U);
    list.blockers[place.index] = blockers;
    if (blockers == 0) add_ready(list, place.index);
  });
}

// The whole warp calls this once a macroblock is coded. `later` has intra_neighbour() of each lane, for
// kLater.
DEVICE void unblock(const ReadyList& list, const Lanes<int>& later) {
  each_lane([&](int lane) {
    if (later[lane] >= 0 && atomic_add(&list.blockers[later[lane]], ~0U) == 1) add_ready(list, later[lane]);
  });
}

// The next macroblock for the whole warp, or -1 when none is left. A warp that does not `stay` gets -1 in
// place of a wait, too.
DEVICE int take_ready(const ReadyList& list, uint32_t* tickets, bool stay) {
  if (!stay && ballot([&](int lane) {
                 return lane == 0 && atomic_add(tickets, 0U) >= atomic_add(&list.counts->entries, 0U);
               }) != 0)
    return -1;
  const int ticket = take_ticket(tickets);
  if (ticket >= static_cast<int>(list.counts->macroblocks)) return -1;
  return from_lane(per_lane([&](int lane) {
                     return lane == 0 ? static_cast<int>(await(&list.entries[ticket])) : 0;
                   }),
                   0) -
         1;
}

}  // namespace cudah264
