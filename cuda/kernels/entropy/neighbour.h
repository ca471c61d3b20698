// What contexts need to know of a macroblock, and of those to its left and above it.
#pragma once

#include "common/h264/entropy/syntax_values.h"
#include "cuda/kernels/entropy/bin_output.h"

namespace cudah264::binarisation {

using h264::Macroblock;
using h264::MbType;
using h264::SliceType;

inline constexpr int kPcmPattern = 0x2F;  // In 4:4:4, no other macroblock has it.

// All zeros describe a skipped macroblock. An odd number of words keeps the lanes in different banks.
struct Neighbour {
  uint8_t mvd[2][4][2];  // Magnitudes, by list, quadrant and component.
  uint32_t coded_slots[3];
  uint8_t later_refs[2];  // By list. Bit q: quadrant q sent a ref_idx above 0.
  uint8_t pattern;
  // Each is the condTermFlagN of one syntax element.
  uint8_t not_skipped;
  uint8_t mb_type;
  uint8_t transform_8x8;
  uint8_t chroma_mode;
  bool missing;
};

struct Neighbourhood {
  const Neighbour& own;
  const Neighbour& left;
  const Neighbour& above;
};

// An 8x8 block that has a level counts as coded in all four of its slots.
DEVICE uint32_t whole_8x8_blocks(uint32_t slots) {
  const uint32_t pairs = slots | slots >> 1;
  return slots | ((pairs | pairs >> 2) & 0x1111U << h264::kLumaSlot) * 15;
}

DEVICE void describe_missing(Neighbour& neighbour) {
  neighbour = {};
  neighbour.pattern = 15;
  neighbour.missing = true;
}

DEVICE void describe(const Macroblock& mb, SliceType slice_type, Neighbour& neighbour) {
  constexpr int kLargeMvd = 33;  // Contexts tell no larger ones apart.
  neighbour = {};
  if (mb.type == MbType::Skip) return;
  const bool pcm = mb.type == MbType::Pcm;
  neighbour.not_skipped = 1;
  neighbour.mb_type = bit(slice_type == SliceType::I ? !is_intra_nxn(mb.type) : mb.type != MbType::Direct);
  neighbour.pattern = pcm ? kPcmPattern : mb.coded_block_pattern;
  UNROLL for (int plane = 0; plane < 3; ++plane) {
    const uint32_t slots = slots_of_plane(mb, plane);
    neighbour.coded_slots[plane] = pcm ? ~0U : mb.transform_8x8 ? whole_8x8_blocks(slots) : slots;
  }
  if (pcm) return;
  neighbour.transform_8x8 = bit(mb.transform_8x8);
  neighbour.chroma_mode = bit(is_intra(mb.type) && mb.intra_chroma_mode != 0);
  if (mb.type < MbType::Inter16x16) return;
  NO_UNROLL for (int list = 0; list < 2; ++list) {
    neighbour.later_refs[list] = quadrants_from_ref(mb, list, 1) & quadrants_using(mb, list);
    UNROLL for (int q = 0; q < 4; ++q) {
      const h264::QuarterPel mvd = mb.inter.mvd[list][q];
      neighbour.mvd[list][q][0] = lesser(magnitude(mvd.x), kLargeMvd);
      neighbour.mvd[list][q][1] = lesser(magnitude(mvd.y), kLargeMvd);
    }
  }
}

}  // namespace cudah264::binarisation
