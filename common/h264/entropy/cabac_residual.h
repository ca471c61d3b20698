// The bins of residual() (7.3.5.3). Each function writes at `out` and returns the end of what it wrote, and
// may leave a few spare bins beyond that.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "common/h264/entropy/cabac_bin.h"
#include "common/h264/entropy/macroblock_layer.h"

namespace cudah264::h264::cabac {

// The suffix of 9.3.2.3, an Exp-Golomb code of order k, and then a sign.
inline Bin* escape_and_sign(unsigned value, int k, bool negative, Bin* out) {
  const unsigned shifted = value + (1U << k);
  const int suffix_bits = 31 - std::countl_zero(shifted);
  const uint64_t prefix = (uint64_t{2} << (suffix_bits - k)) - 2;
  const uint64_t code = (prefix << suffix_bits | (shifted ^ 1U << suffix_bits)) << 1 | (negative ? 1 : 0);
  for (int left = 2 * suffix_bits - k + 2; left > 0;) {
    const int count = std::min(left, kMaxBypassBins);
    left -= count;
    *out++ = decision(kNoContext, 0) + then_bypass(code >> left & ((1U << count) - 1), count);
  }
  return out;
}

// A ctxBlockCat: the first ctxIdx of each syntax element (Tables 9-34 and 9-40).
struct Category {
  int coded_block_flag;
  int significant;
  int last;
  int level;
  int first_position;
  int coefficients;

  // From one of luma's, the same for Cb or Cr in 4:4:4.
  [[nodiscard]] constexpr Category in_plane(int plane) const {
    const int by = plane * kPlaneStride;
    return {coded_block_flag + by, significant + by, last + by, level + by, first_position, coefficients};
  }
};

inline constexpr Category kLumaDc{85, 105, 166, 227, 0, 16};
inline constexpr Category kLumaAc{89, 120, 181, 237, 1, 15};
inline constexpr Category kLuma4x4{93, 134, 195, 247, 0, 16};
inline constexpr Category kChromaDc{97, 149, 210, 257, 0, 4};
inline constexpr Category kChromaAc{101, 152, 213, 266, 1, 15};
inline constexpr Category kLuma8x8{kCodedBlockFlag8x8, 402, 417, 426, 0, 64};

// Table 9-43, for frames.
inline constexpr uint8_t kSignificantInc8x8[64] = {
    0,  1,  2, 3, 4, 5,  5,  4,  4,  3, 3, 4,  4,  4,  5,  5,  4,  4,  4,  4,  3,
    3,  6,  7, 7, 7, 8,  9,  10, 9,  8, 7, 7,  6,  11, 12, 13, 11, 6,  7,  8,  9,
    14, 10, 9, 8, 6, 11, 12, 13, 11, 6, 9, 14, 10, 9,  11, 12, 13, 11, 14, 10, 12};
inline constexpr uint8_t kLastInc8x8[64] = {0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 2,
                                            2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 4, 4,
                                            4, 4, 4, 4, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 7, 7, 7, 7, 8, 8, 8};

inline constexpr auto kBins8x8 = [] {
  std::array<std::array<Bin, 2>, 64> bins{};
  for (int i = 0; i < 64; ++i) {
    bins[i] = {decision(kSignificantInc8x8[i], 0), decision(kLastInc8x8[i], 0)};
  }
  return bins;
}();

template <bool kIs8x8>
Bin* significance_map(const Category& category, uint64_t positions, Bin* out) {
  positions >>= category.first_position;
  const int last = 63 - std::countl_zero(positions);
  const Bin significant = decision(category.significant, 0);
  const Bin last_flag = decision(category.last, 0);
  for (int i = 0; i <= last; ++i, positions >>= 1) {
    out[0] = significant + (kIs8x8 ? kBins8x8[i][0] : decision(i, 0)) + (positions & 1);
    out[1] = last_flag + (kIs8x8 ? kBins8x8[i][1] : decision(i, 0));
    out += 1 + (positions & 1);
  }
  out[-1] += 1;
  return last == category.coefficients - 1 ? out - 2 : out;  // The final position goes without saying.
}

// coeff_abs_level_minus1 and coeff_sign_flag. 9.3.3.1.3 depends on the levels so far only through a history:
// 0 to 3 counts the ones while there is nothing larger, and 4 to 7 counts those that are larger.
inline Bin* level_values(const Category& category, const Levels& levels, Bin* out) {
  constexpr unsigned kPrefixBins = 14;
  constexpr unsigned kUsualBins = 4;
  struct History {
    Bin first;
    Bin later;         // Chroma DC has too few levels to reach its lower limit on these.
    uint32_t next[2];  // After a one, and after anything larger.
  };
  static constexpr History kHistories[] = {
      {decision(1, 0), decision(5, 0), {1, 4}}, {decision(2, 0), decision(5, 0), {2, 4}},
      {decision(3, 0), decision(5, 0), {3, 4}}, {decision(4, 0), decision(5, 0), {3, 4}},
      {decision(0, 0), decision(6, 0), {4, 5}}, {decision(0, 0), decision(7, 0), {5, 6}},
      {decision(0, 0), decision(8, 0), {6, 7}}, {decision(0, 0), decision(9, 0), {7, 7}}};
  const Bin offset = decision(category.level, 0);
  const History* history = kHistories;
  for (int i = levels.count - 1; i >= 0; --i) {
    const int level = levels.values[i];
    const unsigned ones = std::abs(level) - 1;
    const Bin first = offset + history->first;
    const Bin later = offset + history->later;
    history = &kHistories[history->next[ones != 0 ? 1 : 0]];
    // All ones, until the zero that ends them.
    std::fill_n(out + 1, kUsualBins, later + 1);
    out[0] = first + 1;
    if (ones > kUsualBins) [[unlikely]] {
      std::fill_n(out + 1, kPrefixBins, later + 1);
      if (ones >= kPrefixBins) {
        out = escape_and_sign(ones - kPrefixBins, 0, level < 0, out + kPrefixBins);
        continue;
      }
    }
    out[ones] = (ones != 0 ? later : first) + then_bypass(level < 0 ? 1 : 0, 1);
    out += ones + 1;
  }
  return out;
}

// For each slot, whether the block to its left and the one above it count as coded (9.3.3.1.1.9).
struct CodedNeighbours {
  uint32_t left;
  uint32_t above;

  // From the coded slots of a macroblock, and of those to its left and above it.
  CodedNeighbours(uint32_t own, uint32_t left_mb, uint32_t above_mb) {
    constexpr uint32_t kDc = 1U << kLumaDcSlot | 3U << kChromaDcSlot;
    const auto luma = [](uint32_t blocks) { return blocks << kLumaSlot; };
    const auto chroma = [](uint32_t blocks) { return blocks << kChromaAcSlot; };
    left = (own & (luma(0x5555) | chroma(0x55))) << 1 | (own & luma(0x0A0A)) << 3 |
           (left_mb & luma(0xA0A0)) >> 5 | (left_mb & chroma(0xAA)) >> 1 | (left_mb & kDc);
    above = (own & (luma(0x3333) | chroma(0x33))) << 2 | (own & luma(0x00CC)) << 6 |
            (above_mb & luma(0xCC00)) >> 10 | (above_mb & chroma(0xCC)) >> 2 | (above_mb & kDc);
  }

  [[nodiscard]] unsigned inc(int slot) const { return (left >> slot & 1) + 2 * (above >> slot & 1); }
};

// The blocks in `slots`, each behind its coded_block_flag.
inline Bin* flagged_blocks(const Category& category, uint32_t slots, CodedNeighbours neighbours,
                           SlotReader& reader, Bin* out) {
  for (; slots != 0; slots &= slots - 1) {
    const int slot = std::countr_zero(slots);
    *out++ = decision(category.coded_block_flag + neighbours.inc(slot), reader.has(slot) ? 1 : 0);
    if (!reader.has(slot)) continue;
    const Levels levels = reader.take();
    out = significance_map<false>(category, levels.positions, out);
    out = level_values(category, levels, out);
  }
  return out;
}

// The slots of the luma quadrants that the pattern names.
inline uint32_t luma_slots(unsigned coded_block_pattern) {
  const unsigned nibbles = ((coded_block_pattern & 7) * 0x49 & 0x111) | (coded_block_pattern & 8) << 9;
  return nibbles * 15 << kLumaSlot;
}

// An 8x8 block that has a level counts as coded in all four of its slots.
inline uint32_t whole_8x8_blocks(uint32_t slots) {
  const uint32_t pairs = slots | slots >> 1;
  return slots | ((pairs | pairs >> 2) & 0x1111U << kLumaSlot) * 15;
}

// residual_luma() of 7.3.5.3.1, which in 4:4:4 codes each of the three planes.
template <int kPlanes>
Bin* luma_like_blocks(const Macroblock& mb, int plane, CodedNeighbours neighbours, SlotReader& reader,
                      Bin* out) {
  const unsigned pattern = mb.coded_block_pattern;
  reader.begin_plane(mb, plane);
  if (!mb.transform_8x8) {
    const bool separate_dc = mb.type == MbType::Intra16x16;
    if (separate_dc)
      out = flagged_blocks(kLumaDc.in_plane(plane), 1U << kLumaDcSlot, neighbours, reader, out);
    return flagged_blocks((separate_dc ? kLumaAc : kLuma4x4).in_plane(plane), luma_slots(pattern), neighbours,
                          reader, out);
  }
  const Category category = kLuma8x8.in_plane(plane);
  for (unsigned quadrants = pattern & 15; quadrants != 0; quadrants &= quadrants - 1) {
    const int slot = kLumaSlot + 4 * std::countr_zero(quadrants);
    int16_t joined[64];
    const Levels levels = reader.take_8x8(slot, joined);
    if constexpr (kPlanes > 1) {  // Otherwise the pattern has said it.
      *out++ = decision(category.coded_block_flag + neighbours.inc(slot), levels.count > 0 ? 1 : 0);
      if (levels.count == 0) continue;
    }
    out = significance_map<true>(category, levels.positions, out);
    out = level_values(category, levels, out);
  }
  return out;
}

inline Bin* subsampled_chroma_blocks(const Macroblock& mb, CodedNeighbours neighbours, SlotReader& reader,
                                     Bin* out) {
  const unsigned pattern = mb.coded_block_pattern >> 4;
  if (pattern != 0) out = flagged_blocks(kChromaDc, 3U << kChromaDcSlot, neighbours, reader, out);
  if (pattern == 2) out = flagged_blocks(kChromaAc, 0xFFU << kChromaAcSlot, neighbours, reader, out);
  return out;
}

}  // namespace cudah264::h264::cabac
