// Intra 4x4 and 8x8 prediction (8.3.1.2, 8.3.2.2) as a table.
//
// The 3n + 1 samples around an n by n block form one line, from the bottom left by the corner to the top
// right. Every predicted sample is an entry of a palette made from that line: a sample of it, a two-tap or
// three-tap average along it, or the DC value.
#pragma once

#include "common/support/portable.h"

namespace cudah264::h264 {

inline constexpr int kDirections = 9;
inline constexpr int kDcDirection = 2;

inline constexpr int kPaletteDc = 31;
inline constexpr int kPaletteTwoTap = 32;    // + i: of samples i and i + 1.
inline constexpr int kPaletteThreeTap = 64;  // + i: around sample i, with the line's ends repeated.
inline constexpr int kPaletteSize = 96;

PORTABLE constexpr int palette_entry(int n, int mode, int x, int y) {
  const auto top = [n](int i) { return n + 1 + i; };
  const auto left = [n](int i) { return n - 1 - i; };
  const auto taps = [](int parity) { return parity % 2 == 0 ? kPaletteTwoTap : kPaletteThreeTap; };
  switch (mode) {
    case 0:  // Vertical
      return top(x);
    case 1:  // Horizontal
      return left(y);
    case 3:  // Diagonal down left
      return kPaletteThreeTap + top(x + y + 1);
    case 4:  // Diagonal down right
      return kPaletteThreeTap + n + x - y;
    case 5:  // Vertical right
      return 2 * x < y ? kPaletteThreeTap + left(y - 2 * x - 2) : taps(y) + top(x - y / 2 - 1);
    case 6:  // Horizontal down
      return 2 * y < x ? kPaletteThreeTap + top(x - 2 * y - 2) : taps(x) + left(y - x / 2 - x % 2);
    case 7:  // Vertical left
      return taps(y) + top(x + y / 2 + y % 2);
    case 8:  // Horizontal up
      return x + 2 * y > 2 * n - 3 ? left(n - 1) : taps(x) + left(y + x / 2 + 1);
    default:
      return kPaletteDc;
  }
}

template <int kSize>
struct alignas(16) DirectionTable {
  uint8_t entries[kDirections][kSize][kSize];
};

template <int kSize>
PORTABLE constexpr DirectionTable<kSize> make_direction_table() {
  DirectionTable<kSize> table{};
  for (int mode = 0; mode < kDirections; ++mode) {
    for (int y = 0; y < kSize; ++y) {
      for (int x = 0; x < kSize; ++x)
        table.entries[mode][y][x] = static_cast<uint8_t>(palette_entry(kSize, mode, x, y));
    }
  }
  return table;
}

template <int kSize>
PORTABLE const uint8_t* palette_entries(int mode, int x, int y) {
  static constexpr DirectionTable<kSize> kTable = make_direction_table<kSize>();
  return &kTable.entries[mode][y][x];
}

// Bit m says whether mode m may be used. Slices are whole rows, so the corner is there when both sides are.
PORTABLE constexpr int allowed_directions(bool left, bool top) {
  return 0x004 | (left ? 0x102 : 0) | (top ? 0x089 : 0) | (left && top ? 0x070 : 0);
}

}  // namespace cudah264::h264
