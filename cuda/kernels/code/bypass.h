// Lossless residual coding (8.5.15), in which the levels are the residual's own samples. Nothing is to be
// chosen, so these classes only price and copy. They have the lanes and the functions of those that quantise.
#pragma once

#include "cuda/kernels/code/residual_8x8.h"

namespace cudah264 {

// Stands for the distortion of a residual that is dropped. It is dearer than any macroblock's levels.
inline constexpr int kInexact = 1 << 22;

// CABAC's magnitudes are unary below this, and from here on both codings escape to longer codes.
inline constexpr int kFirstEscapedLevel = 15;

// In sixteenths of a bit, over a zero. Both codings adapt within a few levels, and so the length goes by the
// logarithm, which is taken to a quarter.
DEVICE int exact_level_price(const ExactPrices& prices, int level) {
  const auto size = static_cast<uint32_t>(magnitude(level));
  if (size == 0) return 0;
  return prices.nonzero + prices.doubling * highest_bit(size * size * size * size) / 4 +
         (size >= kFirstEscapedLevel ? prices.escape * highest_bit(size - kFirstEscapedLevel + 2) : 0);
}

// What some levels of a block add up to.
struct ExactRun {
  int price = 0;
  int length = 0;  // Up to and including the last level, in scan order.

  DEVICE void add(const ExactPrices& prices, int position, int level) {
    price += exact_level_price(prices, level);
    if (level != 0) length = greater(length, position + 1);
  }
  // Of a whole block.
  [[nodiscard]] DEVICE int total(const ExactPrices& prices) const {
    return length == 0 ? 0 : price + prices.position * length + prices.block;
  }
};

DEVICE int exact_level(const Block4& source, const Block4& prediction, int x, int y) {
  return byte_of(source.rows[y], x) - byte_of(prediction.rows[y], x);
}

// One lane's 4x4 block. With `separate_dc`, its first sample goes elsewhere.
class BlockBypass {
 public:
  struct Trial {};

  DEVICE BlockBypass(const ResidualCoding& coding, const Place& place)
      : prices_(coding.prices.exact), place_(place) {}

  DEVICE int price(const Block4& source, const Block4& prediction, Trial& /*trial*/) const {
    ExactRun run;
    UNROLL for (int i = 0; i < 16; ++i)
        run.add(prices_, h264::scan_position(4, i % 4, i / 4), exact_level(source, prediction, i % 4, i / 4));
    return place_.cost_of(run.total(prices_));
  }

  DEVICE static Block4 code(const Block4& source, const Block4& prediction, const Trial& /*trial*/,
                            int16_t* slot, int& /*largest*/) {
    UNROLL for (int i = 0; i < 16; ++i) {
      slot[h264::scan_position(4, i % 4, i / 4)] =
          static_cast<int16_t>(exact_level(source, prediction, i % 4, i / 4));
    }
    return source;
  }

 private:
  const ExactPrices& prices_;
  Place place_;
};

template <class Mode>
class Bypass4x4 {
 public:
  DEVICE Bypass4x4(const ResidualCoding& coding, const Place& place, const Samples& source,
                   const Samples& prediction, bool intra_16x16)
      : source_(source), intra_16x16_(intra_16x16) {
    const BlockBypass coder(coding, place);
    const auto by_group = group_sum<4>(per_lane([&](int lane) {
      BlockBypass::Trial trial;
      return lane < kBlocksOf<Mode> ? coder.price(block_of(source, lane), block_of(prediction, lane), trial)
                                    : 0;
    }));
    const auto cost_of_lanes = [&](bool luma) {
      const int coded = sum(per_lane([&](int lane) {
        const bool counts = (lane < 16) == luma && lane % 4 == 0 && by_group[lane] > 0;
        return counts ? by_group[lane] + place.cost_of(coding.prices.block_group) : 0;
      }));
      return ResidualCost{coded, coded > 0 ? kInexact : 0};
    };
    luma_ = cost_of_lanes(true);
    chroma_ = cost_of_lanes(false);
  }

  [[nodiscard]] DEVICE ResidualCost luma() const { return luma_; }
  [[nodiscard]] DEVICE ResidualCost chroma() const { return chroma_; }

  DEVICE Lanes<int> reconstruct(bool with_luma, const Samples& prediction, Levels& levels,
                                Samples& output) const {
    Lanes<int> largest;
    each_lane([&](int lane) {
      largest[lane] = 0;
      if (lane >= kBlocksOf<Mode> || (lane < 16 && !with_luma)) return;
      int16_t* slot = block_slot(levels, lane);
      store_block4(
          corner_of(output, lane), stride_of(lane),
          BlockBypass::code(block_of(source_, lane), block_of(prediction, lane), {}, slot, largest[lane]));
      if (lane < 16 && !intra_16x16_) return;
      const int position = h264::scan_position(4, h264::block_x(lane % 16) / 4, h264::block_y(lane % 16) / 4);
      (lane < 16 ? levels.slots[h264::kLumaDcSlot][position] : chroma_dc_level(levels, lane)) = slot[0];
      slot[0] = 0;
    });
    return largest;
  }

 private:
  const Samples& source_;
  bool intra_16x16_;
  ResidualCost luma_;
  ResidualCost chroma_;
};

class Bypass8x8 {
 public:
  DEVICE Bypass8x8(const ResidualCoding& coding, const Place& place, const Lanes<Bytes8>& source,
                   const Lanes<Bytes8>& prediction, Transposer& /*scratch*/)
      : source_(source) {
    const ExactPrices& prices = coding.prices.exact;
    const auto runs = per_lane([&](int lane) {
      ExactRun run;
      each_of_row(lane, prediction[lane], [&](int position, int level) { run.add(prices, position, level); });
      return run;
    });
    const auto price = group_sum<8>(per_lane([&](int lane) { return runs[lane].price; }));
    const auto negated_length = group_minimum<8>(per_lane([&](int lane) { return -runs[lane].length; }));
    costs_ = per_lane([&](int lane) {
      const ExactRun block{price[lane], -negated_length[lane]};
      if (block.length == 0) return ResidualCost{0, 0};
      return ResidualCost{place.cost_of(block.total(prices) + prices.block_8x8), kInexact};
    });
  }

  [[nodiscard]] DEVICE const Lanes<ResidualCost>& costs() const { return costs_; }

  [[nodiscard]] DEVICE ResidualCost total() const {
    const int coded = sum(per_lane([&](int lane) { return lane % 8 == 0 ? costs_[lane].coded : 0; }));
    return {coded, coded > 0 ? kInexact : 0};
  }

  template <class F>
  DEVICE Lanes<int> reconstruct(Lanes<Bytes8>& rows, Transposer& /*scratch*/, F slots_of) const {
    each_lane([&](int lane) {
      int16_t* slots = slots_of(lane);
      if (slots == nullptr) return;
      each_of_row(lane, rows[lane],
                  [&](int position, int level) { slots[position] = static_cast<int16_t>(level); });
    });
    rows = source_;
    return per_lane([](int) { return 0; });
  }

 private:
  // visit(scan position, level) along the lane's row.
  template <class F>
  DEVICE void each_of_row(int lane, const Bytes8& prediction, F visit) const {
    UNROLL for (int x = 0; x < 8; ++x) {
      visit(byte_of(scan_positions(x), lane % 8), byte_of(source_[lane], x) - byte_of(prediction, x));
    }
  }

  Lanes<Bytes8> source_;
  Lanes<ResidualCost> costs_;
};

// 8.5.15: without a transform, the vertical and horizontal intra modes predict each sample from the one
// before it. `prediction` is that of the four samples at `source`, which lie at (x, y) in their block.
DEVICE uint32_t follow_neighbours(uint32_t prediction, int mode, const uint8_t* source, int stride, int x,
                                  int y) {
  if (mode == 0 && y > 0) return load<uint32_t>(source - stride);
  if (mode == 1) return load<uint32_t>(source) << 8 | (x > 0 ? source[-1] : prediction & 255);
  return prediction;
}

}  // namespace cudah264
