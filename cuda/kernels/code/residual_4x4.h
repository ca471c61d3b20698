// Residual coding with the 4x4 transform, a block in each lane.
#pragma once

#include "common/h264/tables/transform.h"
#include "cuda/kernels/code/quantiser.h"
#include "cuda/kernels/primitives/samples.h"

namespace cudah264 {

class Quantiser4x4 {
 public:
  Quantiser4x4() = default;
  DEVICE explicit Quantiser4x4(int qp) : period_(qp / 6) {
    UNROLL for (int odd = 0; odd < 3; ++odd) scales_[odd] = h264::scale_4x4(qp % 6, odd);
  }

  // Gives the difference's coefficients, scaled and in scan order, and returns its DC unscaled.
  DEVICE int transform(const Block4& source, const Block4& prediction, Coefficients<16>& scaled) const {
    scaled.negative = 0;
    int dc = 0;
    UNROLL for (int x = 0; x < 4; ++x) {
      // Across, a matrix product on packed samples is the shorter way; down, the butterflies are.
      const auto basis = [x](int sign) {
        const int outer = x == 1 ? 2 * sign : sign;
        const int inner = x < 2 ? sign : x == 2 ? -sign : -2 * sign;
        return x % 2 == 0 ? weights4(outer, inner, inner, outer) : weights4(outer, inner, -inner, -outer);
      };
      int column[4];
      UNROLL for (int y = 0; y < 4; ++y) {
        column[y] = dot4(prediction.rows[y], basis(-1), dot4(source.rows[y], basis(1), 0));
      }
      h264::forward_4(column[0], column[1], column[2], column[3]);
      if (x == 0) dc = column[0];
      UNROLL for (int y = 0; y < 4; ++y) {
        scaled.set(h264::scan_position(4, x, y),
                   scaled_size(column[y], scales_[x % 2 + y % 2].forward, 9 + period_), column[y] < 0);
      }
    }
    return dc;
  }

  // A DC coefficient after its own transform, which has a gain of 2^gain_log2.
  [[nodiscard]] DEVICE int scale_dc(int coefficient, int gain_log2) const {
    return scale_coefficient(coefficient, scales_[0].forward, 9 + period_ + gain_log2);
  }
  [[nodiscard]] DEVICE int dequantise_dc(int level) const {
    return level * scales_[0].inverse * (1 << period_);
  }

  // 8.5.12, with the DC already scaled. What is added to the DC reaches every sample.
  [[nodiscard]] DEVICE Block4 reconstruct(const int (&levels)[16], int dc, const Block4& prediction,
                                          int& largest) const {
    int d[4][4];
    UNROLL for (int y = 0; y < 4; ++y) {
      UNROLL for (int x = 0; x < 4; ++x) {
        d[y][x] = x + y == 0
                      ? dc + kResidualRounding
                      : levels[h264::scan_position(4, x, y)] * (scales_[x % 2 + y % 2].inverse << period_);
      }
      h264::inverse_4(d[y][0], d[y][1], d[y][2], d[y][3]);
    }
    UNROLL for (int x = 0; x < 4; ++x) h264::inverse_4(d[0][x], d[1][x], d[2][x], d[3][x]);
    Block4 block;
    UNROLL for (int y = 0; y < 4; ++y) {
      block.rows[y] = add_residual(prediction.rows[y], d[y][0], d[y][1], d[y][2], d[y][3], largest);
    }
    return block;
  }

 private:
  int period_;
  h264::Scale scales_[3];
};

// Works out a 4x4 block's levels, which are all zero unless it is kept, and stores them too.
DEVICE void keep_levels(const Run<16>& run, bool keep, int (&levels)[16], int16_t* slot) {
  run.follow(run.best().turn, keep ? run.best().length : 0, levels);
  UNROLL for (int first = 0; first < 16; first += 8) store_levels(slot + first, levels + first);
}

// Distortion plus the price of the levels, and the distortion without any.
struct ResidualCost {
  int coded;
  int dropped;

  DEVICE void operator+=(ResidualCost other) {
    coded += other.coded;
    dropped += other.dropped;
  }
};

// One lane's block, with its DC. It is priced first, and coded only if it wins.
class BlockQuantiser {
 public:
  using Trial = Run<16>;

  DEVICE BlockQuantiser(const ResidualCoding& coding, const Place& place)
      : quantiser_(place.qp.qp), costs_(*coding.table, kLuma4x4Kind, 0, place), drop_(coding.drop_levels) {}

  DEVICE int price(const Block4& source, const Block4& prediction, Trial& run) const {
    Coefficients<16> scaled;
    quantiser_.transform(source, prediction, scaled);
    run = {scaled, costs_};
    return run.dropped() + lesser(0, run.best().cost + costs_.block());
  }

  // Fills the slot, tracks the largest residual sample, and returns the reconstruction.
  DEVICE Block4 code(const Block4& /*source*/, const Block4& prediction, const Trial& run, int16_t* slot,
                     int& largest) const {
    int levels[16];
    const bool keep = run.best().cost + costs_.block() < 0 && !drop_;
    keep_levels(run, keep, levels, slot);
    if (!keep) return prediction;
    return quantiser_.reconstruct(levels, quantiser_.dequantise_dc(levels[0]), prediction, largest);
  }

 private:
  Quantiser4x4 quantiser_;
  LevelCosts<16> costs_;
  bool drop_;
};

// Where a warp takes a macroblock's 4x4 blocks, lanes 0 to 15 take those of a full plane, and 16 to 23 those
// of the small chroma planes.
template <class Mode>
inline constexpr int kBlocksOf = Mode::kSmallChroma ? 24 : 16;

DEVICE int stride_of(int lane) { return lane < 16 ? 16 : 8; }
template <class S>
DEVICE auto corner_of(S& samples, int lane) -> decltype(&samples.luma[0][0]) {
  return lane < 16 ? &samples.luma[h264::block_y(lane)][h264::block_x(lane)]
                   : &samples.chroma[(lane >> 2) & 1][2 * (lane & 2)][4 * (lane & 1)];
}
DEVICE Block4 block_of(const Samples& samples, int lane) {
  return load_block4(corner_of(samples, lane), stride_of(lane));
}
DEVICE int16_t* block_slot(Levels& levels, int lane) {
  return levels.slots[lane < 16 ? h264::kLumaSlot + lane : h264::kChromaAcSlot + lane - 16];
}
DEVICE int16_t& chroma_dc_level(Levels& levels, int lane) {
  return levels.slots[h264::kChromaDcSlot + ((lane >> 2) & 1)][lane & 3];
}

template <class Mode>
class Residual4x4 {
 public:
  DEVICE Residual4x4(const ResidualCoding& coding, const Place& place, const Samples& source,
                     const Samples& prediction, bool intra_16x16)
      : intra_16x16_(intra_16x16) {
    Lanes<int> dc;
    Lanes<int> gain;
    each_lane([&](int lane) {
      quantisers_[lane] = Quantiser4x4(lane < 16 ? place.qp.qp : place.qp.chroma_qp);
      const LevelCosts<16> costs(*coding.table, lane < 16 ? kLuma4x4Kind : kChromaKind, 0, place);
      Coefficients<16> scaled{};
      dc[lane] = lane < kBlocks
                     ? quantisers_[lane].transform(block_of(source, lane), block_of(prediction, lane), scaled)
                     : 0;
      if (separate_dc(lane)) scaled.sizes[0] = 0;
      runs_[lane] = {scaled, costs};
      gain[lane] =
          lesser(0, runs_[lane].best().cost + (separate_dc(lane) ? costs.ac_block() : costs.block()));
    });
    dc = transform_dc(dc);

    Lanes<int> dropped;
    const auto dc_gain = per_lane([&](int lane) {
      const int scaled = separate_dc(lane) ? quantisers_[lane].scale_dc(dc[lane], lane < 16 ? 2 : 1) : 0;
      const LoneLevel lone = choose_lone_level(scaled, coding.prices.levels_4x4, place);
      dc_levels_[lane] = lone.level;
      dropped[lane] = runs_[lane].dropped() + dropped_error(magnitude(scaled));
      return lone.cost;
    });

    // coded_block_pattern switches blocks on in groups, and each group has to pay for itself.
    const int group_cost = place.cost_of(coding.prices.block_group);
    const auto by_quadrant = group_sum<4>(gain);
    const auto of_luma = [&](const Lanes<int>& values, bool luma) {
      return sum(per_lane([&](int lane) { return (lane < 16) == luma ? values[lane] : 0; }));
    };
    const auto paying =
        per_lane([&](int lane) { return lane % 4 == 0 ? lesser(0, by_quadrant[lane] + group_cost) : 0; });
    const int luma_ac = intra_16x16 ? lesser(0, of_luma(gain, true) + 3 * group_cost) : of_luma(paying, true);
    const int chroma_ac = lesser(0, of_luma(gain, false) + 2 * group_cost);
    const int chroma = lesser(
        0, chroma_ac + of_luma(dc_gain, false) + group_cost + place.cost_of(coding.prices.levels_4x4.block));
    luma_.dropped = of_luma(dropped, true);
    luma_.coded = luma_.dropped + luma_ac + (intra_16x16 ? of_luma(dc_gain, true) : 0);
    chroma_.dropped = of_luma(dropped, false);
    chroma_.coded = chroma_.dropped + chroma;
    each_lane([&](int lane) {
      const bool group_kept = lane >= 16    ? chroma < 0 && chroma_ac < 0
                              : intra_16x16 ? luma_ac < 0
                                            : by_quadrant[lane] + group_cost < 0;
      kept_[lane] = group_kept && gain[lane] < 0 && !coding.drop_levels;
      if ((lane >= 16 && chroma == 0) || coding.drop_levels) dc_levels_[lane] = 0;
    });
  }

  [[nodiscard]] DEVICE ResidualCost luma() const { return luma_; }
  [[nodiscard]] DEVICE ResidualCost chroma() const { return chroma_; }

  // Fills the chroma slots and samples, and with `with_luma` the others. `output` may be the prediction.
  // Returns the largest residual sample of each lane.
  DEVICE Lanes<int> reconstruct(bool with_luma, const Samples& prediction, Levels& levels, Samples& output) {
    const auto dc = transform_dc(dc_levels_);
    Lanes<int> largest;
    each_lane([&](int lane) {
      largest[lane] = 0;
      if (lane >= kBlocks || (lane < 16 && !with_luma)) return;
      int own[16];
      const Quantiser4x4& quantiser = quantisers_[lane];
      keep_levels(runs_[lane], kept_[lane], own, block_slot(levels, lane));
      int scaled_dc = quantiser.dequantise_dc(separate_dc(lane) ? dc[lane] : own[0]);
      if (separate_dc(lane)) {
        *dc_slot(levels, lane) = static_cast<int16_t>(dc_levels_[lane]);
        scaled_dc = lane < 16 ? (scaled_dc + 2) >> 2 : scaled_dc >> 1;  // 8.5.10, 8.5.11.2
      }
      Block4 block = block_of(prediction, lane);
      if (kept_[lane] || scaled_dc != 0) block = quantiser.reconstruct(own, scaled_dc, block, largest[lane]);
      store_block4(corner_of(output, lane), stride_of(lane), block);
    });
    return largest;
  }

 private:
  static constexpr int kBlocks = kBlocksOf<Mode>;

  [[nodiscard]] DEVICE bool separate_dc(int lane) const { return lane >= 16 || intra_16x16_; }

  // The Hadamard transforms of the DC coefficients, which are their own inverses, across the blocks' lanes.
  [[nodiscard]] DEVICE Lanes<int> transform_dc(Lanes<int> values) const {
    UNROLL for (int mask = 1; mask < 16; mask *= 2) {
      if (mask >= 4 && !intra_16x16_) break;
      const auto others = shuffle_xor(values, mask);
      values = per_lane([&](int lane) {
        if (mask >= 4 && lane >= 16) return values[lane];
        return others[lane] + ((lane & mask) != 0 ? -values[lane] : values[lane]);
      });
    }
    return values;
  }

  // Those butterflies leave the luma frequencies in the order 0, 3, 1, 2.
  DEVICE static int16_t* dc_slot(Levels& levels, int lane) {
    if (lane >= 16) return &chroma_dc_level(levels, lane);
    const auto frequency = [](int offset) { return (0x2130 >> offset) & 3; };
    return &levels.slots[h264::kLumaDcSlot][h264::scan_position(4, frequency(h264::block_x(lane)),
                                                                frequency(h264::block_y(lane)))];
  }

  bool intra_16x16_;
  Lanes<Quantiser4x4> quantisers_;
  Lanes<Run<16>> runs_;
  Lanes<int> dc_levels_;
  Lanes<bool> kept_;
  ResidualCost luma_;
  ResidualCost chroma_;
};

}  // namespace cudah264
