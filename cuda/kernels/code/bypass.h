// Lossless residual coding (8.5.15), in which the levels are the residual's own samples. Nothing is to be
// chosen, so these classes only price and copy. They have the lanes and the functions of those that quantise.
#pragma once

#include "cuda/kernels/code/residual_8x8.h"

namespace cudah264 {

// Stands for the distortion of a residual that is dropped. It is dearer than any macroblock's levels.
inline constexpr int kInexact = 1 << 22;

// CABAC's magnitudes are unary below this, and from here on both codings escape to longer codes.
inline constexpr int kFirstEscapedLevel = 15;

// The length of so many bins of each value, in sixteenths of a bit, from a coder that is learning their odds.
// It starts as if it had seen `prior` quarters of a bin of each.
DEVICE int learnt_length(int zeros, int ones, int prior) {
  const int all = log2_q8(4 * (zeros + ones) + 2 * prior);
  return (zeros * (all - log2_q8(4 * zeros + prior)) + ones * (all - log2_q8(4 * ones + prior))) >> 4;
}

// Sums up some of a block's levels. There are so many that both codings adapt to them within a block or two,
// and so the block's own statistics give its length.
struct ExactLevels {
  int count = 0;    // Of those that are not zero.
  int unary = 0;    // Their magnitudes beyond one, up to the escape.
  int escapes = 0;  // The bits that follow the escapes.

  DEVICE void add(int level) {
    const int size = magnitude(level);
    count += int{size != 0};
    unary += clip3(1, kFirstEscapedLevel, size) - 1;
    if (size >= kFirstEscapedLevel) escapes += 2 * highest_bit(size - kFirstEscapedLevel + 1) + 1;
  }

  // In sixteenths of a bit, where these are all the levels of a block of so many samples.
  [[nodiscard]] DEVICE int price(const ExactPrices& prices, int samples) const {
    if (count == 0) return 0;
    return prices.block + prices.nonzero * count + unary + prices.escape * escapes +
           learnt_length(samples - count, count, 3 * samples / 2) + learnt_length(count, unary, samples / 2);
  }

  // A 4x4 block's length in whole bits, to compare with I_PCM. It has none of the margins that steer choices.
  [[nodiscard]] DEVICE int length(const ExactPrices& prices) const {
    if (count == 0) return 0;
    const int coded = 17 * count + prices.escape * escapes + learnt_length(16 - count, count, 8) +
                      learnt_length(count, unary, 8);
    return greater(coded, prices.bin * (16 + 3 * count + unary + escapes)) / 16;
  }
};

DEVICE int exact_level(const Block4& source, const Block4& prediction, int x, int y) {
  return byte_of(source.rows[y], x) - byte_of(prediction.rows[y], x);
}

// One lane's 4x4 block.
class BlockBypass {
 public:
  struct Trial {};

  DEVICE BlockBypass(const ResidualCoding& coding, const Place& place)
      : prices_(coding.prices.exact), place_(place) {}

  DEVICE int price(const Block4& source, const Block4& prediction, Trial& /*trial*/) const {
    ExactLevels levels;
    UNROLL for (int i = 0; i < 16; ++i) levels.add(exact_level(source, prediction, i % 4, i / 4));
    return place_.cost_of(levels.price(prices_, 16));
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
    const auto rows = per_lane([&](int lane) {
      ExactLevels levels;
      UNROLL for (int x = 0; x < 8; ++x) levels.add(byte_of(source[lane], x) - byte_of(prediction[lane], x));
      return levels;
    });
    const auto counts = group_sum<8>(per_lane([&](int lane) { return rows[lane].count; }));
    const auto unary = group_sum<8>(per_lane([&](int lane) { return rows[lane].unary; }));
    const auto escapes = group_sum<8>(per_lane([&](int lane) { return rows[lane].escapes; }));
    costs_ = per_lane([&](int lane) {
      if (counts[lane] == 0) return ResidualCost{0, 0};
      const int price = ExactLevels{counts[lane], unary[lane], escapes[lane]}.price(prices, 64);
      const int lean = clip3(-kMostLean, kMostLean, kLeanPerStep * (64 - counts[lane] - unary[lane]));
      return ResidualCost{place.cost_of(greater(16, price + lean)), kInexact};
    });
  }

  [[nodiscard]] DEVICE ResidualCost total() const {
    const int coded = sum(per_lane([&](int lane) { return lane % 8 == 0 ? costs_[lane].coded : 0; }));
    return {coded, coded > 0 ? kInexact : 0};
  }

  template <class F>
  DEVICE Lanes<int> reconstruct(Lanes<Bytes8>& rows, Transposer& /*scratch*/, F slots_of) const {
    each_lane([&](int lane) {
      int16_t* slots = slots_of(lane);
      if (slots == nullptr) return;
      UNROLL for (int x = 0; x < 8; ++x) {
        slots[byte_of(scan_row(lane % 8), x)] =
            static_cast<int16_t>(byte_of(source_[lane], x) - byte_of(rows[lane], x));
      }
    });
    rows = source_;
    return per_lane([](int) { return 0; });
  }

 private:
  // Without a transform, the block size only chooses among CABAC's contexts. Those of 8x8 blocks are made to
  // take the residuals that are above one in the mean, so that each set sees levels that are alike.
  static constexpr int kLeanPerStep = 4;
  static constexpr int kMostLean = 200;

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
