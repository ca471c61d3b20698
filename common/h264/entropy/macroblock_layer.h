// What CAVLC and CABAC share: the values of macroblock_layer()'s syntax elements (7.3.5), and how the
// records are read.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "common/h264/entropy/slice_data.h"

namespace cudah264::h264 {

// More than any macroblock takes in either coding, whatever its levels.
inline constexpr size_t kMaxMacroblockBytes = 8192;

// Bit q: a partition begins in quadrant q.
inline unsigned partition_origins(MbType type) {
  constexpr uint8_t kOrigins[] = {0b0001, 0b0101, 0b0011, 0b1111};
  return kOrigins[static_cast<int>(type) - static_cast<int>(MbType::Inter16x16)];
}

// Bit q: the quadrant's ref_idx in `list` is at least `least`, which is 0 or 1. The four are compared in one
// word.
inline unsigned quadrants_from_ref(const Macroblock& mb, int list, unsigned least) {
  static_assert(std::endian::native == std::endian::little);
  constexpr uint32_t kSigns = 0x80808080;
  const auto refs = std::bit_cast<uint32_t>(mb.inter.ref_idx[list]);
  const uint32_t reached = ((refs | kSigns) - least * 0x01010101) & ~refs & kSigns;
  return reached * 0x00204081 >> 28;
}

// Bit q: the record says that quadrant q is predicted from `list`, and not directly.
inline unsigned quadrants_using(const Macroblock& mb, int list) {
  const unsigned quadrants = quadrants_from_ref(mb, list, 0);
  return mb.type == MbType::Inter8x8 ? quadrants & ~mb.direct_quadrants : quadrants;
}

// 1 for list 0, 2 for list 1 and 3 for both, as Tables 7-14 and 7-18 count them.
inline int lists_of_quadrant(const Macroblock& mb, int q) {
  return static_cast<int>(mb.inter.ref_idx[0][q] >= 0) + 2 * static_cast<int>(mb.inter.ref_idx[1][q] >= 0);
}

inline int p_mb_type(const Macroblock& mb) {  // Table 7-13
  return static_cast<int>(mb.type) - static_cast<int>(MbType::Inter16x16);
}

inline constexpr int kB8x8MbType = 22;

inline int b_mb_type(const Macroblock& mb) {  // Table 7-14
  static constexpr uint8_t k16x8[4][4] = {{}, {0, 4, 8, 12}, {0, 10, 6, 14}, {0, 16, 18, 20}};
  if (mb.type == MbType::Direct) return 0;
  if (mb.type == MbType::Inter16x16) return lists_of_quadrant(mb, 0);
  if (mb.type == MbType::Inter8x8) return kB8x8MbType;
  return k16x8[lists_of_quadrant(mb, 0)][lists_of_quadrant(mb, 3)] + (mb.type == MbType::Inter8x16 ? 1 : 0);
}

inline int b_sub_mb_type(const Macroblock& mb, int q) {  // Table 7-18
  return (mb.direct_quadrants >> q & 1) != 0 ? 0 : lists_of_quadrant(mb, q);
}

inline bool is_intra_nxn(MbType type) { return type <= MbType::Intra8x8; }

// For the flag that follows coded_block_pattern.
inline bool sends_inter_transform_size(const Slice& slice, const Macroblock& mb) {
  return slice.transform_8x8_mode && !is_intra(mb.type) && (mb.coded_block_pattern & 15) != 0;
}

// 7.4.5: QP wraps around, so that any step fits in -26 to 25.
inline int mb_qp_delta(int qp, int previous_qp) {
  const int step = qp - previous_qp;
  return step + (step < -26 ? 52 : 0) - (step > 25 ? 52 : 0);
}

inline bool has_qp(const Macroblock& mb) { return sends_qp(mb.type, mb.coded_block_pattern); }

// QP_Y,PRED for one of the slice's macroblocks.
inline int qp_before(const Slice& slice, size_t index) {
  while (index > 0 && !has_qp(slice.records[index - 1])) --index;
  return index > 0 ? slice.records[index - 1].qp : slice.qp;
}

// The same for the first of these rows' macroblocks that needs one. Rows with none do not look back, so a
// still picture is not searched anew for each band.
inline int qp_before(const Slice& slice, Rows rows) {
  const bool needed = rows.first > 0 && std::ranges::any_of(slice.records_of(rows), has_qp);
  return needed ? qp_before(slice, slice.first_of(rows.first)) : slice.qp;
}

inline std::span<const uint8_t> pcm_samples(const Slice& slice, const Macroblock& mb) {
  return {reinterpret_cast<const uint8_t*>(&slice.payload[mb.payload_offset]),
          static_cast<size_t>(pcm_bytes(slice.full_chroma))};
}

// The slots that have levels: those of luma and of subsampled chroma, or those of a full chroma plane.
inline uint32_t slots_of_plane(const Macroblock& mb, int plane) {
  return plane == 0 ? mb.coded_slots : mb.chroma_slots[plane - 1];
}

// The offset of a macroblock that has none means nothing.
inline size_t offset_of_levels(const Macroblock& mb) {
  return (mb.coded_slots | mb.chroma_slots[0] | mb.chroma_slots[1]) != 0 ? mb.payload_offset : 0;
}

// A block's levels that are not zero, lowest position first.
struct Levels {
  uint64_t positions = 0;  // Bit i: zig-zag position i has one.
  const int16_t* values = nullptr;
  int count = 0;
};

// Hands out a macroblock's slots in their order.
class SlotReader {
 public:
  SlotReader(const Slice& slice, const Macroblock& mb)
      : next_(slice.payload.data() + offset_of_levels(mb)),
        end_(slice.payload.data() + slice.payload.size()) {}

  // This comes before each plane's slots, once all of the last plane's are taken.
  void begin_plane(const Macroblock& mb, int plane) { coded_ = slots_of_plane(mb, plane); }

  [[nodiscard]] bool has(int slot) const { return (coded_ >> slot & 1) != 0; }

  // The next slot that is coded.
  Levels take() {
    const unsigned positions = *next_;
    const Levels levels{positions, reinterpret_cast<const int16_t*>(next_ + 1), std::popcount(positions)};
    next_ += 1 + levels.count;
    return levels;
  }

  // The four slots of an 8x8 block, joined in `joined` where more than the first is coded.
  Levels take_8x8(int first_slot, int16_t (&joined)[64]) {
    const unsigned quarters = coded_ >> first_slot & 15;
    if (quarters == 1) return take();
    Levels block{0, joined, 0};
    for (unsigned rest = quarters; rest != 0; rest &= rest - 1) {
      const bool room = end_ - next_ > 16;
      const Levels quarter = take();
      if (room) [[likely]] {  // A fixed length is much quicker to copy.
        std::memcpy(joined + block.count, quarter.values, 16 * sizeof *joined);
      } else {
        std::copy_n(quarter.values, quarter.count, joined + block.count);
      }
      block.positions |= quarter.positions << (16 * std::countr_zero(rest));
      block.count += quarter.count;
    }
    return block;
  }

 private:
  const uint16_t* next_;
  const uint16_t* end_;
  uint32_t coded_ = 0;
};

// The GPU has just written the records and the payload, so neither is in any cache, and the payload is in no
// order. Each record is fetched early enough to say which payload to fetch.
inline void prefetch_ahead_of(const Slice& slice, const Macroblock* mb) {
  constexpr ptrdiff_t kRecordsAhead = 40;
  constexpr ptrdiff_t kPayloadsAhead = 8;
  constexpr size_t kWordsPerLine = 32;
  const ptrdiff_t following = &slice.records.back() - mb;
  __builtin_prefetch(mb + std::min(kRecordsAhead, following));
  const size_t offset = offset_of_levels(mb[std::min(kPayloadsAhead, following)]);
  __builtin_prefetch(slice.payload.data() + std::min(offset, slice.payload.size()));
  __builtin_prefetch(slice.payload.data() + std::min(offset + kWordsPerLine, slice.payload.size()));
}

}  // namespace cudah264::h264
