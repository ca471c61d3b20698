#include <optional>

#include "cuda/kernels/code/code.h"
#include "tests/cuda/kernel_rig.h"

namespace cudah264 {
namespace {

plain::SlotLevels unpack_levels(const h264::Macroblock& record, const std::vector<uint16_t>& payload) {
  plain::SlotLevels levels{};
  size_t at = record.payload_offset;
  for (int slot = 0; slot < h264::kSlots; ++slot) {
    const int mask = (record.coded_slots >> slot & 1) != 0 ? payload.at(at++) : 0;
    for (int i = 0; i < 16; ++i)
      levels[slot][i] = (mask >> i & 1) != 0 ? static_cast<int16_t>(payload.at(at++)) : 0;
  }
  return levels;
}

class InterQuantiser : public SceneRig {
 protected:
  // Codes a new source, and counts the macroblocks by what they should come to.
  void check_picture(int noise, std::optional<MacroblockQp> qp = {}) {
    std::vector<h264::MacroblockMotion> motion(kCount);
    for (auto& one : motion) one = plain::uniform(random_motion(0, 40));
    make_source(motion, noise);
    if (qp) {
      std::ranges::fill(qps, *qp);
      picture.qps = upload(qps);
    }
    const CodedOutput output = code_inter(motion);
    const auto records = fetch(output.records, kCount);
    const auto payload = fetch(output.payload, kPayloadWords);
    for (int macroblock = 0; macroblock < kCount; ++macroblock) {
      const plain::Residual expected = plain_residual(macroblock, motion[macroblock]);
      ASSERT_EQ(unpack_levels(records[macroblock], payload), expected.levels) << "macroblock " << macroblock;
      const bool any = expected.levels != plain::SlotLevels{};
      EXPECT_EQ(records[macroblock].transform_8x8, any && expected.transform_8x8);
      ++(!any ? empty : expected.transform_8x8 ? with_8x8 : with_4x4);
    }
  }

  int empty = 0;
  int with_4x4 = 0;
  int with_8x8 = 0;
};
RUN_ON_EACH_BACKEND(InterQuantiser);

TEST_P(InterQuantiser, ChoosesTheLevelsAndTheTransformThatAPlainQuantiserDoes) {
  make_references(1, 0);
  for (const bool cabac : {false, true}) {
    residual.prices = prices_for(cabac).residual;
    for (const int noise : {4, 12, 40}) {
      for (const bool transform_8x8 : {false, true}) {
        residual.transform_8x8 = transform_8x8;
        ASSERT_NO_FATAL_FAILURE(check_picture(noise));
      }
    }
  }
  EXPECT_GT(std::min({empty, with_4x4, with_8x8}), 20);
}

// The trellis packs its costs into words, which large coefficients and dear bits fill the most.
TEST_P(InterQuantiser, StillDoesWithLargeCoefficientsAndTheDearestBits) {
  make_references(1, 0);
  for (const uint8_t qp : {6, 14}) {
    for (const bool transform_8x8 : {false, true}) {
      residual.transform_8x8 = transform_8x8;
      ASSERT_NO_FATAL_FAILURE(check_picture(30, MacroblockQp{qp, qp, 64, (1 << 15) - 1}));
    }
  }
  EXPECT_GT(std::min(with_4x4, with_8x8), 20);
}

}  // namespace
}  // namespace cudah264
