// A coded macroblock as the kernels hand it to the entropy coders, which only write it out.
#pragma once

#include "common/support/portable.h"

namespace cudah264::h264 {

enum class SliceType : uint8_t { P = 0, B = 1, I = 2 };  // Table 7-6

enum class MbType : uint8_t {
  Intra4x4,
  Intra8x8,
  Intra16x16,
  Pcm,
  Skip,    // P_Skip or B_Skip
  Direct,  // B_Direct_16x16
  Inter16x16,
  Inter16x8,
  Inter8x16,
  Inter8x8,  // Four 8x8 sub-macroblocks, never split further.
};

PORTABLE constexpr bool is_intra(MbType type) { return type <= MbType::Pcm; }

struct alignas(4) QuarterPel {
  int16_t x;
  int16_t y;
};

// A macroblock's levels lie in slots of up to 16, numbered in the order of 7.3.5.3.
inline constexpr int kLumaDcSlot = 0;     // Intra 16x16 only.
inline constexpr int kLumaSlot = 1;       // + luma4x4BlkIdx
inline constexpr int kChromaDcSlot = 17;  // + iCbCr
inline constexpr int kChromaAcSlot = 19;  // + 4 * iCbCr + chroma4x4BlkIdx
inline constexpr int kSlots = 27;
// In 4:4:4, Cb and Cr each have slots of their own, numbered as these first ones are for luma.
inline constexpr int kPlaneSlots = 17;

PORTABLE constexpr int pcm_bytes(bool full_chroma) { return full_chroma ? 768 : 384; }

// The payload is 16-bit words. Each slot in `coded_slots` has, in slot order, one word whose bit i says that
// the level at zig-zag position i is not zero, and then those levels, signed, lowest position first.
//  - AC blocks count their absent DC, so their bit 0 is clear. Chroma DC has bits 0 to 3.
//  - 8x8 block b fills slots kLumaSlot + 4 * b + k, each with its zig-zag positions 16 * k to 16 * k + 15.
//  - In 4:4:4, Cb's slots follow luma's, and Cr's follow those.
//  - I_PCM has no slots: its payload is its samples, in the order of 7.3.5.
// At most, there is a word for each slot and a level for each sample.
PORTABLE constexpr int most_payload_words(bool full_chroma) {
  return (full_chroma ? 3 * kPlaneSlots : kSlots) + pcm_bytes(full_chroma);
}

struct alignas(16) Macroblock {
  // Indexed by list and by 8x8 quadrant in raster order. A partition's values stand in all its quadrants.
  struct Inter {
    int8_t ref_idx[2][4];  // -1 where the list is not used. Meaningless in skipped and direct quadrants.
    QuarterPel mvd[2][4];  // Zero where the list is not used, and in skipped and direct quadrants.
  };
  // Indexed by luma4x4BlkIdx. An 8x8 block's values stand in all its four entries.
  struct Intra {
    uint8_t mode[16];
    int8_t rem_mode[16];  // rem_intra_pred_mode, or -1 where the predicted mode is used.
  };

  MbType type;
  uint8_t qp;  // QPY. Meaningless unless the macroblock sends mb_qp_delta.
  // Luma in bits 0 to 3 (0 or 15 in Intra 16x16), chroma in bits 4 and 5. In 4:4:4, luma's bits stand for all
  // three planes.
  uint8_t coded_block_pattern;
  bool transform_8x8;  // False wherever the flag is not sent.
  uint8_t intra_16x16_mode;
  uint8_t intra_chroma_mode;
  uint8_t direct_quadrants;  // Inter8x8 in a B slice: bit q says that quadrant q is B_Direct_8x8.
  uint8_t padding;
  uint32_t coded_slots;  // Bit s: slot s has a level that is not zero. The pattern's set bits all have one,
                         // in some plane.
  uint32_t payload_offset;  // In words.
  union {
    Inter inter;
    Intra intra;
  };
  uint32_t chroma_slots[2];  // In 4:4:4, what `coded_slots` is for luma. Otherwise zero.
};
static_assert(sizeof(Macroblock) == 64);

// 7.3.5: whether mb_qp_delta is present.
PORTABLE constexpr bool sends_qp(MbType type, int coded_block_pattern) {
  return type == MbType::Intra16x16 || (type != MbType::Pcm && coded_block_pattern != 0);
}

// Slices are whole rows of macroblocks, shared out evenly. `slices` is at most `rows`.
PORTABLE constexpr int first_row_of_slice(int slice, int slices, int rows) {
  return divide_up(slice * rows, slices);
}
PORTABLE constexpr int slice_of_row(int row, int slices, int rows) { return row * slices / rows; }

}  // namespace cudah264::h264
