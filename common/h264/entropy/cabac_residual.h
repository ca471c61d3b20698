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

// The flags of four positions, none of them the last: by a quarter of a slot, and by which of the four have
// levels.
using MapQuarters = std::array<std::array<EightBins, 16>, 4>;

template <bool kIs8x8>
inline constexpr auto kMaps = [] {
  // All categories of 4x4 blocks have their two kinds of flags equally far apart.
  constexpr int kToLast =
      kIs8x8 ? kLuma8x8.last - kLuma8x8.significant : kLuma4x4.last - kLuma4x4.significant;
  std::array<MapQuarters, kIs8x8 ? 4 : 1> maps{};
  for (size_t quarter = 0; quarter < 4 * maps.size(); ++quarter) {
    for (unsigned four = 0; four < 16; ++four) {
      Bin* out = maps[quarter / 4][quarter % 4][four].data();
      for (size_t i = 4 * quarter; i < 4 * quarter + 4; ++i) {
        const unsigned significant = four >> i % 4 & 1;
        *out++ = decision(kIs8x8 ? kSignificantInc8x8[i] : i, significant);
        if (significant != 0) *out++ = decision(kToLast + (kIs8x8 ? kLastInc8x8[i] : i), 0);
      }
    }
  }
  return maps;
}();

template <bool kIs8x8>
Bin* significance_map(const Category& category, const Levels& levels, Bin* out) {
  uint64_t positions = levels.positions >> category.first_position;
  const int last = 63 - __builtin_clzll(positions);
  Bin* const end = out + last + 1 + levels.count;
  for (const MapQuarters& slot : kMaps<kIs8x8>) {
    for (const auto& quarter : slot) {
      quarter[positions % 16].write(category.significant, out);
      out += 4 + std::popcount(positions % 16);
      positions /= 16;
    }
    if (positions == 0) break;
  }
  end[-1] += 1;
  return last == category.coefficients - 1 ? end - 2 : end;  // The final position goes without saying.
}

// 9.3.3.1.3 depends on a block's levels so far only through a history: 0 to 3 counts the ones while there is
// nothing larger, and 4 to 7 counts those that are larger.
constexpr unsigned first_level_inc(unsigned history) { return history < 4 ? history + 1 : 0; }
// Chroma DC has too few levels to reach its lower limit on this.
constexpr unsigned later_level_inc(unsigned history) { return history < 4 ? 5 : history + 2; }
constexpr unsigned history_after(unsigned history,
                                 bool larger) {  // A digit for each history, from the right.
  return (larger ? 0x7765'4444 : 0x7654'3321) >> 4 * history & 7;
}

inline constexpr int kUsualLevel = 8;

// All the bins of a level, from -kUsualLevel up, and by history.
inline constexpr auto kUsualLevels = [] {
  std::array<std::array<EightBins, 8>, 2 * kUsualLevel + 1> all{};
  for (int level = -kUsualLevel; level <= kUsualLevel; ++level) {
    const int count = level < 0 ? -level : level;
    for (unsigned history = 0; history < 8; ++history) {
      for (int i = 0; i < count; ++i) {
        all[level + kUsualLevel][history][i] =
            decision(i == 0 ? first_level_inc(history) : later_level_inc(history),
                     i + 1 < count ? 1 : then_bypass(level < 0 ? 1 : 0, 1));
      }
    }
  }
  return all;
}();

inline Bin* large_level(int first_context, unsigned history, int level, Bin* out) {
  constexpr unsigned kPrefixBins = 14;
  const unsigned ones = std::abs(level) - 1;
  const Bin later = decision(first_context + later_level_inc(history), 0);
  std::fill_n(out, 16, later + 1);
  out[0] = decision(first_context + first_level_inc(history), 1);
  if (ones >= kPrefixBins) return escape_and_sign(ones - kPrefixBins, 0, level < 0, out + kPrefixBins);
  out[ones] = later + then_bypass(level < 0 ? 1 : 0, 1);
  return out + ones + 1;
}

// coeff_abs_level_minus1 and coeff_sign_flag, for a block that has some.
inline Bin* level_values(const Category& category, const Levels& levels, Bin* out) {
  unsigned history = 0;
  const int16_t* value = levels.values + levels.count;
  do {
    const int level = *--value;
    const int size = std::abs(level);
    if (size <= kUsualLevel) [[likely]] {
      kUsualLevels[level + kUsualLevel][history].write(category.level, out);
      out += size;
    } else {
      out = large_level(category.level, history, level, out);
    }
    history = history_after(history, size > 1);
  } while (value != levels.values);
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
    out = significance_map<false>(category, levels, out);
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
    out = significance_map<true>(category, levels, out);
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
