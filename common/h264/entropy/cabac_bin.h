// What binarisation hands to the arithmetic coder.
#pragma once

#include <cstdint>

#include "common/support/portable.h"

namespace cudah264::h264 {

// A decision, and any bypass bins that follow it: one after a 0, or up to kMaxBypassBins with kNoContext.
// It holds ctxIdx, and below that a symbol: the decision's value, or a 1 with the bypass bins behind it.
using Bin = uint16_t;

inline constexpr int kMaxBypassBins = 4;
inline constexpr int kSymbolBits = kMaxBypassBins + 1;
inline constexpr int kContexts = 436;          // Frame coding in 4:2:0 needs no ctxIdx beyond these.
inline constexpr int kTerminateContext = 276;  // For a 0. CabacEngine::terminate() codes the 1.
inline constexpr int kNoContext = kContexts;   // Codes nothing: it carries bypass bins alone.

// The contexts that 4:4:4 adds are not kept at their ctxIdx. Those of coded_block_flag in 8x8 luma blocks
// take the place of some that only fields use. Cb's and Cr's are laid out as luma's, each a stride further
// on.
inline constexpr int kFirstResidualContext = 85;
inline constexpr int kCodedBlockFlag8x8 = 277;
inline constexpr int kPlaneStride = kNoContext + 1 - kFirstResidualContext;

constexpr int context_count(bool full_chroma) {
  return kNoContext + 1 + (full_chroma ? 2 * kPlaneStride : 0);
}

PORTABLE constexpr Bin decision(unsigned ctx_idx, unsigned value) { return (ctx_idx << kSymbolBits) + value; }
// To be added to a decision. The first bin is the highest of `bits`, and there is at least one.
PORTABLE constexpr Bin then_bypass(unsigned bits, unsigned count) { return (1U << count) + bits; }

// The bin of mb_type that terminates. In a list of bins, the samples of I_PCM follow it, two to a Bin.
inline constexpr Bin kPcmBin = decision(kTerminateContext, 1);

constexpr unsigned context_of(Bin bin) { return bin >> kSymbolBits; }
constexpr unsigned symbol_of(Bin bin) { return bin % (1U << kSymbolBits); }
constexpr unsigned value_of(Bin bin) { return symbol_of(bin) == 1 ? 1 : 0; }

static_assert(context_of(decision(context_count(true), 0)) == context_count(true));

}  // namespace cudah264::h264
