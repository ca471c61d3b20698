// How many bits the kernels take each syntax element to need, in sixteenths of a bit.
//
// These are tuned, and lie below the true lengths where a coded macroblock does later pictures a good that
// its own distortion does not show.
#pragma once

namespace cudah264 {

struct LevelPrices {
  int nonzero;   // A level of one, with its sign.
  int zero;      // A zero before the last level.
  int doubling;  // Each doubling of a level.
  int block;     // A block that has levels, over one that has none.
};

// Of lossless levels, beside the entropy of each block's own.
struct ExactPrices {
  int nonzero;  // The sign of a level, and the flag that says whether it is the last.
  int escape;   // Each bit of a large level's Exp-Golomb code.
  int block;    // A block that has levels, over one that has none.
  // The least for a bin. A picture with more than four bins to three bits has to be padded (7.4.2.10).
  int bin;
};

struct ResidualPrices {
  LevelPrices levels_4x4;
  LevelPrices levels_8x8;
  int block_group;  // A set bit of coded_block_pattern over 4x4 blocks.
  int any_levels;   // An inter macroblock that has levels, over one that has none.
  ExactPrices exact;
};

struct ModePrices {
  int skip;       // A skipped macroblock beside one that is and one that is not.
  int skip_step;  // What each skipped neighbour takes off that.
  int direct;     // The header of a B_Direct_16x16 macroblock.
  int inter;      // An inter macroblock's type and empty pattern.
  int partition;  // Each further partition.
  int intra;      // An intra macroblock's type, pattern and chroma mode.
  int vector;     // Each bit of a vector difference's Exp-Golomb code.
};

struct Prices {
  ResidualPrices residual;
  ModePrices modes;
  // Added to the lengths that CABAC's probabilities give, where the prices follow those.
  LevelPrices surcharges_4x4;
  LevelPrices surcharges_8x8;
};

const Prices& prices_for(bool cabac);

}  // namespace cudah264
