// Each warp of a team takes a group, with its lanes laid out as in group.h. A lane reads all that it needs
// before anything is written, so it waits for memory once. Intra costs come from the half-size luma, and
// energy from all three planes.
#include "cuda/kernels/lookahead/group.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kWarps = MeasureSources::kGroupsPerItem;

struct Scratch {
  int totals[kWarps][SourceTotals::kCount];
};

struct Sums {
  int samples;
  int squares;

  DEVICE void add(uint32_t word) {
    const int total = sad4(word, 0, 0);
    samples += total;
    squares = dot4(word, word ^ 0x80808080, squares + 128 * total);  // Each sample times itself less 128.
  }
  DEVICE void add(const Block8& block) {
    UNROLL for (const Bytes8& row : block.rows) {
      add(row.low);
      add(row.high);
    }
  }
};

// All that a lane reads.
struct Quadrant {
  Block8 luma;
  uint32_t top;  // These two are the half-size samples that border on its macroblock.
  uint32_t left;
  Sums sums[3];
};

// The sums of two squares of 2x2 samples, in the halves of a word.
DEVICE uint32_t sums_of_squares(uint32_t upper, uint32_t lower) {
  constexpr uint32_t kEven = 0x00ff00ff;
  return (upper & kEven) + (upper >> 8 & kEven) + (lower & kEven) + (lower >> 8 & kEven);
}

DEVICE uint32_t halve(Bytes8 upper, Bytes8 lower) {
  const auto means = [](uint32_t sums) { return (sums + 0x00020002) >> 2; };
  const uint32_t low = means(sums_of_squares(upper.low, lower.low));
  const uint32_t high = means(sums_of_squares(upper.high, lower.high));
  return pack4(byte_of(low, 0), byte_of(low, 2), byte_of(high, 0), byte_of(high, 2));
}

// At the picture's edges, a macroblock borders on its own first row or column, which the margin repeats.
DEVICE Quadrant read_quadrant(const Geometry& geometry, uint8_t* samples, const GroupPlace& place) {
  const Plane luma = geometry.luma(samples);
  const int x = 2 * place.x;
  const int y = 2 * place.y;
  const uint8_t* above = luma.at(x, greater(0, (y & ~15) - 2));
  const uint8_t* beside = luma.at(greater(0, (x & ~15) - 2), y);
  Quadrant quadrant{
      load_block8(luma, x, y), halve(load<Bytes8>(above), load<Bytes8>(above + luma.stride)), 0, {}};
  UNROLL for (int row = 0; row < 4; ++row) {
    const uint8_t* at = beside + 2 * row * luma.stride;
    const int total = sad4(load<uint16_t>(at), 0, sad4(load<uint16_t>(at + luma.stride), 0, 2));
    quadrant.left |= static_cast<uint32_t>(total >> 2) << (8 * row);
  }
  const Plane cb = geometry.chroma(samples, 0);
  const Plane cr = geometry.chroma(samples, 1);
  if (geometry.full_chroma()) {
    quadrant.sums[1].add(load_block8(cb, x, y));
    quadrant.sums[2].add(load_block8(cr, x, y));
  } else {
    UNROLL for (int row = 0; row < 4; ++row) {
      quadrant.sums[1].add(load<uint32_t>(cb.at(place.x, place.y + row)));
      quadrant.sums[2].add(load<uint32_t>(cr.at(place.x, place.y + row)));
    }
  }
  quadrant.sums[0].add(quadrant.luma);
  return quadrant;
}

// Repeats a row's first or last sample all along it.
DEVICE Bytes8 repeat(Bytes8 row, int index) {
  const uint32_t word = byte_of(row, index) * 0x01010101U;
  return {word, word};
}
template <class Row>
DEVICE Row repeat(Row row, int index) {
  return static_cast<Row>(byte_of(row, index) * 0x01010101U);
}

// Fills what of the margin lies beside, above or below the square at (x, y), whose rows are one value each.
template <class Row, int kSide>
DEVICE void fill_margin(const Plane& plane, int x, int y, const Row (&rows)[kSide]) {
  const auto fill_beside = [&](int line, Row row) {
    if (x == 0) {
      UNROLL for (int i = -kMargin; i < 0; i += kSide) store(plane.at(i, line), repeat(row, 0));
    } else if (x + kSide == plane.width) {
      UNROLL for (int i = 0; i < kMargin; i += kSide)
          store(plane.at(plane.width + i, line), repeat(row, kSide - 1));
    }
  };
  UNROLL for (int row = 0; row < kSide; ++row) fill_beside(y + row, rows[row]);
  if (y > 0 && y + kSide < plane.height) return;
  const Row outermost = y == 0 ? rows[0] : rows[kSide - 1];
  const int first = y == 0 ? -kMargin : plane.height;
  NO_UNROLL for (int line = first; line < first + kMargin; ++line) {
    store(plane.at(x, line), outermost);
    fill_beside(line, outermost);
  }
}

template <class Row, int kSide>
DEVICE void store_square(const Plane& plane, int x, int y, const Row (&rows)[kSide]) {
  UNROLL for (int row = 0; row < kSide; ++row) store(plane.at(x, y + row), rows[row]);
  fill_margin(plane, x, y, rows);
}

// Every level is averaged straight from the full-size samples.
DEVICE void store_levels(const MeasureSources& k, const MeasureSources::Source& source,
                         const GroupPlace& place, const Block8& luma, const Block4& half) {
  int sums[2][2] = {};
  UNROLL for (int y = 0; y < 8; ++y) {
    sums[y / 4][0] = sad4(luma.rows[y].low, 0, sums[y / 4][0]);
    sums[y / 4][1] = sad4(luma.rows[y].high, 0, sums[y / 4][1]);
  }
  const auto means = [&](int y) {
    return static_cast<uint16_t>(pack4((sums[y][0] + 8) >> 4, (sums[y][1] + 8) >> 4, 0, 0));
  };
  const uint16_t quarter[2] = {means(0), means(1)};
  const uint8_t eighth[1] = {
      static_cast<uint8_t>((sums[0][0] + sums[0][1] + sums[1][0] + sums[1][1] + 32) >> 6)};
  fill_margin(k.geometry.luma(source.samples), 2 * place.x, 2 * place.y, luma.rows);
  store_square(k.pyramid.levels[0].plane(source.pyramid), place.x, place.y, half.rows);
  store_square(k.pyramid.levels[1].plane(source.pyramid), place.x / 2, place.y / 2, quarter);
  store_square(k.pyramid.levels[2].plane(source.pyramid), place.x / 4, place.y / 4, eighth);
}

// The best of vertical, horizontal, DC and their mean, predicted from the source's own samples.
DEVICE Lanes<int> intra_costs(const Lanes<Quadrant>& quadrants, const Lanes<Block4>& half) {
  const auto edge_sum = group_sum<4>(
      per_lane([&](int lane) { return sad4(quadrants[lane].top, 0, sad4(quadrants[lane].left, 0, 0)); }));
  auto best = per_lane([](int) { return kUnaffordable; });
  UNROLL for (int mode = 0; mode < 4; ++mode) {
    const auto cost = group_sum<4>(per_lane([&](int lane) {
      Block4 prediction;
      UNROLL for (int y = 0; y < 4; ++y) {
        const uint32_t top = quadrants[lane].top;
        const uint32_t across = repeat(quadrants[lane].left, y);
        const uint32_t flat = ((edge_sum[lane] + 16) >> 5) * 0x01010101U;
        prediction.rows[y] = mode == 0 ? top : mode == 1 ? across : mode == 2 ? flat : average4(top, across);
      }
      return satd_4x4(half[lane], prediction);
    }));
    best = per_lane([&](int lane) { return lesser(best[lane], cost[lane] + 2 * kLeastBlockCost); });
  }
  return best;
}

// Each macroblock's sum of squared deviations. Full chroma counts for a quarter, so that QPs come out as they
// do in 4:2:0.
DEVICE Lanes<int> energies(const Geometry& geometry, const Lanes<GroupPlace>& places,
                           const Lanes<Quadrant>& quadrants, int* totals) {
  auto energy = per_lane([](int) { return 0; });
  UNROLL for (int plane = 0; plane < 3; ++plane) {
    const auto sums = group_sum<4>(per_lane([&](int lane) { return quadrants[lane].sums[plane].samples; }));
    const auto squares =
        group_sum<4>(per_lane([&](int lane) { return quadrants[lane].sums[plane].squares; }));
    totals[SourceTotals::kSums + plane] = group_total(places, sums);
    totals[SourceTotals::kSquares + plane] = group_total(places, squares);
    const bool full = plane == 0 || geometry.full_chroma();
    energy = per_lane([&](int lane) {
      const auto total = static_cast<uint32_t>(sums[lane]);
      const int deviations = squares[lane] - static_cast<int>(total * total >> (full ? 8 : 6));
      return energy[lane] + (deviations >> (plane > 0 && full ? 2 : 0));
    });
  }
  return energy;
}

DEVICE void measure_group(const MeasureSources& k, const MeasureSources::Source& source, int group,
                          int* results) {
  const auto places = group_places(k.geometry, group);
  const auto quadrants =
      per_lane([&](int lane) { return read_quadrant(k.geometry, source.samples, places[lane]); });
  const auto half = per_lane([&](int lane) {
    Block4 block;
    const Block8& luma = quadrants[lane].luma;
    UNROLL for (int y = 0; y < 8; y += 2) block.rows[y / 2] = halve(luma.rows[y], luma.rows[y + 1]);
    return block;
  });
  int totals[SourceTotals::kCount];
  const auto energy = energies(k.geometry, places, quadrants, totals);
  const auto intra = intra_costs(quadrants, half);
  totals[SourceTotals::kIntraCost] = group_total(places, intra);
  once([&] { UNROLL for (int i = 0; i < SourceTotals::kCount; ++i) results[i] = totals[i]; });
  each_lane([&](int lane) {
    if (group * kMacroblocksPerGroup + lane / 4 >= k.geometry.macroblocks()) return;
    store_levels(k, source, places[lane], quadrants[lane].luma, half[lane]);
    if (!places[lane].leads) return;
    source.measures[places[lane].macroblock] = {static_cast<uint16_t>(intra[lane]),
                                                static_cast<int16_t>(log2_q8(1 + energy[lane]))};
  });
}

DEVICE void measure_sources(const MeasureSources& k, Scratch& scratch, int item) {
  const int index = item / k.items_per_source();
  each_warp<kWarps>([&](int warp) {
    measure_group(k, k.sources[index], item % k.items_per_source() * kWarps + warp, scratch.totals[warp]);
  });
  first_warp([&] {
    Tally<SourceTotals>& tally = k.tallies[index];
    each_index(SourceTotals::kCount, [&](int i) {
      unsigned long long amount = 0;
      UNROLL for (const auto& totals : scratch.totals) amount += totals[i];
      atomic_add(&tally.totals.of[i], amount);
    });
    once([&] {
      finish_item(k.items_per_source(), tally, k.totals[index], [&](const SourceTotals& totals) {
        if (k.fade != nullptr) *k.fade = plane_weight(totals.moments(k.geometry, 0), k.fades_from, 1);
      });
    });
  });
}

}  // namespace

TEAM_KERNEL(MeasureSources, Scratch, kWarps, measure_sources)

}  // namespace cudah264
