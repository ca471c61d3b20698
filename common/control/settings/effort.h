// How hard the kernels try. Presets fill this in.
#pragma once

#include <cstdint>

namespace cudah264 {

inline constexpr int kMaxListLength = 6;

// Which pictures may use something.
enum class UsedIn : uint8_t { None, I, IAndP, All };

struct Effort {
  int subpel_rounds;      // Pairs of positions tried around a vector: two at half pixels, then quarters.
  int bipred_rounds;      // The same for each vector of a bi-predicted pair, given the other.
  int split_shapes;       // How many of 16x8, 8x16 and 8x8 are refined, the most promising first.
  int priced_options;     // How many searched candidates are priced by rate and distortion, up to 4.
  int neighbour_options;  // How many predicted motions the ordered pass tries beside skip, up to 2.
  int tile_columns;       // The ordered pass runs in tiles of up to this size; 0 takes the whole picture.
  int tile_rows;
  int intra_budget;      // How long chains of intra macroblocks may grow among inter ones; 0 is no limit.
  UsedIn intra;          // Intra macroblocks; at least IAndP.
  UsedIn split_intra;    // Their 4x4 and 8x8 kinds.
  UsedIn both_splits;    // The 4x4 kind where there is the 8x8 one too.
  int split_reach;       // Among inter ones, those are tried where 16x16 costs under this percentage of the
                         // motion.
  bool both_transforms;  // Price candidates with the 8x8 transform as well as the 4x4.
};

}  // namespace cudah264
