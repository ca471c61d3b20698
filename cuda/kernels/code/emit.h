// Hands a coded macroblock over: its record, its packed levels and its reconstruction.
#pragma once

#include "cuda/kernels/code/code.h"
#include "cuda/kernels/code/quantiser.h"
#include "cuda/kernels/primitives/samples.h"
#include "cuda/warp/atomics.h"

namespace cudah264 {

inline constexpr int kLargestLevel = 2063;  // What CAVLC can always write with a level_prefix of 15.
// A.3.1 allows 3200 bits a macroblock. This leaves room for the header and for the estimate's error.
inline constexpr int kMostLevelBits = 2800;

inline constexpr uint32_t kChromaDcSlots = 3U << h264::kChromaDcSlot;
inline constexpr uint32_t kChromaAcSlots = 255U << h264::kChromaAcSlot;

// The intra modes that later macroblocks predict theirs from, a digit each: the right column from the top,
// then the bottom row from the left. Each is stored plus one, so that the word is never zero.
inline constexpr uint32_t kAllDcEdges = 0x33333333;

struct Header {
  h264::MbType type;
  bool transform_8x8;
  int intra_16x16_mode;
  int intra_chroma_mode;
};

// The coded_block_pattern of a macroblock that has levels in these slots.
DEVICE int pattern_of(h264::MbType type, uint32_t slots) {
  int luma = 0;
  UNROLL for (int quadrant = 0; quadrant < 4; ++quadrant) {
    if ((slots >> (h264::kLumaSlot + 4 * quadrant) & 15) != 0) luma |= 1 << quadrant;
  }
  if (type == h264::MbType::Intra16x16 && luma != 0) luma = 15;
  return luma | ((slots & kChromaAcSlots) != 0 ? 32 : (slots & kChromaDcSlots) != 0 ? 16 : 0);
}

// Writes the macroblock's record, but for its intra modes and motion, which the callers and LabelMotion add.
DEVICE void emit_record(const CodedOutput& output, const Place& place, const Header& header, uint32_t slots,
                        int offset) {
  const int pattern = pattern_of(header.type, slots);
  once([&] {
    h264::Macroblock record{};
    record.type = header.type;
    record.qp = place.qp.qp;
    record.coded_block_pattern = static_cast<uint8_t>(pattern);
    record.transform_8x8 =
        header.type == h264::MbType::Intra8x8 || (header.transform_8x8 && (pattern & 15) != 0);
    record.intra_16x16_mode = static_cast<uint8_t>(header.intra_16x16_mode);
    record.intra_chroma_mode = static_cast<uint8_t>(header.intra_chroma_mode);
    record.coded_slots = slots;
    record.payload_offset = offset;
    output.records[place.index] = record;
    if (h264::sends_qp(header.type, pattern))
      atomic_max(&output.last_qps[place.row], (place.column + 1) << 8 | place.qp.qp);
  });
}

// Lane s finds the levels of slot s that are not zero. Returns false where they break a limit of the
// standard.
DEVICE bool survey_levels(h264::MbType type, const Levels& levels, Lanes<uint32_t>& masks) {
  const int bits = sum(per_lane([&](int slot) {
    const bool absent =
        slot >= h264::kSlots || (slot == h264::kLumaDcSlot && type != h264::MbType::Intra16x16);
    const int length = absent ? 0 : (kChromaDcSlots >> slot & 1) != 0 ? 4 : 16;
    uint32_t mask = 0;
    int total = 0;
    int largest = 0;
    UNROLL for (int i = 0; i < 16; ++i) {
      const int size = i < length ? magnitude(levels.slots[lesser(slot, h264::kSlots - 1)][i]) : 0;
      mask |= size != 0 ? 1U << i : 0;
      total += highest_bit(size | 1);
      largest = greater(largest, size);
    }
    masks[slot] = mask;
    return largest > kLargestLevel ? kMostLevelBits : 2 * total + 3 * count_bits(mask);
  }));
  return bits < kMostLevelBits;
}

// Reserves room in the payload, packs into it the levels that survey_levels() found, and writes the record.
DEVICE void emit_levels(const CodedOutput& output, const Place& place, const Header& header,
                        const Levels& levels, const Lanes<uint32_t>& masks) {
  const auto words = per_lane([&](int slot) { return masks[slot] == 0 ? 0 : 1 + count_bits(masks[slot]); });
  const auto ends = running_sum<kLanes>(words);
  const int total = from_lane(ends, kLanes - 1);
  const int offset = total == 0 ? 0 : take_ticket(&output.totals->payload_words, total);
  each_lane([&](int slot) {
    if (masks[slot] == 0) return;
    uint16_t* at = output.payload + offset + ends[slot] - words[slot];
    *at++ = static_cast<uint16_t>(masks[slot]);
    for (uint32_t rest = masks[slot]; rest != 0; rest &= rest - 1) {
      *at++ = static_cast<uint16_t>(levels.slots[slot][lowest_bit(rest)]);
    }
  });
  emit_record(output, place, header, ballot([&](int slot) { return masks[slot] != 0; }), offset);
}

// Sends the source as it is, which `samples` then holds. Older editions of Annex A forbid a sample of zero.
DEVICE void emit_pcm(const CodedOutput& output, const Place& place, const Samples& source, Samples& samples) {
  const int offset = take_ticket(&output.totals->payload_words, h264::pcm_bytes(false) / 2);
  each_index(h264::pcm_bytes(false) / 2, [&](int i) {
    const int pair = load<uint16_t>(reinterpret_cast<const uint8_t*>(&source) + 2 * i);
    const auto raised = static_cast<uint16_t>(greater(pair & 255, 1) | greater(pair >> 8, 1) << 8);
    output.payload[offset + i] = raised;
    store(bytes_of(samples) + 2 * i, raised);
  });
  emit_record(output, place, {h264::MbType::Pcm, false, 0, 0}, 0, offset);
}

DEVICE void emit_intra_motion(const CodedOutput& output, const Place& place) {
  each_index(8, [&](int i) { output.motion[place.index].lists[i / 4][i % 4] = Motion::unused(); });
}

}  // namespace cudah264
