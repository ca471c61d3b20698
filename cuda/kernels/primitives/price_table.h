// What levels and skips cost in one picture, in sixteenths of a bit. SetPrices fills this in on the device.
#pragma once

#include "common/support/portable.h"

namespace cudah264 {

// Blocks of these kinds have prices of their own.
inline constexpr int kLuma4x4Kind = 0;
inline constexpr int kChromaKind = 1;
inline constexpr int kLuma8x8Kind = 2;
inline constexpr int kBlockKinds = 3;

// The kinds' scan positions are numbered one kind after the other.
inline constexpr int kPricedPositions = 16 + 16 + 64;
PORTABLE constexpr int first_position_of(int kind) { return 16 * kind; }

struct alignas(4) PositionPrices {
  uint8_t zero;   // A zero before the last level.
  uint8_t level;  // The flags and the sign of a level that another follows.
  uint8_t last;   // Those of the block's last level.
  uint8_t padding;
};

// CABAC sends a block's magnitudes from the last to the first, and changes contexts at the first one that is
// larger than one (9.3.3.1.3). Index 0 is for the levels up to and including that one, and 1 for the rest.
struct alignas(8) MagnitudePrices {
  uint8_t one[2];
  uint8_t two[2];
  uint8_t more;  // Each step beyond two.
  int8_t block;  // A block that has levels, over one that has none.
  uint8_t padding[2];
};

struct alignas(16) PriceTable {
  PositionPrices positions[kPricedPositions];
  MagnitudePrices magnitudes[kBlockKinds];
  int16_t skips[4];  // A skipped macroblock over another, by how many of the two neighbours are skipped.
};

}  // namespace cudah264
