// Coding bins ahead of their turn, against coding them in order.
#include <gtest/gtest.h>

#include <random>

#include "common/h264/entropy/cabac_engine.h"

namespace cudah264::h264 {
namespace {

// A few contexts get most of the bins. One value in `surprise` is the context's rarer one, or none for 0.
std::vector<Bin> random_bins(std::mt19937& random, size_t count, unsigned surprise) {
  std::vector<Bin> bins(count);
  for (Bin& bin : bins) {
    const unsigned context = random() % 4 == 0 ? random() % (kContexts + 1) : 60 + random() % 5;
    const unsigned value = (context % 2) ^ (surprise > 0 && random() % surprise == 0 ? 1 : 0);
    if (context == kNoContext) {
      const unsigned bits = 1 + random() % kMaxBypassBins;
      bin = decision(kNoContext, 0) + then_bypass(random() % (1U << bits), bits);
    } else if (context == kTerminateContext) {
      bin = decision(context, 0);
    } else {
      bin = decision(context, value) + (value == 0 && random() % 8 == 0 ? then_bypass(random() % 2, 1) : 0);
    }
  }
  return bins;
}

TEST(ContextHistory, LeavesTheStatesThatTheBinsWouldOneByOne) {
  std::mt19937 random(1);
  ContextHistory history;
  ContextStates expected = initial_states(SliceType::P, 30);
  ContextStates states = expected;
  for (size_t count = 0; count < 1500; count += 7) {
    const std::vector<Bin> bins = random_bins(random, count, count % 5 * 3);
    for (const Bin bin : bins) expected[bin >> 16] = state_after(expected[bin >> 16], bin & 1);
    history.restart(context_count(false));
    history.add(std::span(bins).first(count / 3));
    history.add(std::span(bins).subspan(count / 3));
    history.advance(states);
    ASSERT_EQ(states, expected) << count << " bins";
  }
}

TEST(CabacDraft, GivesTheBytesOfCodingInOrderWhetherOrNotItsGuessHolds) {
  std::mt19937 random(2);
  ContextStates states = initial_states(SliceType::B, 20);
  RbspStorage storages[3];
  BitWriter expected(storages[0]);
  BitWriter actual(storages[1]);
  CabacEngine in_order(states, expected);
  CabacEngine joining(states, actual);
  struct Tally {
    int used = 0;
    int wasted = 0;
  };
  Tally predictable;
  Tally surprising;
  for (int piece = 0; piece < 3000; ++piece) {
    const std::vector<Bin> bins = random_bins(random, random() % (piece % 3 == 0 ? 20 : 900), piece % 4 * 2);
    in_order.encode(bins);
    const CabacEngine::Draft draft = CabacEngine::draft(states, bins, storages[2]);
    const bool held = joining.encode(bins, draft);
    Tally& tally = piece % 4 == 0 ? predictable : surprising;
    if (draft.lead_in < bins.size()) ++(held ? tally.used : tally.wasted);
    ContextHistory history;
    history.restart(context_count(false));
    history.add(bins);
    history.advance(states);
  }
  in_order.terminate();
  joining.terminate();
  EXPECT_TRUE(std::ranges::equal(actual.bytes(), expected.bytes()));
  EXPECT_EQ(joining.bins(), in_order.bins());
  EXPECT_GT(predictable.wasted, 0);
  EXPECT_GT(surprising.used, 10 * surprising.wasted);
}

}  // namespace
}  // namespace cudah264::h264
