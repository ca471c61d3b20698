#include "cuda/kernels/primitives/ranked.h"

#include <gtest/gtest.h>

#include <random>
#include <utility>

namespace cudah264 {
namespace {

TEST(RankedCost, GivesBackItsCostAndIndexAndRanksAheadOfNone) {
  for (const int cost : {-(1 << 26), -17, -1, 0, 1, kUnaffordable / 16 - 1}) {
    for (int index = 0; index < 16; ++index) {
      const auto ranked = Ranked<16>::of(cost, index);
      EXPECT_EQ(std::pair(ranked.cost(), ranked.index()), std::pair(cost, index));
      EXPECT_TRUE(ranked < Ranked<16>::none());
    }
  }
  EXPECT_EQ(Ranked<16>::none(2).index(), 2);
}

TEST(RankedCost, TheLowestCostWinsAndATieGoesToTheLowestIndex) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    const auto costs = per_lane([&](int) { return static_cast<int>(random() % 9) - 4; });
    const auto offers = per_lane([&](int lane) { return Ranked<kLanes>::of(costs[lane], lane); });
    const auto first_least = [&](int first, int end, int step) {
      int best = first;
      for (int lane = first; lane < end; lane += step) best = costs[lane] < costs[best] ? lane : best;
      return best;
    };
    ASSERT_EQ(cheapest(offers).index(), first_least(0, kLanes, 1));
    const auto across_groups = cheapest_across_groups<4>(offers);
    for (int lane = 0; lane < kLanes; ++lane) {
      ASSERT_EQ(offer_of_lane(across_groups, lane).index(), first_least(lane % 4, kLanes, 4));
    }
  }
}

}  // namespace
}  // namespace cudah264
