// Chooses and codes one intra macroblock's modes by rate and distortion.
#pragma once

#include "cuda/kernels/code/intra_prediction.h"
#include "cuda/kernels/code/residual.h"

namespace cudah264 {

// What a block's mode is taken to cost, in sixteenths of a bit.
inline constexpr int kPredictedModePrice = 16;
inline constexpr int kOtherModePrice = 64;
inline constexpr int k4x4ExtraPrice = 64;  // For the pattern that its sixteen blocks need.

// One way of coding the macroblock. Only the 16x16 one has the small chroma planes.
template <class Mode>
struct IntraResult {
  Planes<Mode> samples;
  ByPlane<Levels, Mode> levels;
  h264::Macroblock::Intra modes;
};

template <class Mode>
struct IntraScratch {
  Planes<Mode> source;
  ByPlane<Surround, Mode> surround;
  int8_t border_modes[2][4];  // Left, then above; -1 where there is no macroblock.
  Palette palette_8x8;
  Palette palettes_4x4[2];
  Transposer transposer;
  IntraResult<Mode> unsplit;   // Intra 16x16.
  IntraResult<Mode> split[2];  // 8x8, then 4x4.
};

struct IntraCost {
  int cost;
  bool overflows;
};

// A coder that is asked only for costs reconstructs no more than later blocks are predicted from, and may
// miss an overflow.
enum class IntraGoal : uint8_t { Costs, Levels };

template <class Mode, IntraGoal kGoal>
class IntraCoder {
 public:
  // The caller has filled in the scratch's source, surround and border modes.
  DEVICE IntraCoder(const ResidualCoding& coding, const IntraChoices& choices, const Place& place,
                    IntraScratch<Mode>& scratch)
      : coding_(coding), choices_(choices), place_(place), scratch_(scratch) {}

  // Leaves the best 16x16 and chroma predictions in the scratch, and returns luma's mismatch. Luma chooses
  // for all full planes. Lanes are laid out as in Residual4x4.
  DEVICE int predict_16x16() {
    auto best = per_lane([](int) { return Ranked<4>::none(); });
    NO_UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) {
      const Samples& source = scratch_.source[plane];
      const auto own_block = [](int lane) { return Mode::kSmallChroma || lane < 16 ? lane : 0; };
      const auto x_of = [](int lane) { return h264::block_x(lane < 16 ? lane : lane & 3); };
      const auto y_of = [](int lane) { return h264::block_y(lane < 16 ? lane : lane & 3); };
      Lanes<Intra16x16Predictor> predictors;
      Lanes<Block4> wanted;
      each_lane([&](int lane) {
        const int block = own_block(lane);
        const int index = block < 16 ? 0 : 1 + ((block >> 2) & 1);
        predictors[lane] = Intra16x16Predictor(scratch_.surround[plane], index, x_of(block), y_of(block));
        wanted[lane] = block_of(source, block);
      });
      const auto predict = [&](int lane, int mode) {
        return in_mode(predictors[lane].predict(mode), mode, corner_of(source, lane), stride_of(lane),
                       x_of(lane), y_of(lane));
      };
      NO_UNROLL for (int mode = 0; mode < 4 && plane == 0; ++mode) {
        if (!allows_16x16(scratch_.surround[0], mode)) continue;
        const auto errors = group_sum<16>(per_lane([&](int lane) {
          return lane < kBlocksOf<Mode> ? mismatch(wanted[lane], predict(lane, mode)) : 0;
        }));
        best = per_lane([&](int lane) {
          const int bits = lane >= 16 && mode != kIntraDc ? 2 : 0;
          return lesser(best[lane], Ranked<4>::of(errors[lane] + place_.sad_of(bits), mode));
        });
      }
      each_lane([&](int lane) {
        if (lane >= kBlocksOf<Mode>) return;
        store_block4(corner_of(scratch_.unsplit.samples[plane], lane), stride_of(lane),
                     predict(lane, best[lane].index()));
      });
    }
    luma_mode_ = offer_of_lane(best, 0).index();
    chroma_mode_ = offer_of_lane(best, 16).index();
    return offer_of_lane(best, 0).cost();
  }

  // After predict_16x16(). Costs here and below include chroma and the header.
  DEVICE IntraCost code_16x16() {
    IntraResult<Mode>& result = scratch_.unsplit;
    IntraCost total{0, false};
    NO_UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) {
      Samples& samples = result.samples[plane];
      SmallBlocks<Mode> residual(coding_, place_.in_plane(plane), scratch_.source[plane], samples, true);
      uint32_t overflows = 0;
      if constexpr (kGoal == IntraGoal::Levels) {
        const auto largest = residual.reconstruct(true, samples, result.levels[plane], samples);
        overflows = ballot([&](int lane) { return largest[lane] > kLargestResidual; });
      }
      shared_ = {residual.chroma().coded + place_.cost_of(choices_.header_price), overflows >> 16 != 0};
      total = {total.cost + residual.luma().coded, total.overflows || overflows != 0};
    }
    return {shared_.cost + total.cost, total.overflows};
  }

  // For each block in turn, luma's SATD picks three modes, and they and the predicted mode are coded side
  // by side. Gives up once the cost passes `limit`.
  DEVICE IntraCost code_8x8(int limit) {
    if (Mode::kLossless) return {kUnaffordable, false};  // Nobody asks, and this keeps the kernels small.
    IntraResult<Mode>& result = scratch_.split[0];
    IntraCost total = shared_;
    NO_UNROLL for (int index = 0; index < 4; ++index) {
      const IntraBlock block = intra_block<8>(scratch_.surround[0], 8 * (index % 2), 8 * (index / 2));
      const int predicted = predicted_mode(result, block);
      Lanes<int> modes;
      auto costs = per_lane([](int) { return 0; });
      int winner = 0;
      NO_UNROLL for (PlaneStep<Mode> step{}; !step.done(); ++step.index) {
        const int plane = step.plane();
        make_palettes<8>(scratch_.surround[plane], result.samples[plane],
                         per_lane([&](int) { return block; }), &scratch_.palette_8x8);
        if (step.index == 0) modes = shortlist_8x8(block, predicted);
        auto rows = per_lane([&](int lane) {
          return Bytes8{scratch_.palette_8x8.template predict<8>(modes[lane], 0, lane % 8),
                        scratch_.palette_8x8.template predict<8>(modes[lane], 4, lane % 8)};
        });
        const auto source = per_lane([&](int lane) {
          return load<Bytes8>(&scratch_.source[plane].luma[block.y + lane % 8][block.x]);
        });
        const Residual8x8 residual(coding_, place_.in_plane(plane), source, rows, scratch_.transposer);
        if (step.prices()) {
          const auto own = residual.costs();
          costs = per_lane([&](int lane) { return costs[lane] + own[lane]; });
        }
        if (step.chooses()) {
          const auto best = cheapest(per_lane([&](int lane) {
            const int cost = costs[lane] + mode_cost(modes[lane], predicted);
            return allows(block, modes[lane]) ? Ranked<4>::of(cost, lane / 8) : Ranked<4>::none();
          }));
          winner = best.index();
          total.cost += best.cost();
          if (total.cost >= limit) return {kUnaffordable, false};
          if (kGoal == IntraGoal::Costs && index == 3) return total;
        }
        if (!step.codes()) continue;
        const auto wins = [&](int lane) { return lane / 8 == winner; };
        const auto largest = residual.reconstruct(rows, scratch_.transposer, [&](int lane) {
          return wins(lane) ? slot_of(result.levels[plane], h264::kLumaSlot + 4 * index) : nullptr;
        });
        total.overflows |=
            ballot([&](int lane) { return wins(lane) && largest[lane] > kLargestResidual; }) != 0;
        each_lane([&](int lane) {
          if (!wins(lane)) return;
          store(&result.samples[plane].luma[block.y + lane % 8][block.x], rows[lane]);
          if (lane % 8 < 4) set_mode(result, 4 * index + lane % 8, modes[lane], predicted);
        });
      }
    }
    return total;
  }

  // Blocks go in ten diagonals, two at a time. Lane 16h + m codes mode m of the diagonal's block h.
  DEVICE IntraCost code_4x4(int limit) {
    IntraResult<Mode>& result = scratch_.split[1];
    const BlockCoder<Mode> luma_coder(coding_, place_);
    IntraCost total{shared_.cost + place_.cost_of(k4x4ExtraPrice), shared_.overflows};
    auto largest = per_lane([](int) { return 0; });
    NO_UNROLL for (int diagonal = 0; diagonal < 10; ++diagonal) {
      Lanes<bool> active;  // Once the modes are chosen, only the winners are.
      const auto blocks = per_lane([&](int lane) {
        const int first_row = greater(0, (diagonal - 2) / 2);
        const int row = first_row + lane / 16;
        const bool real = row < 4 && diagonal >= 2 * row;
        const int y = real ? row : first_row;
        const IntraBlock block = intra_block<4>(scratch_.surround[0], 4 * (diagonal - 2 * y), 4 * y);
        active[lane] = real && allows(block, lane % 16);
        return block;
      });
      const auto predicted = per_lane([&](int lane) { return predicted_mode(result, blocks[lane]); });
      auto costs = per_lane([&](int lane) { return mode_cost(lane % 16, predicted[lane]); });
      NO_UNROLL for (PlaneStep<Mode> step{}; !step.done(); ++step.index) {
        const int plane = step.plane();
        const BlockCoder<Mode> coder =
            plane == 0 ? luma_coder : BlockCoder<Mode>(coding_, place_.in_plane(plane));
        const auto corner = [&](int lane) {
          return &scratch_.source[plane].luma[blocks[lane].y][blocks[lane].x];
        };
        make_palettes<4>(scratch_.surround[plane], result.samples[plane], blocks, scratch_.palettes_4x4);
        Lanes<Block4> predictions;
        Lanes<typename BlockCoder<Mode>::Trial> trials;
        costs = per_lane([&](int lane) {
          if (!active[lane]) return 0;
          predictions[lane] =
              in_mode(scratch_.palettes_4x4[lane / 16].template predict_block<4>(lane % 16, 0, 0), lane % 16,
                      corner(lane), 16, 0, 0);
          return costs[lane] + coder.price(load_block4(corner(lane), 16), predictions[lane], trials[lane]);
        });
        if (step.chooses()) {
          const auto winner_of = [&](int half) {
            const RankedMode best = cheapest(per_lane([&](int lane) {
              return active[lane] && lane / 16 == half ? RankedMode::of(costs[lane], lane % 16)
                                                       : RankedMode::none();
            }));
            return 16 * half + best.index();
          };
          const int first = winner_of(0);
          const int second = winner_of(1);
          active = per_lane([&](int lane) { return active[lane] && (lane == first || lane == second); });
          total.cost += sum(per_lane([&](int lane) { return active[lane] ? costs[lane] : 0; }));
          if (total.cost >= limit) return {kUnaffordable, false};
          if (kGoal == IntraGoal::Costs && diagonal == 9) return total;
        }
        if (!step.codes()) continue;
        each_lane([&](int lane) {
          if (!active[lane]) return;
          const IntraBlock& block = blocks[lane];
          const int index = h264::block_index(block.x / 4, block.y / 4);
          store_block4(&result.samples[plane].luma[block.y][block.x], 16,
                       coder.code(load_block4(corner(lane), 16), predictions[lane], trials[lane],
                                  result.levels[plane].slots[h264::kLumaSlot + index], largest[lane]));
          set_mode(result, index, lane % 16, predicted[lane]);
        });
      }
    }
    total.overflows |= ballot([&](int lane) { return largest[lane] > kLargestResidual; }) != 0;
    return total;
  }

  // Chroma and the header, which every type has. It is zero in a coder that has not run code_16x16().
  [[nodiscard]] DEVICE IntraCost shared_cost() const { return shared_; }
  [[nodiscard]] DEVICE int intra_16x16_mode() const { return luma_mode_; }
  [[nodiscard]] DEVICE int intra_chroma_mode() const {
    return chroma_mode_ % 2 == 0 ? 2 - chroma_mode_ : chroma_mode_;
  }

 private:
  using RankedMode = Ranked<16>;

  // The prediction of samples that lie at (x, y) in their block, and at `source` in the scratch.
  DEVICE static Block4 in_mode(Block4 prediction, int mode, const uint8_t* source, int stride, int x, int y) {
    if constexpr (Mode::kLossless) {
      UNROLL for (int i = 0; i < 4; ++i) prediction.rows[i] =
          follow_neighbours(prediction.rows[i], mode, source + i * stride, stride, x, y + i);
    }
    return prediction;
  }

  // The SATD, or the SAD where no transform follows.
  DEVICE static int mismatch(const Block4& a, const Block4& b) {
    if constexpr (!Mode::kLossless) return satd_4x4(a, b);
    return sad4(a.rows[0], b.rows[0],
                sad4(a.rows[1], b.rows[1], sad4(a.rows[2], b.rows[2], sad4(a.rows[3], b.rows[3], 0))));
  }

  DEVICE static bool allows(const IntraBlock& block, int mode) {
    return (h264::allowed_directions(block.has_left, block.has_top) >> mode & 1) != 0;
  }

  [[nodiscard]] DEVICE int mode_cost(int mode, int predicted) const {
    return place_.cost_of(mode == predicted ? kPredictedModePrice : kOtherModePrice);
  }

  // The mode that is cheapest to signal: the lower of those to the left and above (8.3.1.1, 8.3.2.1).
  [[nodiscard]] DEVICE int predicted_mode(const IntraResult<Mode>& result, const IntraBlock& block) const {
    const int column = block.x / 4;
    const int row = block.y / 4;
    const int left =
        column > 0 ? result.modes.mode[h264::block_index(column - 1, row)] : scratch_.border_modes[0][row];
    const int above =
        row > 0 ? result.modes.mode[h264::block_index(column, row - 1)] : scratch_.border_modes[1][column];
    return lesser(left, above) < 0 ? h264::kDcDirection : lesser(left, above);
  }

  DEVICE static void set_mode(IntraResult<Mode>& result, int index, int mode, int predicted) {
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
      return satd_4x4(load_block4(&scratch_.source[0].luma[block.y + y][block.x + x], 16),
                      scratch_.palette_8x8.template predict_block<8>(mode_of(lane), x, y));
    }));
    auto modes = per_lane([&](int) { return predicted; });
    RankedMode previous = RankedMode::of(-1, 15);
    UNROLL for (int rank = 1; rank < 4; ++rank) {
      previous = cheapest(per_lane([&](int lane) {
        const RankedMode own = RankedMode::of(satds[lane], mode_of(lane));
        return allows(block, mode_of(lane)) && previous < own ? own : RankedMode::none(h264::kDcDirection);
      }));
      modes = per_lane([&](int lane) { return lane / 8 == rank ? previous.index() : modes[lane]; });
    }
    return modes;
  }

  const ResidualCoding& coding_;
  const IntraChoices& choices_;
  const Place& place_;
  IntraScratch<Mode>& scratch_;
  int luma_mode_ = kIntraDc;
  int chroma_mode_ = kIntraDc;
  IntraCost shared_{0, false};
};

struct IntraChoice {
  h264::MbType type;
  IntraCost cost;
};

// After code_16x16(), which gave `unsplit`. A split type has to cost less than `limit`. Where the 8x8
// transform exists, 4x4 blocks are tried only once 8x8 blocks have come near Intra 16x16.
template <class Coder>
DEVICE IntraChoice choose_intra(Coder& coder, IntraCost unsplit, bool try_8x8, bool try_4x4, int limit) {
  IntraChoice best{h264::MbType::Intra16x16, unsplit};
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
