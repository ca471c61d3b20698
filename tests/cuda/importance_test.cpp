#include <cmath>

#include "cuda/kernels/decide/decide.h"
#include "tests/cuda/kernel_rig.h"

namespace cudah264 {
namespace {

class Importance : public KernelRig {
 protected:
  static constexpr int kAcross = 9;
  static constexpr int kCount = 5 * kAcross;

  // The share of macroblock `to` that macroblock `from` covers once it has moved. Vectors are in half pixels.
  static double overlap(int from, h264::QuarterPel vector, int to) {
    const auto along = [](int macroblocks, int half_pixels) {
      return std::max(0.0, 1 - std::abs(macroblocks + half_pixels / 32.0));
    };
    return along(from % kAcross - to % kAcross, vector.x) * along(from / kAcross - to / kAcross, vector.y);
  }

  const Geometry geometry = Geometry::of(kAcross, kCount / kAcross);
};
RUN_ON_EACH_BACKEND(Importance);

TEST_P(Importance, FlowsToTheReferencesByOverlapAndByHowMuchPredictionSaves) {
  constexpr int kNoise = 200;
  constexpr int kSecondWeight = 21;
  std::vector<BlockMeasure> measures(kCount);
  std::vector<BlockLink> links(kCount);
  std::vector<uint32_t> own(kCount);
  for (int i = 0; i < kCount; ++i) {
    measures[i].intra_cost = static_cast<uint16_t>(between(16, 3000));
    for (h264::QuarterPel& vector : links[i].vectors)
      vector = {static_cast<int16_t>(between(-70, 70)), static_cast<int16_t>(between(-70, 70))};
    links[i].cost = static_cast<uint16_t>(between(8, measures[i].intra_cost));
    links[i].lists = static_cast<uint16_t>(between(0, 3));
    own[i] = between(0, 20000);
  }
  // Two pictures add to the same references, and nothing leans on the second.
  const PropagateImportance::Step first{upload(measures),
                                        upload(links),
                                        upload(own),
                                        {zeros<uint32_t>(kCount), zeros<uint32_t>(kCount)},
                                        kSecondWeight};
  PropagateImportance kernel{geometry, kNoise, {first, first}};
  kernel.steps[1].importance = nullptr;
  launch(kernel, 2 * runs_of(geometry));

  for (int list = 0; list < 2; ++list) {
    const auto received = fetch(first.references[list], kCount);
    for (int to = 0; to < kCount; ++to) {
      double expected = 0;
      double rounding = 0;
      for (int from = 0; from < kCount; ++from) {
        const BlockLink& link = links[from];
        const double area = (link.lists >> list & 1) != 0 ? overlap(from, link.vectors[list], to) : 0;
        const double share = link.lists != 3 ? 1 : (list == 1 ? kSecondWeight : 64 - kSecondWeight) / 64.0;
        const double most = (own[from] + 2 * kOwnImportance) * share * area;
        expected += most * (1 - link.cost / static_cast<double>(measures[from].intra_cost + kNoise));
        rounding += area > 0 ? most / 256 + 5 : 0;  // The saving is in 256ths, and each step truncates.
      }
      EXPECT_NEAR(received[to], expected, rounding) << "list " << list << ", macroblock " << to;
    }
  }
}

TEST_P(Importance, EachDoublingLowersTheQpByItsStrengthAndEachOfEnergyRaisesIt) {
  std::vector<BlockMeasure> measures(kCount);
  std::vector<uint32_t> importance(kCount);
  for (int i = 0; i < kCount; ++i) {
    measures[i].log_energy = static_cast<int16_t>(between(8 * 256, 20 * 256));
    importance[i] = between(0, 1 << between(6, 16));
  }
  const AssignQps kernel{.geometry = geometry,
                         .measures = upload(measures),
                         .importance = upload(importance),
                         .qp = 30 * 256,
                         .energy_strength = 256,
                         .importance_strength = 2 * 256,
                         .bit_cost = 400,
                         .qp_min = 0,
                         .qp_max = 51,
                         .chroma_qp_offset = 0,
                         .region_count = 0,
                         .regions = {},
                         .qps = zeros<MacroblockQp>(kCount),
                         .totals = zeros<PictureTotals>(1)};
  launch(kernel, geometry.rows);
  const auto qps = fetch(kernel.qps, kCount);
  for (int i = 0; i < kCount; ++i) {
    const double wanted = 30 + (measures[i].log_energy / 256.0 - 14.43) -
                          2 * std::log2(1 + importance[i] / double{kOwnImportance});
    // The QP may hold the last one's value, and the worth of a bit then makes up the rest: it doubles in 3
    // QPs.
    EXPECT_NEAR(qps[i].qp, wanted, 2.25) << "macroblock " << i;
    EXPECT_NEAR(qps[i].qp + 3 * std::log2(qps[i].bit_cost / 400.0), wanted, 0.1) << "macroblock " << i;
  }
}

}  // namespace
}  // namespace cudah264
