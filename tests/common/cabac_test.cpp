// The arithmetic coder against the standard's flowcharts, and coding bins ahead of their turn against coding
// them in order.
#include <gtest/gtest.h>

#include <bit>
#include <random>
#include <utility>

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

// Figures 9-7 to 9-12, a bit at a time.
class PlainCoder {
 public:
  PlainCoder(ContextStates states, BitWriter& out) : states_(std::move(states)), out_(out) {}

  void encode(Bin bin) {
    if (context_of(bin) != kNoContext) decide(states_[context_of(bin)], value_of(bin));
    for (int i = std::bit_width(symbol_of(bin)) - 2; i >= 0; --i) bypass(symbol_of(bin) >> i & 1);
  }

  void terminate() {
    low_ += range_ - 2;
    range_ = 2;
    renormalise();
    put(low_ >> 9 & 1);
    out_.put((low_ >> 7 & 3) | 1, 2);
    out_.align_with_zeros();
    ++bins;
  }

  int64_t bins = 0;

 private:
  void decide(ContextState& state, int value) {
    const int unlikely_range = kRangeTabLps[state / 2][range_ >> 6 & 3];
    range_ -= unlikely_range;
    if (value != state % 2) low_ += std::exchange(range_, unlikely_range);
    state = state_after(state, value);
    renormalise();
    ++bins;
  }

  void bypass(int value) {
    low_ = 2 * low_ + value * range_;
    settle_bit(512);
    ++bins;
  }

  void renormalise() {
    for (; range_ < 256; range_ *= 2, low_ *= 2) settle_bit(256);
  }

  void settle_bit(int quarter) {
    if (low_ < quarter) return put(0);
    if (low_ < 2 * quarter) {
      low_ -= quarter;
      ++outstanding_;
      return;
    }
    low_ -= 2 * quarter;
    put(1);
  }

  void put(int bit) {
    out_.reserve(outstanding_ / 8 + 4);
    if (!std::exchange(first_, false)) out_.put(bit, 1);
    for (; outstanding_ > 0; --outstanding_) out_.put(1 - bit, 1);
  }

  ContextStates states_;
  BitWriter& out_;
  int low_ = 0;
  int range_ = 510;
  int outstanding_ = 0;
  bool first_ = true;
};

// The engine gets the bins in pieces of random lengths.
void expect_plain_bytes(const ContextStates& states, std::span<const Bin> bins, std::mt19937& random) {
  RbspStorage storages[2];
  BitWriter expected(storages[0]);
  BitWriter actual(storages[1]);
  PlainCoder plain(states, expected);
  for (const Bin bin : bins) plain.encode(bin);
  plain.terminate();
  CabacEngine engine(states, actual);
  while (!bins.empty()) {
    const size_t count = std::min(bins.size(), random() % (random() % 2 == 0 ? 30 : 9000));
    engine.encode(bins.first(count));
    bins = bins.subspan(count);
  }
  engine.terminate();
  EXPECT_TRUE(std::ranges::equal(actual.bytes(), expected.bytes()));
  EXPECT_EQ(engine.bins(), plain.bins);
}

// Where no value is a surprise, a guess at the range is seldom forgotten.
TEST(CabacEngine, GivesTheBytesOfThePlainCoderHoweverPredictableTheBins) {
  std::mt19937 random(3);
  for (const unsigned surprise : {0, 2, 5, 40, 1000}) {
    for (const size_t count : {0, 1, 11, 50000}) {
      SCOPED_TRACE(testing::Message() << count << " bins, one surprise in " << surprise);
      expect_plain_bytes(initial_states(SliceType::P, 30), random_bins(random, count, surprise), random);
    }
  }
}

TEST(CabacEngine, HasRoomForARunOfTheLeastLikelyBins) {
  std::mt19937 random(4);
  ContextStates states(context_count(true), 2 * 62 + 1);  // Each is as sure of a 1 as can be.
  states[kNoContext] = kIdleState;
  std::vector<Bin> bins;
  for (int context = 0; context < context_count(true); ++context) {
    bins.push_back(decision(context, 0) + then_bypass(random() % 2, 1));
  }
  expect_plain_bytes(states, bins, random);
}

TEST(ContextHistory, LeavesTheStatesThatTheBinsWouldOneByOne) {
  std::mt19937 random(1);
  ContextHistory history;
  ContextStates expected = initial_states(SliceType::P, 30);
  ContextStates states = expected;
  for (size_t count = 0; count < 1500; count += 7) {
    const std::vector<Bin> bins = random_bins(random, count, count % 5 * 3);
    for (const Bin bin : bins)
      expected[context_of(bin)] = state_after(expected[context_of(bin)], value_of(bin));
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
