// Residual coding with the 8x8 transform, four blocks at a time. Lane 8b + i takes row i of block b, then
// its column i, then its scan positions 8i to 8i + 7.
#pragma once

#include "cuda/kernels/code/residual_4x4.h"

namespace cudah264 {

struct alignas(16) Transposer {
  int values[4][72];  // Rows are 9 apart, and blocks 72, so that neither rows nor columns share banks.
};

struct alignas(8) ScanLines {
  uint8_t columns[8][8];  // By x, then y.
  uint8_t rows[8][8];
};

PORTABLE constexpr ScanLines make_scan_lines() {
  ScanLines scan{};
  for (int i = 0; i < 64; ++i) {
    scan.columns[i / 8][i % 8] = static_cast<uint8_t>(h264::scan_position(8, i / 8, i % 8));
    scan.rows[i % 8][i / 8] = scan.columns[i / 8][i % 8];
  }
  return scan;
}

DEVICE const ScanLines& scan_lines() {
  static constexpr ScanLines kScan = make_scan_lines();
  return kScan;
}

// The scan positions down a column, and along a row.
DEVICE Bytes8 scan_column(int x) { return load<Bytes8>(scan_lines().columns[x]); }
DEVICE Bytes8 scan_row(int y) { return load<Bytes8>(scan_lines().rows[y]); }

class Residual8x8 {
 public:
  DEVICE Residual8x8(const ResidualCoding& coding, const Place& place, const Lanes<Bytes8>& source,
                     const Lanes<Bytes8>& prediction, Transposer& scratch)
      : qp_(place.qp.qp) {
    const auto costs =
        per_lane([&](int lane) { return LevelCosts<8>(*coding.table, kLuma8x8Kind, 8 * (lane % 8), place); });
    each_lane([&](int lane) {
      // Across, a matrix product on packed samples is the shorter way; down, the butterflies are.
      UNROLL for (int u = 0; u < 8; ++u) {
        const auto times = [u](uint32_t samples, int first, int sign, int total) {
          const auto basis = [&](int i) { return sign * h264::basis_8(u, first + i); };
          return dot4(samples, weights4(basis(0), basis(1), basis(2), basis(3)), total);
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
      each_of_line(lane, scan_column(lane % 8), [&](int y, int position, h264::Scale scale) {
        scratch.values[lane / 8][position] =
            scale_coefficient(columns[lane].values[y], scale.forward, 13 + qp_ / 6);
      });
    });
    runs_ = per_lane([&](int lane) {
      Coefficients<8> scaled{};
      UNROLL for (int i = 0; i < 8; ++i) {
        const int value = scratch.values[lane / 8][8 * (lane % 8) + i];
        scaled.set(i, magnitude(value), value < 0);
      }
      return Run<8>(scaled, costs[lane]);
    });
    gains_ = per_lane([](int) { return 0; });
    if (coding.drop_levels || ballot([&](int lane) { return runs_[lane].may_have_levels(); }) == 0) return;
    const auto least = join_runs();
    gains_ = per_lane([&](int lane) { return lesser(0, least[lane] + costs[lane].block()); });
    endings_ = ballot([&](int lane) { return gains_[lane] < 0 && offers_[lane].cost == least[lane]; });
  }

  // Each block's distortion plus the price of its levels, which all eight of its lanes hold.
  [[nodiscard]] DEVICE Lanes<int> costs() const {
    const auto dropped = group_sum<8>(per_lane([&](int lane) { return runs_[lane].dropped(); }));
    return per_lane([&](int lane) { return dropped[lane] + gains_[lane]; });
  }

  [[nodiscard]] DEVICE ResidualCost total() const {
    const int dropped = sum(per_lane([&](int lane) { return runs_[lane].dropped(); }));
    return {dropped + sum(per_lane([&](int lane) { return lane % 8 == 0 ? gains_[lane] : 0; })), dropped};
  }

  // Turns `rows` from the prediction into the reconstruction. A block's 64 levels go to slots_of(lane); where
  // that is null, the block is not wanted. Returns the largest residual sample of each lane.
  template <class F>
  DEVICE Lanes<int> reconstruct(Lanes<Bytes8>& rows, Transposer& scratch, F slots_of) const {
    const uint32_t endings = endings_ & ballot([&](int lane) { return slots_of(lane) != nullptr; });
    if (endings == 0) {
      each_lane([&](int lane) {
        if (int16_t* slots = slots_of(lane)) store(slots + 8 * (lane % 8), Bytes16{});
      });
      return per_lane([](int) { return 0; });
    }
    const auto turns = find_turns(endings);
    each_lane([&](int lane) {
      const int first = 8 * (lane % 8);
      int levels[8];
      runs_[lane].follow(turns[lane], seen_from(lane, endings, offers_[lane].length), levels);
      UNROLL for (int i = 0; i < 8; ++i) scratch.values[lane / 8][first + i] = levels[i];
      if (int16_t* slots = slots_of(lane)) store_levels(slots + first, levels);
    });
    auto lines = per_lane([&](int lane) {
      Line row;
      each_of_line(lane, scan_row(lane % 8), [&](int x, int position, h264::Scale scale) {  // 8.5.13
        row.values[x] = (scratch.values[lane / 8][position] * (scale.inverse << (qp_ / 6)) + 2) >> 2;
      });
      return row;
    });
    // Rows are transformed first, and then columns, whose first value reaches every sample.
    UNROLL for (int pass = 0; pass < 2; ++pass) {
      each_lane([&](int lane) {
        if (pass == 1) lines[lane].values[0] += kResidualRounding;
        h264::inverse_8(lines[lane].values);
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

  // visit(i, scan position, scale) along the lane's column or row. The scales are the same either way.
  template <class F>
  DEVICE void each_of_line(int lane, Bytes8 positions, F visit) const {
    const h264::Scale scales[3] = {h264::scale_8x8(qp_ % 6, lane, 0), h264::scale_8x8(qp_ % 6, lane, 1),
                                   h264::scale_8x8(qp_ % 6, lane, 2)};
    UNROLL for (int i = 0; i < 8; ++i) { visit(i, byte_of(positions, i), scales[i % 2 != 0 ? 1 : i % 4]); }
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

  // Each lane offers to end the block in its run. Returns the cost of the block's cheapest offer.
  DEVICE Lanes<int> join_runs() {
    const auto after = running_sum<8>(per_lane([&](int lane) { return runs_[lane].after_turn(); }));
    const auto before = running_sum<8>(per_lane([&](int lane) { return runs_[lane].before_turn(); }));
    turning_ = per_lane([&](int lane) {
      return before[lane] - runs_[lane].before_turn() + runs_[lane].turning().cost - after[lane];
    });
    turned_ = least_before(turning_);
    offers_ = per_lane([&](int lane) {
      const Run<8>& run = runs_[lane];
      Path earlier = run.ending_after_turn();
      Path here = run.ending_turned();
      earlier.cost += after[lane] - run.after_turn() + turned_[lane];
      here.cost += before[lane] - run.before_turn();
      const bool turns =
          here.cost < earlier.cost || (here.cost == earlier.cost && here.length < earlier.length);
      return Path{lesser(earlier.cost, here.cost), turns ? here.turn : 0,
                  turns ? here.length : earlier.length};
    });
    return group_minimum<8>(per_lane([&](int lane) { return offers_[lane].cost; }));
  }

  // A block's turn or end lies in the first of its lanes that is marked, at that lane's `own` place. This
  // gives it as Run::follow() takes it.
  DEVICE static int seen_from(int lane, uint32_t marks, int own) {
    const int marked = byte_of(marks, lane / 8);
    const int first = marked & -marked;
    const int here = 1 << (lane % 8);
    return first < here ? 0 : first == here ? own : 9;
  }

  // The lane that ends a block has the turn too, unless it counted on an earlier one's.
  [[nodiscard]] DEVICE Lanes<int> find_turns(uint32_t endings) const {
    const auto ending = [&](int lane) { return lane / 8 * 8 + lowest_bit(byte_of(endings, lane / 8) | 128); };
    const auto saved =
        shuffle(per_lane([&](int lane) { return offers_[lane].turn > 0 ? 0 : turned_[lane]; }), ending);
    const uint32_t turns = ballot([&](int lane) {
      return lane == ending(lane) ? offers_[lane].turn > 0 : saved[lane] < 0 && turning_[lane] == saved[lane];
    });
    return per_lane([&](int lane) {
      return seen_from(lane, turns, lane == ending(lane) ? offers_[lane].turn : runs_[lane].turning().turn);
    });
  }

  int qp_;
  Lanes<Run<8>> runs_;
  Lanes<int> gains_;
  uint32_t endings_ = 0;  // The lanes with a block's cheapest offer, where that is worth coding.
  // These are set wherever there is an ending.
  Lanes<Path> offers_;
  Lanes<int> turning_;  // What a block that goes on pays for turning in this run, over never turning,
  Lanes<int> turned_;   // and in the best of the earlier runs, or in none.
};

DEVICE Lanes<Bytes8> luma_rows(const Samples& samples) {
  return per_lane([&](int lane) { return get_rows(samples, lane).luma; });
}

}  // namespace cudah264
