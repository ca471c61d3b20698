#include <cmath>

#include "common/h264/entropy/cabac_residual.h"
#include "cuda/stages/price_stages.h"
#include "tests/cuda/kernel_rig.h"
#include "tests/cuda/listed_picture.h"

namespace cudah264 {
namespace {

// Counts the bins that the arithmetic coder would get.
struct BinCounter {
  explicit BinCounter(const h264::Slice& slice) {
    for (const h264::BinRun& run : h264::bin_runs(slice)) {
      for (const h264::Bin bin : run.bins) ++counts.at(h264::context_of(bin)).at(h264::value_of(bin));
    }
  }

  [[nodiscard]] uint32_t of(int first, int contexts, int value) const {
    uint32_t total = 0;
    for (int context = first; context < first + contexts; ++context) total += counts.at(context).at(value);
    return total;
  }

  std::array<std::array<uint32_t, 2>, h264::kContexts + 1> counts{};
};

class Pricing : public SceneRig {
 protected:
  const PricedContexts contexts = priced_contexts();
};
RUN_ON_EACH_BACKEND(Pricing);

TEST_P(Pricing, TheDeviceCountsTheBinsThatTheEntropyCoderGets) {
  make_references(1, 0);
  const std::vector motion(kCount, plain::uniform(h264::Motion::of(0, 0, 0)));
  make_source(motion, 30);
  const CodedOutput output = code_inter(motion);
  const CountBins kernel{geometry, 1, contexts, output.records, output.payload, zeros<BinCounts>(1)};
  launch(kernel, kernel.items());
  const BinCounts counted = fetch(kernel.counts, 1)[0];

  const auto records = fetch(output.records, kCount);
  const auto payload = fetch(output.payload, kPayloadWords);
  h264::Sequence sequence;
  sequence.format = {.width = 16 * kAcross, .height = 16 * kDown};
  sequence.cabac = sequence.transform_8x8 = true;
  const h264::AccessUnit unit{.header = {.type = h264::SliceType::P}};
  const ListedPicture listed(sequence, unit, records, payload, context());
  const BinCounter coder(h264::slices_of(sequence, unit, listed.coded())[0]);
  for (int value = 0; value < 2; ++value) {
    for (int position = 0; position < kPricedPositions; ++position) {
      for (const int context : {contexts.significant[position], contexts.last[position]}) {
        if (context == 0) continue;
        EXPECT_EQ(counted.bins[context][value], coder.of(context, 1, value)) << "ctxIdx " << context;
      }
    }
    const std::array categories{h264::cabac::kLuma4x4, h264::cabac::kChromaAc, h264::cabac::kLuma8x8};
    for (int kind = 0; kind < kBlockKinds; ++kind) {
      const PricedContexts::Magnitudes& of = contexts.magnitudes[kind];
      const int level = categories.at(kind).level;
      EXPECT_GT(coder.of(level + 1, 4, value), 0U);
      EXPECT_EQ(counted.bins[of.first[0]][value], coder.of(level + 1, 4, value));
      EXPECT_EQ(counted.bins[of.first[1]][value], coder.of(level, 1, value));
      EXPECT_EQ(counted.bins[of.more][value], coder.of(level + 5, 5, value));
      if (kind == kLuma8x8Kind) continue;
      EXPECT_EQ(counted.bins[of.block][value], coder.of(categories.at(kind).coded_block_flag, 4, value));
    }
  }
}

TEST_P(Pricing, APriceIsTheLengthOfItsBinsOrElseTheFixedOne) {
  BinCounts earlier{};
  for (auto& context : earlier.bins) std::ranges::generate(context, [&] { return between(2000, 20000); });
  SetPrices kernel{};
  kernel.fixed.residual = prices_for(true).residual;
  kernel.contexts = contexts;
  std::ranges::fill(kernel.initial_ones, 128);
  kernel.earlier = upload(std::vector{earlier});
  kernel.table = zeros<PriceTable>(1);
  launch(kernel, SetPrices::kItems);
  const PositionPrices fixed = fetch(kernel.table, 1)[0].positions[3];
  EXPECT_EQ(fixed.zero, kernel.fixed.residual.levels_4x4.zero);
  EXPECT_EQ(fixed.last, kernel.fixed.residual.levels_4x4.nonzero);

  kernel.follows_counts = true;
  launch(kernel, SetPrices::kItems);
  const PriceTable set = fetch(kernel.table, 1)[0];
  const auto length = [&](int context, int value) {
    const auto& bins = earlier.bins[context];
    return context == 0 ? 0 : 16 * std::log2((bins[0] + bins[1]) / static_cast<double>(bins[value]));
  };
  for (int i = 0; i < kPricedPositions; ++i) {
    const double level = length(contexts.significant[i], 1) + 16;
    EXPECT_NEAR(set.positions[i].zero, length(contexts.significant[i], 0), 1.5) << "position " << i;
    EXPECT_NEAR(set.positions[i].level, level + length(contexts.last[i], 0), 2.5) << "position " << i;
    EXPECT_NEAR(set.positions[i].last, level + length(contexts.last[i], 1), 2.5) << "position " << i;
  }
}

}  // namespace
}  // namespace cudah264
