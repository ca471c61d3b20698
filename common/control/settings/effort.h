// How hard the kernels try. Presets fill this in.
#pragma once

#include <cstdint>

namespace cudah264 {

inline constexpr int kMaxListLength = 6;

// The types of picture that may use a tool. Each value includes those before it.
enum class UsedIn : uint8_t { None, I, IAndP, All };

// A search stops early where a macroblock's match is good enough. These say how good, as the SAD or SATD that
// so many bits are worth at its QP, and 0 is never.
struct GoodMatch {
  int for_integer_steps;       // The best seed is taken as it is.
  int for_quadrants;           // The quadrants take no step of their own.
  int for_further_references;  // Only each list's nearest reference is searched.
  int for_subpel_steps;        // The vector is refined no further,
  int for_diagonal_steps;      // or only across and down.
};

// What is spared a quiet macroblock: one whose first candidate leaves no level that is worth coding.
enum class QuietSaving : uint8_t {
  None,
  Pricing,  // Other candidates are priced by their squared error alone, and a likely skip is taken at once.
  Search,   // Nor are partitions searched, or a bi-predicted pair refined.
};

struct Effort {
  // How many pairs of opposite positions are tried around a vector: two at half pixels, and then quarters.
  int subpel_rounds;
  // The same for each partition's vector.
  int split_rounds;
  // The same for each vector of a bi-predicted pair, with the other held still.
  int bipred_rounds;
  // How many of the shapes 16x8, 8x16 and 8x8 are refined, the most promising first.
  int split_shapes;
  // How many bits of SAD each of a shape's integer-pel matches must save for it to promise anything.
  int split_bits;
  // Whether they are refined even where their integer-pel matches promise nothing.
  bool splits_always;
  // How many of the searched candidates are priced by rate and distortion, up to 4.
  int priced_options;
  // How many of the neighbours' motions the commit stage tries beside skip, up to 2.
  int neighbour_options;
  // Whether the stages that decide estimate what levels would cost, and do not quantise. A P picture's intra
  // candidates are quantised even so. This is only for lossy 4:2:0.
  bool estimates_levels;
  // How often the polish stage goes over the picture after the commit stage.
  int polish_passes;
  // The commit stage runs in tiles of up to this many macroblocks; 0 takes the whole picture. Smaller tiles
  // finish sooner, and guess more of their predictors.
  int tile_columns;
  int tile_rows;
  // How long a chain of intra macroblocks may grow among inter ones before it is charged a quarter more; 0 is
  // no limit. Each macroblock of a chain waits for the one before.
  int intra_budget;
  // Where macroblocks may be intra at all. This is at least IAndP.
  UsedIn intra;
  // Where they may be split into 8x8 blocks, or into 4x4 blocks in a profile without the 8x8 transform.
  UsedIn split_intra;
  // Where 4x4 blocks are tried as well as 8x8 blocks.
  UsedIn both_splits;
  // Among inter macroblocks, split intra is tried only where Intra 16x16 costs under this percentage of the
  // best motion.
  int split_reach;
  // Whether candidates are priced with the 8x8 transform as well as the 4x4. Coding always tries both.
  bool both_transforms;
  GoodMatch good_match;
  QuietSaving quiet_saving;
};

}  // namespace cudah264
