// What the kernels take bits to cost.
#pragma once

namespace cudah264 {

// In sixteenths of a bit. These are tuned, and lie below the true lengths where a coded
// macroblock does later pictures a good that its own distortion does not show.
struct LevelPrices {
  int nonzero;   // A level of one, with its sign.
  int zero;      // A zero before the last level.
  int doubling;  // Each doubling of a level.
  int block;     // A block that has levels, over one that has none.
};

struct Prices {
  LevelPrices levels_4x4;
  LevelPrices levels_8x8;
  int block_group;  // A set bit of coded_block_pattern over 4x4 blocks.
  int residual;     // An inter macroblock that has levels, over one that has none.
  int skip;
  int direct;
  int inter;      // An inter macroblock's type and empty pattern.
  int partition;  // Each further partition.
  int intra;      // An intra macroblock's type, pattern and chroma mode.
  int vector;     // Each bit of a vector difference's Exp-Golomb code.
};

const Prices& prices_for(bool cabac);

}  // namespace cudah264
