// Hands a coded macroblock over: its record, its packed levels and its reconstruction.
#pragma once

#include "cuda/kernels/code/code.h"
#include "cuda/kernels/code/residual.h"
#include "cuda/warp/atomics.h"

namespace cudah264 {

inline constexpr int kLargestLevel = 2063;  // What CAVLC can always write with a level_prefix of 15.
// Annex A allows a macroblock 128 bits more than its samples take. This leaves room for the header and for
// the estimate's error.
template <class Mode>
inline constexpr int kMostLevelBits = Mode::kSmallChroma ? 2800 : 5600;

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

// Which slots of each full plane have levels.
struct CodedSlots {
  uint32_t planes[3];
};

// Writes the macroblock's record, but for its intra modes and motion, which the callers and LabelMotion add.
DEVICE void emit_record(const CodedOutput& output, const Place& place, const Header& header, CodedSlots slots,
                        int offset) {
  const int pattern = pattern_of(header.type, slots.planes[0] | slots.planes[1] | slots.planes[2]);
  once([&] {
    h264::Macroblock record{};
    record.type = header.type;
    record.qp = place.qp.qp;
    record.coded_block_pattern = static_cast<uint8_t>(pattern);
    record.transform_8x8 =
        header.type == h264::MbType::Intra8x8 || (header.transform_8x8 && (pattern & 15) != 0);
    record.intra_16x16_mode = static_cast<uint8_t>(header.intra_16x16_mode);
    record.intra_chroma_mode = static_cast<uint8_t>(header.intra_chroma_mode);
    record.coded_slots = slots.planes[0];
    record.chroma_slots[0] = slots.planes[1];
    record.chroma_slots[1] = slots.planes[2];
    record.payload_offset = offset;
    output.records[place.index] = record;
    if (h264::sends_qp(header.type, pattern))
      atomic_max(&output.last_qps[place.row], (place.column + 1) << 8 | place.qp.qp);
  });
}

// In lane s, which levels of slot s are not zero.
template <class Mode>
using LevelMasks = ByPlane<Lanes<uint32_t>, Mode>;

// A slot's levels, two to a word.
struct alignas(16) SlotPairs {
  uint32_t words[8];
};

// Finds the levels of one slot that are not zero, and returns about how many bits they take.
template <class Mode>
DEVICE int survey_slot(const ExactPrices& prices, h264::MbType type, const Levels& levels, int slot,
                       uint32_t& found) {
  const bool absent = slot >= (Mode::kSmallChroma ? h264::kSlots : h264::kPlaneSlots) ||
                      (slot == h264::kLumaDcSlot && type != h264::MbType::Intra16x16);
  const int length = absent ? 0 : (kChromaDcSlots >> slot & 1) != 0 ? 4 : 16;
  const auto pairs = load<SlotPairs>(levels.slots[lesser(slot, h264::kSlots - 1)]);
  uint32_t mask = 0;
  int total = 0;
  int largest = 0;
  ExactLevels exact;
  UNROLL for (int first = 0; first < 16; first += 4) {
    if (first >= length || (pairs.words[first / 2] | pairs.words[first / 2 + 1]) == 0) continue;
    UNROLL for (int i = first; i < first + 4; ++i) {
      const int size = magnitude(static_cast<int16_t>(pairs.words[i / 2] >> (16 * (i % 2))));
      mask += static_cast<uint32_t>(lesser(size, 1)) << i;
      total += highest_bit(size | 1);
      largest = greater(largest, size);
      if constexpr (Mode::kLossless) exact.add(size);
    }
  }
  found = mask;
  if constexpr (Mode::kLossless) return exact.length(prices);
  return largest > kLargestLevel ? kMostLevelBits<Mode> : 2 * total + 3 * count_bits(mask);
}

// Fills in the masks. Returns false where the levels may break a limit of the standard.
template <class Mode>
DEVICE bool survey_levels(const ResidualCoding& coding, h264::MbType type,
                          const ByPlane<Levels, Mode>& levels, LevelMasks<Mode>& masks) {
  const int bits = sum(per_lane([&](int slot) {
    int total = 0;
    UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) total +=
        survey_slot<Mode>(coding.prices.exact, type, levels[plane], slot, masks[plane][slot]);
    return total;
  }));
  return bits < kMostLevelBits<Mode>;
}

// Reserves room in the payload, packs into it the levels that survey_levels() found, and writes the record.
template <class Mode>
DEVICE void emit_levels(const CodedOutput& output, const Place& place, const Header& header,
                        const ByPlane<Levels, Mode>& levels, const LevelMasks<Mode>& masks) {
  ByPlane<Lanes<int>, Mode> starts;
  CodedSlots slots{};
  int total = 0;
  UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) {
    const Lanes<uint32_t>& own = masks[plane];
    const auto words = per_lane([&](int slot) { return own[slot] == 0 ? 0 : 1 + count_bits(own[slot]); });
    const auto ends = running_sum<kLanes>(words);
    starts[plane] = per_lane([&](int slot) { return total + ends[slot] - words[slot]; });
    total += from_lane(ends, kLanes - 1);
    slots.planes[plane] = ballot([&](int slot) { return own[slot] != 0; });
  }
  const int offset = total == 0 ? 0 : take_ticket(&output.totals->payload_words, total);
  each_lane([&](int slot) {
    UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) {
      if (masks[plane][slot] == 0) continue;
      uint16_t* at = output.payload + offset + starts[plane][slot];
      *at++ = static_cast<uint16_t>(masks[plane][slot]);
      for (uint32_t rest = masks[plane][slot]; rest != 0; rest &= rest - 1) {
        *at++ = static_cast<uint16_t>(levels[plane].slots[slot][lowest_bit(rest)]);
      }
    }
  });
  emit_record(output, place, header, slots, offset);
}

// Sends the source as it is, which `samples` then holds. Baseline and Main forbid a sample of zero, and have
// no lossless coding.
template <class Mode>
DEVICE void emit_pcm(const CodedOutput& output, const Place& place, const Planes<Mode>& source,
                     Planes<Mode>& samples) {
  constexpr int kWords = h264::pcm_bytes(!Mode::kSmallChroma) / 2;
  constexpr int kPlaneWords = kWords / Mode::kPlanes;
  constexpr int kLeast = Mode::kLossless ? 0 : 1;
  const int offset = take_ticket(&output.totals->payload_words, kWords);
  each_index(kWords, [&](int i) {
    const int plane = Mode::kPlanes == 1 ? 0 : i / kPlaneWords;
    const int at = 2 * (i - plane * kPlaneWords);
    const int pair = load<uint16_t>(reinterpret_cast<const uint8_t*>(&source[plane]) + at);
    const auto raised = static_cast<uint16_t>(greater(pair & 255, kLeast) | greater(pair >> 8, kLeast) << 8);
    output.payload[offset + i] = raised;
    store(bytes_of(samples[plane]) + at, raised);
  });
  emit_record(output, place, {h264::MbType::Pcm, false, 0, 0}, {}, offset);
}

DEVICE void emit_intra_motion(const CodedOutput& output, const Place& place) {
  each_index(8, [&](int i) { output.motion[place.index].lists[i / 4][i % 4] = Motion::unused(); });
}

}  // namespace cudah264
