// Finding the cheapest of several choices, and which one it was, with a single comparison of words.
#pragma once

#include "cuda/warp/warp.h"

namespace cudah264 {

// Dearer than any real cost, and small enough that two of it still fit in an int.
inline constexpr int kUnaffordable = 1 << 29;

// A cost and the index of the choice that has it. The lower cost ranks first, and of equal costs the lower
// index, so that a winner never depends on the order of the comparisons. A cost may be negative; kChoices
// times it has to fit in an int.
template <int kChoices>
struct Ranked {
  static_assert(kChoices > 1 && (kChoices & (kChoices - 1)) == 0, "the index takes whole bits");
  int word;

  DEVICE static Ranked of(int cost, int index) { return {cost * kChoices + index}; }
  // Stands for no choice, and ranks behind every cost below kUnaffordable / kChoices.
  DEVICE static Ranked none(int fallback_index = 0) { return {kUnaffordable + fallback_index}; }

  [[nodiscard]] DEVICE int cost() const { return word >> index_bits(); }
  [[nodiscard]] DEVICE int index() const { return word & (kChoices - 1); }
  PORTABLE bool operator<(const Ranked& other) const { return word < other.word; }
  PORTABLE bool operator==(const Ranked& other) const { return word == other.word; }

 private:
  DEVICE static constexpr int index_bits() {
    int bits = 0;
    while (1 << bits < kChoices) ++bits;
    return bits;
  }
};

// The whole warp calls each of the following.

template <int kChoices>
DEVICE Lanes<int> words_of(const Lanes<Ranked<kChoices>>& offers) {
  return per_lane([&](int lane) { return offers[lane].word; });
}

template <int kChoices>
DEVICE Ranked<kChoices> offer_of_lane(const Lanes<Ranked<kChoices>>& offers, int lane) {
  return {from_lane(words_of(offers), lane)};
}

// The best offer of the warp.
template <int kChoices>
DEVICE Ranked<kChoices> cheapest(const Lanes<Ranked<kChoices>>& offers) {
  return {minimum(words_of(offers))};
}

// In each lane, the best offer of the lanes that have its place in their groups of kGroup.
template <int kGroup, int kChoices>
DEVICE Lanes<Ranked<kChoices>> cheapest_across_groups(Lanes<Ranked<kChoices>> offers) {
  UNROLL for (int mask = kGroup; mask < kLanes; mask *= 2) {
    const auto others = shuffle_xor(words_of(offers), mask);
    offers = per_lane([&](int lane) { return Ranked<kChoices>{lesser(offers[lane].word, others[lane])}; });
  }
  return offers;
}

}  // namespace cudah264
