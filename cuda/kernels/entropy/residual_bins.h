// The bins of residual() (7.3.5.3). A lane lists one piece of it.
#pragma once

#include "common/h264/entropy/cabac_residual.h"
#include "cuda/kernels/entropy/neighbour.h"

namespace cudah264::binarisation {

using h264::cabac::Category;

// A quadrant of a full plane, where the first has the plane's DC levels too. Subsampled chroma is two more:
// the DC levels with Cb's AC levels, and Cr's AC levels.
struct Piece {
  static constexpr int kMost = 12;
  int plane;
  uint32_t slots;

  DEVICE static int count(bool full_chroma) { return full_chroma ? kMost : 6; }
  DEVICE static Piece of(int index, bool full_chroma) {
    const int plane = full_chroma ? index / 4 : 0;
    const int within = index - 4 * plane;
    if (within == 0) return {plane, 1U << h264::kLumaDcSlot | 15U << h264::kLumaSlot};
    if (within < 4) return {plane, 15U << (h264::kLumaSlot + 4 * within)};
    return {plane, within == 4 ? 3U << h264::kChromaDcSlot | 15U << h264::kChromaAcSlot
                               : 15U << (h264::kChromaAcSlot + 4)};
  }
};

// The first slots of the blocks that the macroblock's type and pattern name.
DEVICE uint32_t sent_blocks(const Macroblock& mb) {
  const unsigned pattern = mb.coded_block_pattern;
  const unsigned quadrants = ((pattern & 7) * 0x49 & 0x111) | (pattern & 8) << 9;
  return bit(mb.type == MbType::Intra16x16) << h264::kLumaDcSlot |
         quadrants * (mb.transform_8x8 ? 1 : 15) << h264::kLumaSlot |
         (pattern >= 16 ? 3U << h264::kChromaDcSlot : 0) | (pattern >= 32 ? 255U << h264::kChromaAcSlot : 0);
}

DEVICE Category category_of(const Macroblock& mb, int plane, int slot) {
  using namespace h264::cabac;
  static constexpr Category kAll[] = {kLumaDc, kLumaAc, kLuma4x4, kChromaDc, kChromaAc, kLuma8x8};
  const int of_luma = mb.transform_8x8 ? 5 : mb.type == MbType::Intra16x16 ? 1 : 2;
  const int of_chroma = slot < h264::kChromaAcSlot ? 3 : 4;
  return kAll[slot == h264::kLumaDcSlot    ? 0
              : slot < h264::kChromaDcSlot ? of_luma
                                           : of_chroma]
      .in_plane(plane);
}

// For each slot of a plane, whether the block to its left and the one above it count as coded (9.3.3.1.1.9).
class CodedNeighbours {
 public:
  DEVICE CodedNeighbours(const Macroblock& mb, const Neighbourhood& near, bool full_chroma, int plane) {
    const auto slots_of = [&](const Neighbour& other) {
      if (other.missing) return is_intra(mb.type) ? ~0U : 0;
      // Where 8x8 blocks have flags, they take no notice of 4x4 blocks.
      const bool ignored =
          full_chroma && mb.transform_8x8 && other.transform_8x8 == 0 && other.pattern != kPcmPattern;
      return ignored ? 0 : other.coded_slots[plane];
    };
    constexpr uint32_t kDc = 1U << h264::kLumaDcSlot | 3U << h264::kChromaDcSlot;
    const auto luma = [](uint32_t blocks) { return blocks << h264::kLumaSlot; };
    const auto chroma = [](uint32_t blocks) { return blocks << h264::kChromaAcSlot; };
    const uint32_t own = near.own.coded_slots[plane];
    const uint32_t left = slots_of(near.left);
    const uint32_t above = slots_of(near.above);
    left_ = (own & (luma(0x5555) | chroma(0x55))) << 1 | (own & luma(0x0A0A)) << 3 |
            (left & luma(0xA0A0)) >> 5 | (left & chroma(0xAA)) >> 1 | (left & kDc);
    above_ = (own & (luma(0x3333) | chroma(0x33))) << 2 | (own & luma(0x00CC)) << 6 |
             (above & luma(0xCC00)) >> 10 | (above & chroma(0xCC)) >> 2 | (above & kDc);
  }

  [[nodiscard]] DEVICE unsigned inc(int slot) const { return (left_ >> slot & 1) + 2 * (above_ >> slot & 1); }

 private:
  uint32_t left_;
  uint32_t above_;
};

// A block in the payload, where each of its slots that has levels is a mask and then those levels.
struct CodedBlock {
  uint64_t positions = 0;  // Bit i: zig-zag position i has a level.
  int last = 0;
  int levels = 0;
  uint32_t slot_levels = 0;  // How many each such slot has, a byte each. The lowest is the last slot's.
  const uint16_t* end;

  // Bit i of `slots` says that the block's slot i has levels.
  DEVICE CodedBlock(const uint16_t* begin, unsigned slots) : end(begin) {
    NO_UNROLL for (; slots != 0; slots &= slots - 1) {
      const uint32_t mask = *end;
      const int count = count_bits(mask);
      positions |= uint64_t{mask} << (16 * lowest_bit(slots));
      last = 16 * lowest_bit(slots) + highest_bit(mask);
      levels += count;
      slot_levels = slot_levels << 8 | count;
      end += 1 + count;
    }
  }
};

// The ctxIdxInc of significant_coeff_flag and last_significant_coeff_flag: in 8x8 blocks, and then in others.
struct MapIncs {
  struct alignas(2) Pair {
    uint8_t significant;
    uint8_t last;
  } at[64 + 16];
};
inline constexpr MapIncs kMapIncs = [] {
  MapIncs incs{};
  for (int i = 0; i < 64; ++i) incs.at[i] = {h264::cabac::kSignificantInc8x8[i], h264::cabac::kLastInc8x8[i]};
  for (uint8_t i = 0; i < 16; ++i) incs.at[64 + i] = {i, i};
  return incs;
}();

template <class Out>
DEVICE void significance_map(const Category& category, const CodedBlock& block, Out& out) {
  const int last = block.last - category.first_position;
  const int implied = last == category.coefficients - 1 ? 1 : 0;  // The final position goes without saying.
  const int flagged = last + 1 - implied;
  if constexpr (Out::kWrites) {
    static constexpr MapIncs kIncs = kMapIncs;
    const MapIncs::Pair* incs = kIncs.at + (category.coefficients == 64 ? 0 : 64);
    uint64_t rest = block.positions >> category.first_position;
    NO_UNROLL for (int i = 0; i < flagged; ++i, rest >>= 1) {
      const MapIncs::Pair inc = incs[i];
      out.add(decision(category.significant + inc.significant, rest & 1));
      if ((rest & 1) != 0) out.add(decision(category.last + inc.last, bit(i == last)));
    }
  } else {
    out.count += flagged + block.levels - implied;
  }
}

// coeff_abs_level_minus1 and coeff_sign_flag, from the last level to the first (9.3.3.1.3).
template <class Out>
DEVICE void level_values(const Category& category, const CodedBlock& block, Out& out) {
  constexpr int kPrefixBins = 14;
  int first_inc = 1;  // It counts the ones, until a level is larger.
  int later_inc = 5;  // It counts the larger ones. Chroma DC has too few to reach its lower limit on this.
  const uint16_t* at = block.end;
  NO_UNROLL for (uint32_t left = block.slot_levels; left != 0;) {
    const int level = static_cast<int16_t>(*--at);
    if ((--left & 255) == 0) {
      left >>= 8;
      --at;
    }
    const int ones = magnitude(level) - 1;
    int context = category.level + first_inc;
    if (ones > 0) {
      out.add(decision(context, 1));
      context = category.level + later_inc;
      out.repeat(decision(context, 1), lesser(ones, kPrefixBins) - 1);
      later_inc = lesser(later_inc + 1, 9);
    }
    first_inc = ones > 0 || first_inc == 0 ? 0 : lesser(first_inc + 1, 4);
    ones < kPrefixBins ? out.add(decision(context, 0) + then_bypass(bit(level < 0), 1))
                       : escape_and_sign(ones - kPrefixBins, 0, level < 0, out);
  }
}

// `levels` is where the piece's first slot with levels lies in the payload.
template <class Out>
DEVICE void residual_bins(const Macroblock& mb, const Neighbourhood& near, bool full_chroma, Piece piece,
                          const uint16_t* levels, Out& out) {
  uint32_t blocks = sent_blocks(mb) & piece.slots;
  if (blocks == 0) return;
  const uint32_t coded = slots_of_plane(mb, piece.plane);
  const CodedNeighbours neighbours(mb, near, full_chroma, piece.plane);
  NO_UNROLL for (; blocks != 0; blocks &= blocks - 1) {
    const int slot = lowest_bit(blocks);
    const Category category = category_of(mb, piece.plane, slot);
    const bool large = category.coefficients == 64;
    const unsigned slots = coded >> slot & (large ? 15 : 1);
    // In 4:2:0, the pattern has said that an 8x8 block has levels.
    if (!large || full_chroma)
      out.add(decision(category.coded_block_flag + neighbours.inc(slot), bit(slots != 0)));
    if (slots == 0) continue;
    const CodedBlock block(levels, slots);
    significance_map(category, block, out);
    level_values(category, block, out);
    levels = block.end;
  }
}

}  // namespace cudah264::binarisation
