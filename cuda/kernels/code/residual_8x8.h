// Residual coding with the 8x8 transform, four blocks at a time. Lane 8b + i takes row i of block b, then
// its column i, then its scan positions 8i to 8i + 7.
#pragma once

#include "cuda/kernels/code/residual_4x4.h"

namespace cudah264 {

struct alignas(16) Transposer {
  int values[4][72];  // Rows are 9 apart, and blocks 72, so that neither rows nor columns share banks.
};

struct alignas(8) ScanColumns {
  uint8_t positions[8][8];  // By x, then y.
};

PORTABLE constexpr ScanColumns make_scan_columns() {
  ScanColumns scan{};
  for (int i = 0; i < 64; ++i)
    scan.positions[i / 8][i % 8] = static_cast<uint8_t>(h264::scan_position(8, i / 8, i % 8));
  return scan;
}

DEVICE Bytes8 scan_positions(int x) {
  static constexpr ScanColumns kScan = make_scan_columns();
  return load<Bytes8>(kScan.positions[x]);
}

class Residual8x8 {
 public:
  DEVICE Residual8x8(const ResidualCoding& coding, const Place& place, const Lanes<Bytes8>& source,
                     const Lanes<Bytes8>& prediction, Transposer& scratch)
      : qp_(place.qp.qp) {
    each_lane([&](int lane) {
      // Across, a matrix product on packed samples is the shorter way; down, the butterflies are.
      UNROLL for (int u = 0; u < 8; ++u) {
        const auto times = [u](uint32_t samples, int first, int sign, int total) {
          const auto basis = [&](int i) { return sign * h264::basis_8(u, first + i); };
          return dot4(samples, pack4(basis(0), basis(1), basis(2), basis(3)), total);
        };
        scratch.values[lane / 8][9 * (lane % 8) + u] =
            times(source[lane].low, 0, 1,
                  times(source[lane].high, 4, 1,
                        times(prediction[lane].low, 0, -1, times(prediction[lane].high, 4, -1, 0))));
      }
    });
    Lanes<Line> columns = read_columns(scratch);
    each_lane([&](int lane) {
      h264::forward_8(columns[lane].values);
      each_of_column(lane, [&](int y, int position, h264::Scale scale) {
        scratch.values[lane / 8][position] =
            scale_coefficient(columns[lane].values[y], scale.forward, 13 + qp_ / 6);
      });
    });
    level_costs_ =
        per_lane([&](int lane) { return LevelCosts(*coding.table, kLuma8x8Kind, 8 * (lane % 8), place); });
    runs_ = per_lane([&](int lane) {
      int scaled[8];
      UNROLL for (int i = 0; i < 8; ++i) scaled[i] = scratch.values[lane / 8][8 * (lane % 8) + i];
      return search_levels(scaled, level_costs_[lane]);
    });
    choose_paths(coding.drop_levels);
  }

  // Each block's costs, which all eight of its lanes hold.
  [[nodiscard]] DEVICE const Lanes<ResidualCost>& costs() const { return costs_; }

  [[nodiscard]] DEVICE ResidualCost total() const {
    return {sum(per_lane([&](int lane) { return lane % 8 == 0 ? costs_[lane].coded : 0; })),
            sum(per_lane([&](int lane) { return runs_[lane].dropped; }))};
  }

  // Turns `rows` from the prediction into the reconstruction. A block's 64 levels go to slots_of(lane) unless
  // that is null. Returns the largest residual sample of each lane.
  template <class F>
  DEVICE Lanes<int> reconstruct(Lanes<Bytes8>& rows, Transposer& scratch, F slots_of) const {
    each_lane([&](int lane) {
      int16_t* slots = slots_of(lane);
      const int first = 8 * (lane % 8);
      int levels[8];
      follow_path(runs_[lane], level_costs_[lane], turns_[lane] - first, lengths_[lane] - first, levels);
      UNROLL for (int i = 0; i < 8; ++i) {
        scratch.values[lane / 8][first + i] = levels[i];
        if (slots != nullptr) slots[first + i] = static_cast<int16_t>(levels[i]);
      }
    });
    auto lines = per_lane([&](int lane) {
      Line column;
      each_of_column(lane, [&](int y, int position, h264::Scale scale) {  // 8.5.13
        column.values[y] = (scratch.values[lane / 8][position] * (scale.inverse << (qp_ / 6)) + 2) >> 2;
      });
      return column;
    });
    // Columns to rows, which are transformed first; to columns; and back to rows.
    UNROLL for (int pass = 0; pass < 3; ++pass) {
      each_lane([&](int lane) {
        if (pass > 0) h264::inverse_8(lines[lane].values);
        UNROLL for (int i = 0; i < 8; ++i) scratch.values[lane / 8][9 * (lane % 8) + i] =
            lines[lane].values[i];
      });
      lines = read_columns(scratch);
    }
    return per_lane([&](int lane) {
      const int(&r)[8] = lines[lane].values;
      int largest = 0;
      rows[lane] = {add_residual(rows[lane].low, r[0], r[1], r[2], r[3], largest),
                    add_residual(rows[lane].high, r[4], r[5], r[6], r[7], largest)};
      return largest;
    });
  }

 private:
  struct Line {
    int values[8];
  };

  DEVICE static Lanes<Line> read_columns(const Transposer& scratch) {
    return per_lane([&](int lane) {
      Line line;
      UNROLL for (int i = 0; i < 8; ++i) line.values[i] = scratch.values[lane / 8][9 * i + lane % 8];
      return line;
    });
  }

  // visit(y, scan position, scale) down the lane's column.
  template <class F>
  DEVICE void each_of_column(int lane, F visit) const {
    const Bytes8 positions = scan_positions(lane % 8);
    const h264::Scale scales[3] = {h264::scale_8x8(qp_ % 6, lane, 0), h264::scale_8x8(qp_ % 6, lane, 1),
                                   h264::scale_8x8(qp_ % 6, lane, 2)};
    UNROLL for (int y = 0; y < 8; ++y) { visit(y, byte_of(positions, y), scales[y % 2 != 0 ? 1 : y % 4]); }
  }

  // In each lane, the least of zero and the values of the earlier lanes of its block.
  DEVICE static Lanes<int> least_before(Lanes<int> values) {
    // The first step moves each value on to the next lane, and the others take a running minimum.
    UNROLL for (int pass = 0; pass < 4; ++pass) {
      const int step = pass == 0 ? 1 : 1 << (pass - 1);
      const auto earlier = shuffle(values, [&](int lane) { return lane - step; });
      values = per_lane([&](int lane) {
        return lesser(pass == 0 ? 0 : values[lane], lane % 8 >= step ? earlier[lane] : 0);
      });
    }
    return values;
  }

  // Joins the runs' paths. Each lane offers to end the block in its run, and the cheapest offer wins.
  DEVICE void choose_paths(bool drop) {
    const auto after = running_sum<8>(per_lane([&](int lane) { return runs_[lane].after_turn; }));
    const auto before = running_sum<8>(per_lane([&](int lane) { return runs_[lane].before_turn; }));
    // What a block that goes on pays for turning in this run, over never turning.
    const auto turning = per_lane([&](int lane) {
      return before[lane] - runs_[lane].before_turn + runs_[lane].turning.cost - after[lane];
    });
    const auto turned = least_before(turning);
    const auto offers = per_lane([&](int lane) {
      const Run<8>& run = runs_[lane];
      Path earlier = run.ending_after_turn;
      Path here = run.ending_turned;
      earlier.cost += after[lane] - run.after_turn + turned[lane];
      here.cost += before[lane] - run.before_turn;
      return cheaper_or_shorter(earlier, here);
    });
    const auto least = group_minimum<8>(per_lane([&](int lane) { return offers[lane].cost; }));
    const auto dropped = group_sum<8>(per_lane([&](int lane) { return runs_[lane].dropped; }));
    const auto gains =
        per_lane([&](int lane) { return drop ? 0 : lesser(0, least[lane] + level_costs_[lane].block()); });
    costs_ = per_lane([&](int lane) { return ResidualCost{dropped[lane] + gains[lane], dropped[lane]}; });

    // Pricing needs none of the rest. The first lane with the least cost has the ending, and the turn too
    // unless an earlier one has.
    constexpr int kBeyond = 65;
    const auto ends = group_minimum<8>(per_lane([&](int lane) {
      return offers[lane].cost == least[lane] ? 8 * (lane % 8) + offers[lane].length : kBeyond;
    }));
    const auto winner = [&](int lane) { return lane / 8 * 8 + greater(0, ends[lane] - 1) / 8; };
    const auto own_turn = shuffle(per_lane([&](int lane) { return offers[lane].turn; }), winner);
    const auto saved = shuffle(turned, winner);
    turns_ = group_minimum<8>(per_lane([&](int lane) {
      const int first = 8 * (lane % 8);
      if (own_turn[lane] > 0) return lane == winner(lane) ? first + own_turn[lane] : kBeyond;
      return saved[lane] == 0 ? 0 : turning[lane] == saved[lane] ? first + runs_[lane].turning.turn : kBeyond;
    }));
    lengths_ = per_lane([&](int lane) { return gains[lane] < 0 ? ends[lane] : 0; });
  }

  int qp_;
  Lanes<LevelCosts> level_costs_;
  Lanes<int> turns_;
  Lanes<Run<8>> runs_;
  Lanes<int> lengths_;
  Lanes<ResidualCost> costs_;
};

DEVICE Lanes<Bytes8> luma_rows(const Samples& samples) {
  return per_lane([&](int lane) { return get_rows(samples, lane).luma; });
}

}  // namespace cudah264
