// The stages that keep the prices in step with CABAC's probabilities.
//
// The arithmetic coder's own states arrive too late, and at a time that depends on the host. So the device
// counts the bins that each picture will give each context, and a later picture is priced by those counts.
#pragma once

#include "common/control/settings/prices.h"
#include "common/h264/macroblock.h"
#include "cuda/kernels/primitives/geometry.h"
#include "cuda/kernels/primitives/price_table.h"
#include "cuda/warp/kernel_entry.h"

namespace cudah264 {

// One context's tally is numbered by its ctxIdx. Where the prices do not tell some contexts apart, one of
// them stands for all.
inline constexpr int kCountedContexts = 436;

struct BinCounts {
  uint32_t bins[kCountedContexts][2];  // How many zeros, and how many ones.
};

// The context that each price follows.
struct PricedContexts {
  struct Magnitudes {
    uint16_t first[2];  // Whether a magnitude is over one, indexed as in MagnitudePrices.
    uint16_t more;
    uint16_t block;  // coded_block_flag, or 0 for an 8x8 block, which has none.
  };
  // These are 0 at a position that has no such flag.
  uint16_t significant[kPricedPositions];
  uint16_t last[kPricedPositions];
  Magnitudes magnitudes[kBlockKinds];
};

// Prices a picture by an earlier one's counts, and starts its own counts from them.
struct SetPrices {
  static constexpr const char* kName = "set-prices";
  static constexpr int kItems = divide_up(2 * kCountedContexts, kLanes);
  Prices fixed;
  bool follows_counts;  // False gives the fixed prices.
  PricedContexts contexts;
  uint8_t initial_ones[kCountedContexts];  // The chance of a one that a slice starts with, in 256ths.
  const BinCounts* earlier;                // May be null.

  PriceTable* table;
  BinCounts* counts;  // May be null.
};

// Counts the bins of every `stride`-th macroblock. An item is 32 of those.
struct CountBins {
  static constexpr const char* kName = "count-bins";
  Geometry geometry;
  int stride;
  PricedContexts contexts;
  const h264::Macroblock* records;
  const uint16_t* payload;

  BinCounts* counts;  // Added to.

  [[nodiscard]] int items() const { return divide_up(geometry.macroblocks(), stride * kLanes); }
};

}  // namespace cudah264
