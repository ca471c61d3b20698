// A lane takes a macroblock, and each warp of the team four of its slots: a quadrant of luma, or the AC
// levels of Cb or Cr. DC levels have fixed prices. The team counts in its scratch, and then adds that to the
// picture's counts. The sums are of integers, so their order does not matter.
#include "cuda/kernels/code/prices.h"
#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kLongestPrefix = 14;  // Of coeff_abs_level_minus1; the rest of it has no context.
constexpr int kWarps = 6;

struct Scratch {
  BinCounts counts;
  PricedContexts contexts;
};

DEVICE void count(Scratch& scratch, int context, bool value, uint32_t times = 1) {
  atomic_add(&scratch.counts.bins[context][int{value}], times);
}

// Counts a block of `slots` slots, of which those in `coded` have levels. Returns the end of its payload.
DEVICE const uint16_t* count_block(Scratch& scratch, int kind, int slots, uint32_t coded,
                                   const uint16_t* at) {
  const PricedContexts& contexts = scratch.contexts;
  const PricedContexts::Magnitudes& magnitudes = contexts.magnitudes[kind];
  count(scratch, magnitudes.block, coded != 0);
  // The levels since the last one that was larger than one. That one is the first to be sent.
  uint32_t ones = 0;
  bool larger = false;
  for (int slot = 0; slot < slots && coded >> slot != 0; ++slot) {
    const uint32_t mask = (coded >> slot & 1) != 0 ? *at++ : 0;
    const int last = coded >> slot == 1 ? highest_bit(mask) : 16;
    for (int i = 0; i <= lesser(last, 15); ++i) {
      const int position = first_position_of(kind) + 16 * slot + i;
      count(scratch, contexts.significant[position], (mask >> i & 1) != 0);
      if ((mask >> i & 1) == 0) continue;
      count(scratch, contexts.last[position], i == last);
      const int size = magnitude(static_cast<int16_t>(*at++));
      if (size == 1) {
        ++ones;
        continue;
      }
      count(scratch, magnitudes.first[1], false, ones);
      count(scratch, magnitudes.first[int{larger}], true);
      count(scratch, magnitudes.more, true, lesser(size - 2, kLongestPrefix - 1));
      count(scratch, magnitudes.more, false, size <= kLongestPrefix ? 1 : 0);
      ones = 0;
      larger = true;
    }
  }
  if (ones > 0) count(scratch, magnitudes.first[0], false, ones);
  return at;
}

DEVICE void count_part(const CountBins& k, Scratch& scratch, int macroblock, int part) {
  const h264::Macroblock& record = k.records[macroblock];
  const uint32_t coded = record.coded_slots;
  const bool luma = part < 4;
  if (coded == 0 || (record.coded_block_pattern >> (luma ? part : 5) & 1) == 0) return;
  const int first = luma ? h264::kLumaSlot + 4 * part : h264::kChromaAcSlot + 4 * (part - 4);
  const uint16_t* at = k.payload + record.payload_offset;
  for (int earlier = count_bits(coded & ((1U << first) - 1)); earlier > 0; --earlier)
    at += 1 + count_bits(*at);
  const int kind = !luma ? kChromaKind : record.transform_8x8 ? kLuma8x8Kind : kLuma4x4Kind;
  const int slots = kind == kLuma8x8Kind ? 4 : 1;
  NO_UNROLL for (int slot = first; slot < first + 4; slot += slots) at =
      count_block(scratch, kind, slots, coded >> slot & ((1 << slots) - 1), at);
}

// body(i) for i from 0 to count - 1, shared among the team's lanes.
template <class F>
DEVICE void share_out(int count, F body) {
  each_warp<kWarps>([&](int warp) {
    each_lane([&](int lane) {
      for (int i = warp * kLanes + lane; i < count; i += kWarps * kLanes) body(i);
    });
  });
}

DEVICE void count_bins(const CountBins& k, Scratch& scratch, int item) {
  share_out(2 * kCountedContexts, [&](int i) { scratch.counts.bins[i / 2][i % 2] = 0; });
  share_out(kPricedPositions, [&](int i) {
    scratch.contexts.significant[i] = k.contexts.significant[i];
    scratch.contexts.last[i] = k.contexts.last[i];
    if (i < kBlockKinds) scratch.contexts.magnitudes[i] = k.contexts.magnitudes[i];
  });
  share_out(kWarps * kLanes, [&](int i) {
    const int macroblock = (item * kLanes + i % kLanes) * k.stride;
    if (macroblock < k.geometry.macroblocks()) count_part(k, scratch, macroblock, i / kLanes);
  });
  share_out(2 * kCountedContexts, [&](int i) {
    const uint32_t bins = scratch.counts.bins[i / 2][i % 2];
    if (bins != 0) atomic_add(&k.counts->bins[i / 2][i % 2], bins);
  });
}

}  // namespace

TEAM_KERNEL(CountBins, Scratch, kWarps, count_bins)

}  // namespace cudah264
