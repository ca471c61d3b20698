// How the host reads the records and their levels, which it does for CAVLC.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>

#include "common/h264/entropy/slice_data.h"
#include "common/h264/entropy/syntax_values.h"

namespace cudah264::h264 {

// More than any macroblock takes, whatever its levels.
inline constexpr size_t kMaxMacroblockBytes = 8192;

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
