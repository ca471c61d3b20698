// What binarisation hands to the arithmetic coder.
#pragma once

#include <cstdint>

namespace cudah264::h264 {

// A decision, and any bypass bins that follow it: one after a 0, or up to kMaxBypassBins with kNoContext.
// From the top, it holds ctxIdx, a byte of bypass bins, and a byte of the decision's value plus twice their
// number.
using Bin = uint32_t;

inline constexpr int kMaxBypassBins = 8;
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

constexpr Bin decision(unsigned ctx_idx, unsigned value) { return (ctx_idx << 16) + value; }
// To be added to a decision. The first bin is the highest of `bits`.
constexpr Bin then_bypass(unsigned bits, unsigned count) { return (bits << 8) + 2 * count; }

}  // namespace cudah264::h264
