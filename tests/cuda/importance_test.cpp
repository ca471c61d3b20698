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

  static double wanted_qp(int qp, const BlockMeasure& measure, uint32_t importance) {
    const bool plain = measure.intra_cost < 24 || measure.log_energy < 7 * 256;
    return qp + (std::max(measure.log_energy / 256.0, 10.0) - 14.43) - (plain ? 8 : 0) -
           2 * std::log2(1 + importance / double{kOwnImportance});
  }
  static double inherited(const BlockLink& link, const BlockMeasure& measure, double qp) {
    return 1 - link.cost / (measure.intra_cost + 400 * std::exp2((qp - 29) / 6));
  }

  std::vector<MacroblockQp> assign(const std::vector<BlockMeasure>& measures, const uint32_t* importance,
                                   const BlockLink* links) {
    AssignQps kernel{};
    kernel.geometry = geometry;
    kernel.measures = upload(measures);
    kernel.importance = importance;
    kernel.links = links;
    kernel.qp = 30 * 256;
    kernel.emphasis = emphasis;
    kernel.change_cost = kChangeCost;
    kernel.bit_cost = 400;
    kernel.qp_max = 51;
    kernel.qps = zeros<MacroblockQp>(kCount);
    kernel.totals = zeros<PictureTotals>(1);
    launch(kernel, geometry.rows);
    return fetch(kernel.qps, kCount);
  }

  // The QP may be off the wanted one, and the worth of a bit then makes up the rest: it doubles in 3 QPs.
  static double effective_qp(const MacroblockQp& qp) { return qp.qp + 3 * std::log2(qp.bit_cost / 400.0); }

  static constexpr int kChangeCost = 10 * 256;
  const Emphasis emphasis{.energy_strength = 256,
                          .importance_strength = 2 * 256,
                          .persistence_strength = 3 * 256,
                          .least_log_energy = 10 * 256,
                          .texture_weight = 0,
                          .b_layer_step = 0};
  const Geometry geometry = Geometry::of(kAcross, kCount / kAcross);
};
RUN_ON_EACH_BACKEND(Importance);

TEST_P(Importance, FlowsToTheReferencesByOverlapAndByWhatEachMacroblocksQuantiserLeavesUncoded) {
  constexpr int kSecondWeight = 21;
  std::vector<BlockMeasure> measures(kCount);
  std::vector<BlockLink> links(kCount);
  std::vector<uint32_t> own(kCount);
  for (int i = 0; i < kCount; ++i) {
    measures[i].log_energy = static_cast<int16_t>(between(8 * 256, 20 * 256));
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
  PropagateImportance kernel{geometry, 35 * 256, emphasis, {first, first}};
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
        const double share =
            link.lists != 3 ? 1 : (list == 1 ? kSecondWeight : 64 - kSecondWeight) / 64.0 * 14 / 16;
        for (const uint32_t importance : {own[from], 0U}) {
          const double most = (importance + kOwnImportance) * share * area;
          expected += most * inherited(link, measures[from], wanted_qp(35, measures[from], importance));
          rounding += area > 0 ? most / 128 + 3 : 0;  // The share is in 256ths, and each step truncates.
        }
      }
      EXPECT_NEAR(received[to], expected, rounding) << "list " << list << ", macroblock " << to;
    }
  }
}

TEST_P(Importance, EachDoublingLowersTheQpByItsStrengthAndEachOfEnergyRaisesIt) {
  std::vector<BlockMeasure> measures(kCount, {2000, 0});
  std::vector<uint32_t> importance(kCount);
  for (int i = 0; i < kCount; ++i) {
    measures[i].log_energy = static_cast<int16_t>(between(8 * 256, 20 * 256));
    importance[i] = between(0, 1 << between(6, 16));
  }
  const auto qps = assign(measures, upload(importance), nullptr);
  for (int i = 0; i < kCount; ++i)
    EXPECT_NEAR(effective_qp(qps[i]), wanted_qp(30, measures[i], importance[i]), 0.15) << "macroblock " << i;
}

TEST_P(Importance, BlankGroundAndRuledLinesAreFinerThanFaintNoise) {
  constexpr BlockMeasure kNoise{60, 9 * 256};
  constexpr BlockMeasure kBlankBesideText{900, 0};
  constexpr BlockMeasure kRuled{16, 9 * 256};
  std::vector<BlockMeasure> measures(kCount, kNoise);
  measures[10] = kBlankBesideText;
  measures[20] = kRuled;
  const auto qps = assign(measures, nullptr, nullptr);
  for (const int i : {10, 20}) EXPECT_NEAR(effective_qp(qps[i]), effective_qp(qps[0]) - 8, 0.15) << i;
}

TEST_P(Importance, ARowsQpHoldsThroughRipplesAndChangesAtAStep) {
  std::vector<BlockMeasure> measures(kCount, {2000, 0});
  // Each row wants 30 and then 35, give or take one.
  for (int i = 0; i < kCount; ++i)
    measures[i].log_energy =
        static_cast<int16_t>(14 * 256 + 110 + 256 * ((i % kAcross < 5 ? 0 : 5) + (i % 2 == 0 ? 1 : -1)));
  const auto qps = assign(measures, nullptr, nullptr);
  for (int i = 0; i < kCount; ++i) EXPECT_EQ(qps[i].qp, i % kAcross < 5 ? 30 : 35) << "macroblock " << i;
}

TEST_P(Importance, WithoutALookaheadAMacroblockIsFinerTheMorePredictableItIs) {
  std::vector<BlockMeasure> measures(kCount, {2000, 14 * 256 + 110});
  std::vector<BlockLink> links(kCount);
  for (int i = 0; i < kCount; ++i) {
    links[i] = {{}, static_cast<uint16_t>(between(8, 2000)), 1};
    if (i % 5 != 0) continue;
    measures[i].intra_cost = 40;  // It is so flat that intra prediction wins.
    links[i] = {{}, 40, 0};
  }
  const auto qps = assign(measures, nullptr, upload(links));
  for (int i = 0; i < kCount; ++i) {
    const double series = 1 / (1 - inherited(links[i], measures[i], 30) * 16 / 17);
    EXPECT_NEAR(effective_qp(qps[i]), 30 - 3 * (std::log2(series) - 2), 0.35) << "macroblock " << i;
  }
}

}  // namespace
}  // namespace cudah264
