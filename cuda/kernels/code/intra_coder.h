// Chooses and codes one intra macroblock's modes by rate and distortion.
#pragma once

#include "cuda/kernels/code/intra_prediction.h"
#include "cuda/kernels/code/residual_8x8.h"

namespace cudah264 {

// In sixteenths of a bit.
inline constexpr int kPredictedModePrice = 16;
inline constexpr int kOtherModePrice = 64;
inline constexpr int k4x4ExtraPrice = 64;  // For the pattern that its sixteen blocks need.

// One way of coding the macroblock. Only the 16x16 one has chroma.
struct IntraResult {
  Samples samples;
  Levels levels;
  h264::Macroblock::Intra modes;
};

struct IntraScratch {
  Samples source;
  Surround surround;
  int8_t border_modes[2][4];  // Left, then above; -1 where there is no macroblock.
  Palette palettes[2];
  Transposer transposer;
  IntraResult whole;
  IntraResult split[2];  // 8x8, then 4x4.
};

struct IntraCost {
  int cost;
  bool overflows;
};

class IntraCoder {
 public:
  // The scratch's source, surround and border modes are filled in.
  DEVICE IntraCoder(const PictureSetup& picture, const Place& place, IntraScratch& scratch)
      : picture_(picture), place_(place), scratch_(scratch) {}

  // Leaves the best 16x16 and chroma predictions by SATD in the scratch, and returns luma's SATD.
  // Lanes are laid out as in Residual4x4.
  DEVICE int predict_whole() {
    Lanes<WholePredictor> predictors;
    Lanes<Block4> source;
    Lanes<int> offsets;
    each_lane([&](int lane) {
      const int index = lane < 16 ? 0 : 1 + ((lane >> 2) & 1);
      const int x = h264::block_x(lane < 16 ? lane : lane & 3);
      const int y = h264::block_y(lane < 16 ? lane : lane & 3);
      predictors[lane] = WholePredictor(scratch_.surround, index, x, y);
      offsets[lane] = lane < 16 ? 16 * y + x : 256 + 64 * (index - 1) + 8 * y + x;
      source[lane] = load_block4(bytes_of(scratch_.source) + offsets[lane], lane < 16 ? 16 : 8);
    });
    auto best = per_lane([](int) { return kUnaffordable; });
    NO_UNROLL for (int mode = 0; mode < 4; ++mode) {
      if (!allows_whole(scratch_.surround, mode)) continue;
      const auto satd = group_sum<16>(per_lane(
          [&](int lane) { return lane < 24 ? satd_4x4(source[lane], predictors[lane].predict(mode)) : 0; }));
      best = per_lane([&](int lane) {
        const int bits = lane >= 16 && mode != kWholeDc ? 2 : 0;
        return lesser(best[lane], 4 * (satd[lane] + place_.sad_of(bits)) + mode);
      });
    }
    each_lane([&](int lane) {
      if (lane >= 24) return;
      store_block4(bytes_of(scratch_.whole.samples) + offsets[lane], lane < 16 ? 16 : 8,
                   predictors[lane].predict(best[lane] & 3));
    });
    whole_mode_ = from_lane(best, 0) & 3;
    chroma_mode_ = from_lane(best, 16) & 3;
    return from_lane(best, 0) / 4;
  }

  // After predict_whole(). Costs here and below include chroma and the header.
  DEVICE IntraCost code_whole() {
    IntraResult& result = scratch_.whole;
    Residual4x4 residual(picture_, place_, scratch_.source, result.samples, true);
    const auto largest = residual.reconstruct(true, result.samples, result.levels, result.samples);
    const uint32_t overflows = ballot([&](int lane) { return largest[lane] > kLargestResidual; });
    shared_ = {residual.chroma().coded + place_.cost_of(picture_.prices.intra), overflows >> 16 != 0};
    return {shared_.cost + residual.luma().coded, overflows != 0};
  }

  // For each block in turn, SATD picks three modes, and they and the predicted mode are coded side by side.
  // Gives up once the cost passes `limit`.
  DEVICE IntraCost code_8x8(int limit) {
    IntraResult& result = scratch_.split[0];
    IntraCost total = shared_;
    NO_UNROLL for (int index = 0; index < 4; ++index) {
      const IntraBlock block = intra_block<8>(scratch_.surround, 8 * (index % 2), 8 * (index / 2));
      make_palettes<8>(scratch_.surround, result.samples, per_lane([&](int) { return block; }),
                       scratch_.palettes);
      const int predicted = predicted_mode(result, block);
      const auto modes = shortlist_8x8(block, predicted);
      auto rows = per_lane([&](int lane) {
        return Bytes8{scratch_.palettes[0].predict<8>(modes[lane], 0, lane % 8),
                      scratch_.palettes[0].predict<8>(modes[lane], 4, lane % 8)};
      });
      const auto source = per_lane(
          [&](int lane) { return load<Bytes8>(&scratch_.source.luma[block.y + lane % 8][block.x]); });
      const Residual8x8 residual(picture_, place_, source, rows, scratch_.transposer);
      const int key = minimum(per_lane([&](int lane) {
        const int cost = residual.costs()[lane].coded + mode_cost(modes[lane], predicted);
        return allows(block, modes[lane]) ? 4 * cost + lane / 8 : kUnaffordable;
      }));
      total.cost += key >> 2;
      if (total.cost >= limit) return {kUnaffordable, false};
      const auto wins = [&](int lane) { return lane / 8 == (key & 3); };
      const auto largest = residual.reconstruct(rows, scratch_.transposer, [&](int lane) {
        return wins(lane) ? slot_of(result.levels, h264::kLumaSlot + 4 * index) : nullptr;
      });
      total.overflows |=
          ballot([&](int lane) { return wins(lane) && largest[lane] > kLargestResidual; }) != 0;
      each_lane([&](int lane) {
        if (!wins(lane)) return;
        store(&result.samples.luma[block.y + lane % 8][block.x], rows[lane]);
        if (lane % 8 < 4) set_mode(result, 4 * index + lane % 8, modes[lane], predicted);
      });
    }
    return total;
  }

  // Blocks go in ten diagonal steps, two at a time. Lane 16h + m codes mode m of the step's block h.
  DEVICE IntraCost code_4x4(int limit) {
    IntraResult& result = scratch_.split[1];
    const Quantiser4x4 quantiser(place_.qp.qp);
    const LevelPrices costs = as_costs(picture_.prices.levels_4x4, place_);
    IntraCost total{shared_.cost + place_.cost_of(k4x4ExtraPrice), shared_.overflows};
    NO_UNROLL for (int step = 0; step < 10; ++step) {
      Lanes<bool> active;
      const auto blocks = per_lane([&](int lane) {
        const int first_row = greater(0, (step - 2) / 2);
        const int row = first_row + lane / 16;
        const bool real = row < 4 && step >= 2 * row;
        const int y = real ? row : first_row;
        const IntraBlock block = intra_block<4>(scratch_.surround, 4 * (step - 2 * y), 4 * y);
        active[lane] = real && allows(block, lane % 16);
        return block;
      });
      make_palettes<4>(scratch_.surround, result.samples, blocks, scratch_.palettes);
      Lanes<Block4> predictions;
      Lanes<Run<16>> runs;
      Lanes<int> predicted;
      const auto keys = group_minimum<16>(per_lane([&](int lane) {
        if (!active[lane]) return kUnaffordable;
        const IntraBlock& block = blocks[lane];
        predicted[lane] = predicted_mode(result, block);
        predictions[lane] = scratch_.palettes[lane / 16].predict_block<4>(lane % 16, 0, 0);
        int scaled[16];
        quantiser.transform(load_block4(&scratch_.source.luma[block.y][block.x], 16), predictions[lane],
                            scaled);
        const Run<16>& run = runs[lane] = choose_levels(scaled, costs);
        return 16 * (run.dropped + lesser(0, run.ending + costs.block) +
                     mode_cost(lane % 16, predicted[lane])) +
               lane % 16;
      }));
      const auto wins = [&](int lane) { return active[lane] && (keys[lane] & 15) == lane % 16; };
      total.cost += sum(per_lane([&](int lane) { return wins(lane) ? keys[lane] >> 4 : 0; }));
      if (total.cost >= limit) return {kUnaffordable, false};
      Lanes<int> largest;
      each_lane([&](int lane) {
        largest[lane] = 0;
        if (!wins(lane)) return;
        const IntraBlock& block = blocks[lane];
        const int index = h264::block_index(block.x / 4, block.y / 4);
        Run<16>& run = runs[lane];
        keep_levels(run, run.ending + costs.block < 0 && !picture_.drop_residual,
                    result.levels.slots[h264::kLumaSlot + index]);
        store_block4(&result.samples.luma[block.y][block.x], 16,
                     quantiser.reconstruct(run.levels, quantiser.dequantise_dc(run.levels[0]),
                                           predictions[lane], largest[lane]));
        set_mode(result, index, lane % 16, predicted[lane]);
      });
      total.overflows |= ballot([&](int lane) { return largest[lane] > kLargestResidual; }) != 0;
    }
    return total;
  }

  [[nodiscard]] DEVICE int intra_16x16_mode() const { return whole_mode_; }
  [[nodiscard]] DEVICE int intra_chroma_mode() const {
    return chroma_mode_ % 2 == 0 ? 2 - chroma_mode_ : chroma_mode_;
  }

 private:
  DEVICE static bool allows(const IntraBlock& block, int mode) {
    return (h264::allowed_directions(block.has_left, block.has_top) >> mode & 1) != 0;
  }

  [[nodiscard]] DEVICE int mode_cost(int mode, int predicted) const {
    return place_.cost_of(mode == predicted ? kPredictedModePrice : kOtherModePrice);
  }

  // 8.3.1.1, 8.3.2.1
  [[nodiscard]] DEVICE int predicted_mode(const IntraResult& result, const IntraBlock& block) const {
    const int column = block.x / 4;
    const int row = block.y / 4;
    const int left =
        column > 0 ? result.modes.mode[h264::block_index(column - 1, row)] : scratch_.border_modes[0][row];
    const int above =
        row > 0 ? result.modes.mode[h264::block_index(column, row - 1)] : scratch_.border_modes[1][column];
    return lesser(left, above) < 0 ? h264::kDcDirection : lesser(left, above);
  }

  DEVICE static void set_mode(IntraResult& result, int index, int mode, int predicted) {
    result.modes.mode[index] = static_cast<uint8_t>(mode);
    result.modes.rem_mode[index] = static_cast<int8_t>(mode == predicted  ? -1
                                                       : mode < predicted ? mode
                                                                          : mode - 1);
  }

  // A mode for each eight lanes. To rank them, lane 4m + q takes quarter q of the m-th mode but the
  // predicted.
  [[nodiscard]] DEVICE Lanes<int> shortlist_8x8(const IntraBlock& block, int predicted) const {
    const auto mode_of = [&](int lane) { return lane / 4 + (lane / 4 >= predicted ? 1 : 0); };
    const auto satds = group_sum<4>(per_lane([&](int lane) {
      const int x = 4 * (lane & 1);
      const int y = 2 * (lane & 2);
      return satd_4x4(load_block4(&scratch_.source.luma[block.y + y][block.x + x], 16),
                      scratch_.palettes[0].predict_block<8>(mode_of(lane), x, y));
    }));
    auto modes = per_lane([&](int) { return predicted; });
    int previous = -1;
    UNROLL for (int rank = 1; rank < 4; ++rank) {
      previous = minimum(per_lane([&](int lane) {
        const int key = 16 * satds[lane] + mode_of(lane);
        return allows(block, mode_of(lane)) && key > previous ? key : kUnaffordable + h264::kDcDirection;
      }));
      modes = per_lane([&](int lane) { return lane / 8 == rank ? previous & 15 : modes[lane]; });
    }
    return modes;
  }

  const PictureSetup& picture_;
  const Place& place_;
  IntraScratch& scratch_;
  int whole_mode_ = kWholeDc;
  int chroma_mode_ = kWholeDc;
  IntraCost shared_{0, false};
};

struct IntraChoice {
  h264::MbType type;
  IntraCost cost;
};

// After code_whole(), which gave `whole`. A split type has to cost less than `limit`. Where the 8x8 transform
// exists, 4x4 blocks are tried only once 8x8 blocks have come near the whole.
DEVICE IntraChoice choose_intra(IntraCoder& coder, IntraCost whole, bool try_8x8, bool try_4x4, int limit) {
  IntraChoice best{h264::MbType::Intra16x16, whole};
  if (try_8x8) {
    const int bar = lesser(limit, best.cost.cost);
    const IntraCost cost = coder.code_8x8(bar + bar / 16);
    if (cost.cost < best.cost.cost) best = {h264::MbType::Intra8x8, cost};
    if (cost.cost == kUnaffordable) return best;
  }
  if (try_4x4) {
    const IntraCost cost = coder.code_4x4(lesser(limit, best.cost.cost));
    if (cost.cost < best.cost.cost) best = {h264::MbType::Intra4x4, cost};
  }
  return best;
}

}  // namespace cudah264
