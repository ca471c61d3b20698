// Lanes are laid out as in group.h. Intra costs come from the half-size luma, and energy from all three
// planes.
#include "cuda/kernels/lookahead/group.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// The best of vertical, horizontal, DC and their mean, predicted from the source's own samples.
DEVICE Lanes<int> intra_costs(const Plane& half, const Lanes<GroupPlace>& places) {
  const auto top =
      per_lane([&](int lane) { return load<uint32_t>(half.at(places[lane].x, (places[lane].y & ~7) - 1)); });
  const auto left = per_lane([&](int lane) {
    const uint8_t* at = half.at((places[lane].x & ~7) - 1, places[lane].y);
    return pack4(at[0], at[half.stride], at[2 * half.stride], at[3 * half.stride]);
  });
  const auto edge_sum =
      group_sum<4>(per_lane([&](int lane) { return sad4(top[lane], 0, sad4(left[lane], 0, 0)); }));
  auto best = per_lane([](int) { return kUnaffordable; });
  UNROLL for (int mode = 0; mode < 4; ++mode) {
    const auto cost = group_sum<4>(per_lane([&](int lane) {
      Block4 prediction;
      UNROLL for (int y = 0; y < 4; ++y) {
        const uint32_t across = byte_of(left[lane], y) * 0x01010101U;
        const uint32_t flat = ((edge_sum[lane] + 16) >> 5) * 0x01010101U;
        prediction.rows[y] = mode == 0   ? top[lane]
                             : mode == 1 ? across
                             : mode == 2 ? flat
                                         : average4(top[lane], across);
      }
      return satd_4x4(load_block4(half.at(places[lane].x, places[lane].y), half.stride), prediction);
    }));
    best = per_lane([&](int lane) { return lesser(best[lane], cost[lane] + 2 * kLeastBlockCost); });
  }
  return best;
}

// Adds one plane to the totals, and gives each macroblock's sum of squared deviations.
template <int kQuadrantSize>
DEVICE Lanes<int> plane_energy(const MeasureSource& k, int index, const Lanes<GroupPlace>& places) {
  const Plane plane = k.geometry.plane(k.source, index);
  Lanes<int> sums;
  Lanes<int> squares;
  each_lane([&](int lane) {
    constexpr int kWords = kQuadrantSize / 4;
    int total = 0;
    int products = 0;
    UNROLL for (int i = 0; i < kQuadrantSize * kWords; ++i) {
      const auto word = load<uint32_t>(
          plane.at(places[lane].x * kWords + 4 * (i % kWords), places[lane].y * kWords + i / kWords));
      total = sad4(word, 0, total);
      products = dot4(word, word ^ 0x80808080, products);  // Each sample times itself less 128.
    }
    sums[lane] = total;
    squares[lane] = products + 128 * total;
  });
  sums = group_sum<4>(sums);
  squares = group_sum<4>(squares);
  add_to_total(&k.tally->totals.sums[index], places, sums);
  add_to_total(&k.tally->totals.squares[index], places, squares);
  return per_lane([&](int lane) {
    const auto total = static_cast<uint32_t>(sums[lane]);
    return squares[lane] - static_cast<int>(total * total / (4 * kQuadrantSize * kQuadrantSize));
  });
}

DEVICE void measure_source(const MeasureSource& k, NoScratch&, int group) {
  const auto places = group_places(k.geometry, group);
  const auto intra = intra_costs(k.geometry.pyramid(k.source, 1), places);
  const auto luma = plane_energy<8>(k, 0, places);
  // Full chroma counts for a quarter, so that QPs come out as they do in 4:2:0.
  const auto chroma_energy = [&](int index) {
    if (!k.geometry.full_chroma()) return plane_energy<4>(k, index, places);
    const auto energy = plane_energy<8>(k, index, places);
    return per_lane([&](int lane) { return energy[lane] / 4; });
  };
  const auto cb = chroma_energy(1);
  const auto cr = chroma_energy(2);
  add_to_total(&k.tally->totals.intra_cost, places, intra);
  finish_group(k.geometry, *k.tally, *k.totals);
  each_lane([&](int lane) {
    if (!places[lane].leads) return;
    k.measures[places[lane].macroblock] = {
        static_cast<uint16_t>(intra[lane]),
        static_cast<int16_t>(log2_q8(1 + luma[lane] + cb[lane] + cr[lane]))};
  });
}

}  // namespace

WARP_KERNEL(MeasureSource, NoScratch, measure_source)

}  // namespace cudah264
