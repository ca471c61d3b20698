// What CAVLC and CABAC share: the values of macroblock_layer()'s syntax elements (7.3.5).
#pragma once

#include "common/h264/macroblock.h"

namespace cudah264::h264 {

// Bit q: a partition begins in quadrant q.
PORTABLE unsigned partition_origins(MbType type) {
  constexpr unsigned kOrigins = 0b1111'0011'0101'0001;  // By type, from the right.
  return kOrigins >> 4 * (static_cast<int>(type) - static_cast<int>(MbType::Inter16x16)) & 15;
}

// Bit q: the quadrant's ref_idx in `list` is at least `least`, which is 0 or 1. The four are compared in one
// word.
PORTABLE unsigned quadrants_from_ref(const Macroblock& mb, int list, unsigned least) {
  constexpr uint32_t kSigns = 0x80808080;
  uint32_t refs = 0;
  for (int q = 0; q < 4; ++q) refs |= uint32_t{static_cast<uint8_t>(mb.inter.ref_idx[list][q])} << 8 * q;
  const uint32_t reached = ((refs | kSigns) - least * 0x01010101) & ~refs & kSigns;
  return reached * 0x00204081 >> 28;
}

// Bit q: the record says that quadrant q is predicted from `list`, and not directly.
PORTABLE unsigned quadrants_using(const Macroblock& mb, int list) {
  const unsigned quadrants = quadrants_from_ref(mb, list, 0);
  return mb.type == MbType::Inter8x8 ? quadrants & ~mb.direct_quadrants : quadrants;
}

// 1 for list 0, 2 for list 1 and 3 for both, as Tables 7-14 and 7-18 count them.
PORTABLE int lists_of_quadrant(const Macroblock& mb, int q) {
  return static_cast<int>(mb.inter.ref_idx[0][q] >= 0) + 2 * static_cast<int>(mb.inter.ref_idx[1][q] >= 0);
}

PORTABLE int p_mb_type(const Macroblock& mb) {  // Table 7-13
  return static_cast<int>(mb.type) - static_cast<int>(MbType::Inter16x16);
}

inline constexpr int kB8x8MbType = 22;

PORTABLE int b_mb_type(const Macroblock& mb) {  // Table 7-14
  static constexpr uint8_t k16x8[4][4] = {{}, {0, 4, 8, 12}, {0, 10, 6, 14}, {0, 16, 18, 20}};
  if (mb.type == MbType::Direct) return 0;
  if (mb.type == MbType::Inter16x16) return lists_of_quadrant(mb, 0);
  if (mb.type == MbType::Inter8x8) return kB8x8MbType;
  return k16x8[lists_of_quadrant(mb, 0)][lists_of_quadrant(mb, 3)] + (mb.type == MbType::Inter8x16 ? 1 : 0);
}

PORTABLE int b_sub_mb_type(const Macroblock& mb, int q) {  // Table 7-18
  return (mb.direct_quadrants >> q & 1) != 0 ? 0 : lists_of_quadrant(mb, q);
}

PORTABLE bool is_intra_nxn(MbType type) { return type <= MbType::Intra8x8; }

// For the flag that follows coded_block_pattern.
PORTABLE bool sends_inter_transform_size(bool transform_8x8_mode, const Macroblock& mb) {
  return transform_8x8_mode && !is_intra(mb.type) && (mb.coded_block_pattern & 15) != 0;
}

PORTABLE int signed_code_number(int value) { return value > 0 ? 2 * value - 1 : -2 * value; }  // Table 9-3

// 7.4.5: QP wraps around, so that any step fits in -26 to 25.
PORTABLE int mb_qp_delta(int qp, int previous_qp) {
  const int step = qp - previous_qp;
  return step + (step < -26 ? 52 : 0) - (step > 25 ? 52 : 0);
}

PORTABLE bool has_qp(const Macroblock& mb) { return sends_qp(mb.type, mb.coded_block_pattern); }

// The slots that have levels: those of luma and of subsampled chroma, or those of a full chroma plane.
PORTABLE uint32_t slots_of_plane(const Macroblock& mb, int plane) {
  return plane == 0 ? mb.coded_slots : mb.chroma_slots[plane - 1];
}

}  // namespace cudah264::h264
