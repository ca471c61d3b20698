// Intra prediction (8.3), from neighbouring samples that have been copied to scratch memory.
#pragma once

#include "common/h264/tables/intra_directions.h"
#include "common/h264/tables/transform.h"
#include "cuda/kernels/primitives/samples.h"

namespace cudah264 {

// The samples around a macroblock, in a full plane and then in its small chroma planes. Those that are not
// available are zero.
struct alignas(4) Surround {
  static constexpr int kOrigin = 4;
  uint8_t top[3][32];  // From kOrigin; the corner stands just before.
  uint8_t left[3][16];
  bool has_left;
  bool has_top;
  bool has_top_right;
};

template <class Mode>
DEVICE void read_surround(const PictureLayout& layout, uint8_t* buffer, const Place& place,
                          bool want_top_right, ByPlane<Surround, Mode>& surrounds) {
  const bool left = place.column > 0;
  const bool top = layout.has_row_above(place.row);
  const bool top_right = want_top_right && top && place.column + 1 < layout.geometry.columns;
  UNROLL for (int full = 0; full < Mode::kPlanes; ++full) {
    Surround& surround = surrounds[full];
    each_lane([&](int lane) {
      if (!Mode::kSmallChroma && lane >= 16) return;
      const int index = lane < 16 ? 0 : lane / 8 - 1;
      const int size = lane < 16 ? 16 : 8;
      const int i = lane & (size - 1);
      const Plane plane = layout.geometry.plane(buffer, full + index);
      const uint8_t* origin = plane.at(size * place.column, size * place.row);
      const int x = 4 * i - Surround::kOrigin;
      const bool there = x < 0 ? top && left : x < size ? top : top_right && index == 0 && x < 24;
      const uint32_t above = there ? load<uint32_t>(origin - plane.stride + x) : 0;
      surround.left[index][i] = left ? origin[i * plane.stride - 1] : 0;
      if (i < 8) store(&surround.top[index][4 * i], above);
      if (lane != 0) return;
      surround.has_left = left;
      surround.has_top = top;
      surround.has_top_right = top_right;
    });
  }
}

// The modes of Intra 16x16 and of chroma, numbered as for luma. Chroma's syntax swaps vertical and DC.
inline constexpr int kIntraVertical = 0;
inline constexpr int kIntraHorizontal = 1;
inline constexpr int kIntraDc = 2;
inline constexpr int kIntraPlane = 3;

DEVICE bool allows_16x16(const Surround& surround, int mode) {
  return mode == kIntraDc ||
         ((mode == kIntraHorizontal || surround.has_top) && (mode == kIntraVertical || surround.has_left));
}

// The mean of 2^size_log2 samples on each side that is used.
DEVICE int dc_value(int top_sum, bool top, int left_sum, bool left, int size_log2) {
  if (!top && !left) return 128;
  const int shift = size_log2 + (top && left ? 1 : 0);
  return ((top ? top_sum : 0) + (left ? left_sum : 0) + (1 << (shift - 1))) >> shift;
}

// Predicts the 4x4 block at (x, y) of a plane, in an Intra 16x16 mode (8.3.3) or a chroma mode (8.3.4).
class Intra16x16Predictor {
 public:
  Intra16x16Predictor() = default;
  DEVICE Intra16x16Predictor(const Surround& surround, int index, int x, int y) {
    const uint8_t* top = &surround.top[index][Surround::kOrigin];
    const uint8_t* left = surround.left[index];
    top_ = load<uint32_t>(top + x);
    left_ = load<uint32_t>(left + y);
    const int half = index == 0 ? 8 : 4;
    int top_sum = 0;
    int left_sum = 0;
    int across = -half * top[-1];
    int down = across;
    const auto ramp_from = [](int weight) { return weights4(weight, weight + 1, weight + 2, weight + 3); };
    UNROLL for (int first = 0; first < 16; first += 4) {
      if (first == 2 * half) break;
      const uint32_t ramp = index == 0 ? ramp_from(first - 7) : ramp_from(first - 3);
      across = dot4(load<uint32_t>(top + first), ramp, across);
      down = dot4(load<uint32_t>(left + first), ramp, down);
      top_sum = sad4(load<uint32_t>(top + first), 0, top_sum);
      left_sum = sad4(load<uint32_t>(left + first), 0, left_sum);
    }
    const int gain = index == 0 ? 5 : 34;
    slope_x_ = (gain * across + 32) >> 6;
    slope_y_ = (gain * down + 32) >> 6;
    base_ = 16 * (top[2 * half - 1] + left[2 * half - 1]) + slope_x_ * (x - half + 1) +
            slope_y_ * (y - half + 1) + 16;
    // A chroma block off the diagonal uses only the side that it touches, where that is there.
    dc_ = index == 0 ? dc_value(top_sum, surround.has_top, left_sum, surround.has_left, 4)
                     : dc_value(sad4(top_, 0, 0), surround.has_top && !(y > x && surround.has_left),
                                sad4(left_, 0, 0), surround.has_left && !(x > y && surround.has_top), 2);
  }

  [[nodiscard]] DEVICE Block4 predict(int mode) const {
    Block4 block;
    UNROLL for (int y = 0; y < 4; ++y) {
      if (mode == kIntraPlane) {
        const auto one = [&](int x) { return (base_ + slope_x_ * x + slope_y_ * y) >> 5; };
        block.rows[y] = clip4(one(0), one(1), one(2), one(3));
      } else {
        block.rows[y] =
            mode == kIntraVertical ? top_ : (mode == kIntraDc ? dc_ : byte_of(left_, y)) * 0x01010101U;
      }
    }
    return block;
  }

 private:
  uint32_t top_;
  uint32_t left_;
  int dc_;
  int base_;
  int slope_x_;
  int slope_y_;
};

// Every value that any directional mode can predict for a block: its neighbours, their two-tap and three-tap
// means, and the DC. A mode is then only a table of indices, so lanes with different modes do not diverge.
struct alignas(4) Palette {
  uint8_t entries[h264::kPaletteSize];

  // Four predicted samples of a row.
  template <int kSize>
  [[nodiscard]] DEVICE uint32_t predict(int mode, int x, int y) const {
    const auto indices = load<uint32_t>(h264::palette_entries<kSize>(mode, x, y));
    const auto one = [&](int i) { return entries[byte_of(indices, i)]; };
    return pack4(one(0), one(1), one(2), one(3));
  }
  template <int kSize>
  [[nodiscard]] DEVICE Block4 predict_block(int mode, int x, int y) const {
    Block4 block;
    UNROLL for (int row = 0; row < 4; ++row) block.rows[row] = predict<kSize>(mode, x, y + row);
    return block;
  }
};

// A luma block and which of its neighbours are there.
struct IntraBlock {
  int x;
  int y;
  bool has_left;
  bool has_top;
  bool has_top_right;
};

template <int kSize>
DEVICE IntraBlock intra_block(const Surround& surround, int x, int y) {
  const bool top = y > 0 || surround.has_top;
  const bool rightmost = x + kSize == 16;
  const bool earlier = h264::block_index((x + kSize) / 4, y / 4 - 1) < h264::block_index(x / 4, y / 4);
  const bool top_right = y == 0 ? (rightmost ? surround.has_top_right : top) : !rightmost && earlier;
  return {x, y, x > 0 || surround.has_left, top, top_right};
}

// Fills the palettes of one 8x8 block, or of two 4x4 blocks with half a warp each. `samples` holds the
// reconstruction of the blocks before them.
template <int kSize>
DEVICE void make_palettes(const Surround& surround, const Samples& samples, const Lanes<IntraBlock>& blocks,
                          Palette* palettes) {
  constexpr int kWidth = 4 * kSize;  // Lanes to a block.
  constexpr int kLast = 3 * kSize;
  auto line = per_lane([&](int lane) {
    const IntraBlock& block = blocks[lane];
    const int along = lesser(lane % kWidth, block.has_top_right ? kLast : 2 * kSize) - kSize;
    const int x = block.x - 1 + greater(along, 0);
    const int y = block.y - 1 - lesser(along, 0);
    return int{*(y < 0   ? &surround.top[0][Surround::kOrigin + x]
                 : x < 0 ? &surround.left[0][y]
                         : &samples.luma[y][x])};
  });
  Lanes<int> next;
  const auto three_tap = [&] {
    // Without the corner, each side ends where the corner would be.
    const auto joined = [&](int lane) { return blocks[lane].has_left && blocks[lane].has_top; };
    const auto previous = shuffle(line, [&](int lane) {
      return lane % kWidth == 0 || (lane % kWidth == kSize + 1 && !joined(lane)) ? lane : lane - 1;
    });
    next = shuffle(line, [&](int lane) {
      return lane % kWidth >= kLast || (lane % kWidth == kSize - 1 && !joined(lane)) ? lane : lane + 1;
    });
    return per_lane([&](int lane) { return (previous[lane] + 2 * line[lane] + next[lane] + 2) >> 2; });
  };
  if constexpr (kSize == 8) line = three_tap();  // 8.3.2.2.1
  const auto smoothed = three_tap();
  // The sums of a block's left side, and above that of its top. A sum over the warp is one step, not four.
  const auto sides_of = [&](int block) {
    return sum(per_lane([&](int lane) {
      const int i = lane - block * kWidth;
      return i >= 0 && i < kSize ? line[lane] : i > kSize && i <= 2 * kSize ? line[lane] << 16 : 0;
    }));
  };
  const int first_sides = sides_of(0);
  const int second_sides = kSize == 4 ? sides_of(1) : 0;
  each_lane([&](int lane) {
    const int i = lane % kWidth;
    uint8_t* entries = palettes[lane / kWidth].entries;
    if (i <= kLast) {
      entries[i] = static_cast<uint8_t>(line[lane]);
      entries[h264::kPaletteTwoTap + i] = static_cast<uint8_t>((line[lane] + next[lane] + 1) >> 1);
      entries[h264::kPaletteThreeTap + i] = static_cast<uint8_t>(smoothed[lane]);
    }
    if (i != 0) return;
    const int sides = lane == 0 ? first_sides : second_sides;
    entries[h264::kPaletteDc] = static_cast<uint8_t>(dc_value(
        sides >> 16, blocks[lane].has_top, sides & 0xffff, blocks[lane].has_left, kSize == 8 ? 3 : 2));
  });
}

}  // namespace cudah264
