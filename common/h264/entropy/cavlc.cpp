// Writes macroblocks with Exp-Golomb codes (9.1) and CAVLC (9.2).
#include "common/h264/entropy/cavlc.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "common/h264/bit_instructions.h"
#include "common/h264/entropy/macroblock_layer.h"
#include "common/h264/headers/slice_header.h"
#include "common/h264/tables/cavlc_tables.h"

namespace cudah264::h264 {
namespace {

constexpr int kChromaDcTable = 4;

void put(Vlc code, BitWriter& out) { out.put(code.bits, code.length); }

// A level_prefix of 15 or more, for what levelCode exceeds the shorter codes by (9.2.2.1).
void write_level_escape(unsigned excess, BitWriter& out) {
  const unsigned shifted = excess + 4096;
  const int suffix_bits = 31 - std::countl_zero(shifted);
  out.put(shifted, 2 * suffix_bits + 4);
}

// The levels that follow the trailing ones, from the highest position down (9.2.2).
void write_levels(const Levels& levels, int trailing_ones, BitWriter& out) {
  int suffix_length = levels.count > 10 && trailing_ones < 3 ? 1 : 0;
  unsigned discount = trailing_ones < 3 ? 2 : 0;  // The first cannot be a one.
  for (int i = levels.count - 1 - trailing_ones; i >= 0; --i) {
    const int size = std::abs(levels.values[i]);
    const unsigned code = 2 * size - 2 + (levels.values[i] < 0 ? 1 : 0) - std::exchange(discount, 0);
    const unsigned prefix = code >> suffix_length;
    if (prefix < 14 || (prefix == 14 && suffix_length > 0)) [[likely]] {
      out.put((code & ((1U << suffix_length) - 1)) | 1U << suffix_length,
              static_cast<int>(prefix) + 1 + suffix_length);
    } else if (suffix_length == 0 && code < 30) {
      out.put(16 + code - 14, 19);
    } else {
      write_level_escape(code - (15U << std::max(suffix_length, 1)), out);
    }
    suffix_length = std::max(suffix_length, 1);
    suffix_length += static_cast<int>(size > 3 << (suffix_length - 1)) & static_cast<int>(suffix_length < 6);
  }
}

void write_runs(unsigned positions, int count, int coefficients, BitWriter& out) {  // 9.2.3
  int position = 31 - std::countl_zero(positions);
  int zeros_left = position + 1 - count;
  if (count == coefficients) return;
  put(coefficients == 4 ? kChromaDcTotalZeros[count - 1][zeros_left] : kTotalZeros[count - 1][zeros_left],
      out);
  for (positions ^= 1U << position; positions != 0 && zeros_left > 0; positions ^= 1U << position) {
    const int next = 31 - std::countl_zero(positions);
    const int run = position - next - 1;
    put(kRunBefore[std::min(zeros_left, 7) - 1][run], out);
    zeros_left -= run;
    position = next;
  }
}

// residual_block_cavlc() for a block with levels. `table` is a column of Table 9-5.
void write_block(const Levels& levels, int table, int coefficients, BitWriter& out) {
  // Bit i describes the i-th level from the end. Clamping repeats the first, which the count then cuts off.
  unsigned ones = 0;
  unsigned signs = 0;
  for (int i = 0; i < 3; ++i) {
    const int level = levels.values[std::max(levels.count - 1 - i, 0)];
    ones |= static_cast<unsigned>(std::abs(level) == 1) << i;
    signs = signs << 1 | static_cast<unsigned>(level < 0);
  }
  const int trailing_ones = std::min(std::countr_one(ones), levels.count);
  const Vlc token = kCoeffToken[table][levels.count][trailing_ones];
  out.put(token.bits << trailing_ones | signs >> (3 - trailing_ones), token.length + trailing_ones);
  write_levels(levels, trailing_ones, out);
  write_runs(levels.positions >> (coefficients == 15 ? 1 : 0), levels.count, coefficients, out);
}

constexpr uint8_t kMissingCount = 64;

// TotalCoeff of each block, by plane and slot. `kPlanes` are coded as luma is: three in 4:4:4, and otherwise
// one.
template <int kPlanes>
struct Counts {
  uint8_t of[kPlanes][32];

  void fill(uint8_t count) { std::memset(of, count, sizeof of); }
};

// Where a block's neighbour is: a slot of the same macroblock, or of the one beside it.
struct NeighbourSlot {
  uint8_t slot;
  bool outside;
};
struct NeighbourSlots {
  NeighbourSlot left;
  NeighbourSlot above;
};

constexpr auto kNeighbourSlots = [] {  // 6.4.11.4 and 6.4.11.5
  std::array<NeighbourSlots, kSlots> slots{};
  const auto fill = [&](int first_slot, int side) {
    const auto at = [&](int x, int y) {
      return static_cast<uint8_t>(first_slot + (x & 1) + 2 * (y & 1) + 2 * (x & 2) + 4 * (y & 2));
    };
    for (int y = 0; y < side; ++y) {
      for (int x = 0; x < side; ++x) {
        slots[at(x, y)] = {{at((x + side - 1) % side, y), x == 0}, {at(x, (y + side - 1) % side), y == 0}};
      }
    }
  };
  fill(kLumaSlot, 4);
  fill(kChromaAcSlot, 2);
  fill(kChromaAcSlot + 4, 2);
  slots[kLumaDcSlot] = slots[kLumaSlot];
  return slots;
}();

template <int kPlanes>
class MacroblockWriter {
 public:
  MacroblockWriter(const Slice& slice, const Macroblock& mb, const Counts<kPlanes>& left,
                   const Counts<kPlanes>& above, Counts<kPlanes>& own, BitWriter& out)
      : slice_(slice), mb_(mb), left_(left), above_(above), own_(own), out_(out) {}

  // macroblock_layer(). `qp` is the previous macroblock's, and becomes this one's.
  void write(int& qp) {
    if (is_intra(mb_.type)) {
      out_.ue(intra_mb_type());
      if (mb_.type == MbType::Pcm) {
        out_.align_with_zeros();
        out_.put_bytes(pcm_samples(slice_, mb_));
        own_.fill(16);
        return;
      }
      intra_prediction();
    } else {
      out_.ue(slice_.type == SliceType::P ? p_mb_type(mb_) : b_mb_type(mb_));
      if (mb_.type != MbType::Direct) inter_prediction();
    }
    if (mb_.type != MbType::Intra16x16) out_.ue(pattern_code());
    if (sends_inter_transform_size(slice_.transform_8x8_mode, mb_)) out_.flag(mb_.transform_8x8);
    if (!has_qp(mb_)) return;
    out_.se(mb_qp_delta(mb_.qp, std::exchange(qp, mb_.qp)));
    residual();
  }

 private:
  [[nodiscard]] int intra_mb_type() const {  // Table 7-11, behind the slice's inter types.
    constexpr int kInterTypes[] = {5, kB8x8MbType + 1, 0};
    const int first = kInterTypes[static_cast<int>(slice_.type)];
    if (is_intra_nxn(mb_.type)) return first;
    if (mb_.type == MbType::Pcm) return first + 25;
    const int pattern = mb_.coded_block_pattern;
    return first + 1 + mb_.intra_16x16_mode + 4 * (pattern >> 4) + ((pattern & 15) != 0 ? 12 : 0);
  }

  [[nodiscard]] unsigned pattern_code() const {
    const int column = is_intra(mb_.type) ? 0 : 1;
    return kPlanes > 1 ? kLumaPatternCodes[column][mb_.coded_block_pattern]
                       : kPatternCodes[column][mb_.coded_block_pattern];
  }

  void intra_prediction() {
    if (is_intra_nxn(mb_.type)) {
      if (slice_.transform_8x8_mode) out_.flag(mb_.transform_8x8);
      const int step = mb_.type == MbType::Intra8x8 ? 4 : 1;
      for (int block = 0; block < 16; block += step) {
        const unsigned rem = static_cast<uint8_t>(mb_.intra.rem_mode[block]);
        const int predicted = static_cast<int>(rem >> 7);
        out_.put(rem >> (7 * predicted), 4 - 3 * predicted);
      }
    }
    if constexpr (kPlanes == 1) out_.ue(mb_.intra_chroma_mode);
  }

  void inter_prediction() {
    const int lists = reference_lists(slice_.type);
    if (mb_.type == MbType::Inter8x8) {
      for (int q = 0; q < 4; ++q) out_.ue(lists == 1 ? 0 : b_sub_mb_type(mb_, q));
    }
    unsigned partitions[2] = {};
    for (int list = 0; list < lists; ++list) {
      partitions[list] = partition_origins(mb_.type) & (lists == 1 ? 15 : quadrants_using(mb_, list));
      if (slice_.active_refs[list] == 1) continue;
      for (unsigned rest = partitions[list]; rest != 0; rest &= rest - 1) {
        const unsigned ref_idx = static_cast<uint8_t>(mb_.inter.ref_idx[list][std::countr_zero(rest)]);
        if (slice_.active_refs[list] == 2) {
          out_.flag(ref_idx == 0);  // te(v)
        } else {
          out_.ue(ref_idx);
        }
      }
    }
    for (int list = 0; list < lists; ++list) {
      for (unsigned rest = partitions[list]; rest != 0; rest &= rest - 1) {
        const QuarterPel mvd = mb_.inter.mvd[list][std::countr_zero(rest)];
        out_.se(mvd.x);
        out_.se(mvd.y);
      }
    }
  }

  // The column of Table 9-5 that the neighbouring blocks select (9.2.1).
  [[nodiscard]] int token_table(int plane, int slot) const {
    static constexpr uint8_t kTableOfNc[] = {0, 0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3};
    const auto [left, above] = kNeighbourSlots[slot];
    const int sum = (left.outside ? left_ : own_).of[plane][left.slot] +
                    (above.outside ? above_ : own_).of[plane][above.slot];
    return kTableOfNc[sum < kMissingCount ? (sum + 1) / 2 : sum % kMissingCount];
  }

  void block(int plane, int slot, const Levels& levels, int coefficients) {
    const int table = coefficients == 4 ? kChromaDcTable : token_table(plane, slot);
    own_.of[plane][slot] = levels.count;
    if (levels.count == 0) return put(kCoeffToken[table][0][0], out_);
    write_block(levels, table, coefficients, out_);
  }

  void blocks(int plane, int first_slot, int count, int coefficients, SlotReader& reader) {
    for (int slot = first_slot; slot < first_slot + count; ++slot) {
      block(plane, slot, reader.has(slot) ? reader.take() : Levels{}, coefficients);
    }
  }

  // 7.3.5.3.2 deals an 8x8 block's levels out in turn to four blocks.
  void interleaved_blocks(int plane, int first_slot, SlotReader& reader) {
    int16_t joined[64];
    const Levels whole = reader.take_8x8(first_slot, joined);
    int16_t values[4][16];
    Levels parts[4] = {{0, values[0]}, {0, values[1]}, {0, values[2]}, {0, values[3]}};
    const int16_t* value = whole.values;
    for (uint64_t rest = whole.positions; rest != 0; rest &= rest - 1) {
      const int position = std::countr_zero(rest);
      Levels& part = parts[position & 3];
      part.positions |= 1U << (position >> 2);
      values[position & 3][part.count++] = *value++;
    }
    for (int i = 0; i < 4; ++i) block(plane, first_slot + i, parts[i], 16);
  }

  // residual_luma() of 7.3.5.3.1, which in 4:4:4 codes each of the three planes.
  void luma_like_blocks(int plane, SlotReader& reader) {
    reader.begin_plane(mb_, plane);
    const bool separate_dc = mb_.type == MbType::Intra16x16;
    if (separate_dc) blocks(plane, kLumaDcSlot, 1, 16, reader);
    for (unsigned quadrants = mb_.coded_block_pattern & 15; quadrants != 0; quadrants &= quadrants - 1) {
      const int first_slot = kLumaSlot + 4 * std::countr_zero(quadrants);
      if (mb_.transform_8x8) {
        interleaved_blocks(plane, first_slot, reader);
      } else {
        blocks(plane, first_slot, 4, separate_dc ? 15 : 16, reader);
      }
    }
  }

  void residual() {
    SlotReader reader(slice_, mb_);
    for (int plane = 0; plane < kPlanes; ++plane) luma_like_blocks(plane, reader);
    if constexpr (kPlanes > 1) return;
    const unsigned chroma = mb_.coded_block_pattern >> 4;
    if (chroma != 0) blocks(0, kChromaDcSlot, 2, 4, reader);
    if (chroma == 2) blocks(0, kChromaAcSlot, 8, 15, reader);
  }

  const Slice& slice_;
  const Macroblock& mb_;
  const Counts<kPlanes>& left_;
  const Counts<kPlanes>& above_;
  Counts<kPlanes>& own_;
  BitWriter& out_;
};

// What writing the macroblock would leave behind.
template <int kPlanes>
Counts<kPlanes> counts_of(const Slice& slice, const Macroblock& mb) {
  Counts<kPlanes> counts{};
  if (mb.type == MbType::Pcm) counts.fill(16);
  if (!has_qp(mb)) return counts;
  SlotReader reader(slice, mb);
  for (int plane = 0; plane < kPlanes; ++plane) {
    for (uint32_t rest = slots_of_plane(mb, plane); rest != 0; rest &= rest - 1) {
      const int slot = std::countr_zero(rest);
      const Levels levels = reader.take();
      if (!mb.transform_8x8 || slot >= kChromaDcSlot) {
        counts.of[plane][slot] = levels.count;
        continue;
      }
      uint8_t* parts = &counts.of[plane][slot - (slot - kLumaSlot) % 4];
      for (int part = 0; part < 4; ++part) parts[part] += std::popcount(levels.positions & 0x1111U << part);
    }
  }
  return counts;
}

// Takes copies, which its stores cannot alias, so that they stay in registers.
template <int kPlanes>
BitWriter write_macroblocks(const Slice slice, Rows rows, unsigned& skips, Counts<kPlanes>* own,
                            Counts<kPlanes>* above, BitWriter out) {
  int qp = qp_before(slice, rows);
  unsigned skip_run = skips;
  for (int row = rows.first; row < rows.end; ++row) {
    out.reserve(kMaxMacroblockBytes * slice.columns);
    const Macroblock* records = &slice.records[slice.first_of(row)];
    for (int x = 0; x < slice.columns; ++x) {
      const Macroblock& mb = records[x];
      prefetch_ahead_of(slice, &mb);
      own[x].fill(0);
      if (mb.type == MbType::Skip) {
        ++skip_run;
        continue;
      }
      if (slice.type != SliceType::I) out.ue(std::exchange(skip_run, 0));
      MacroblockWriter(slice, mb, own[x - 1], above[x], own[x], out).write(qp);
    }
    std::swap(own, above);
  }
  skips = skip_run;
  return out;
}

template <int kPlanes>
void write_rows_of(const Slice& slice, Rows rows, unsigned& skip_run, BitWriter& out) {
  Counts<kPlanes> missing{};
  missing.fill(kMissingCount);
  // This row and the last, each behind a missing macroblock.
  std::vector<Counts<kPlanes>> counts(2 * static_cast<size_t>(1 + slice.columns), missing);
  Counts<kPlanes>* above = &counts[2 + slice.columns];
  with_bit_instructions([&] {
    for (int x = 0; x < slice.columns && rows.first > 0; ++x) {
      above[x] = counts_of<kPlanes>(slice, slice.records[slice.first_of(rows.first - 1) + x]);
    }
    out = write_macroblocks(slice, rows, skip_run, &counts[1], above, out);
  });
}

void write_rows(const Slice& slice, Rows rows, unsigned& skip_run, BitWriter& out) {
  slice.full_chroma ? write_rows_of<3>(slice, rows, skip_run, out)
                    : write_rows_of<1>(slice, rows, skip_run, out);
}

}  // namespace

void CavlcBand::record(const Slice& slice, Rows rows) {
  slice_ = &slice;
  rows_ = rows;
  const auto records = slice.records_of(rows);
  has_pcm_ = std::ranges::find(records, MbType::Pcm, &Macroblock::type) != records.end();
  if (has_pcm_) return;
  const auto sent =
      std::ranges::find_if(records, [](const Macroblock& mb) { return mb.type != MbType::Skip; });
  first_skips_ = sent - records.begin();
  last_skips_ = 0;
  BitWriter out(storage_);
  write_rows(slice, rows, last_skips_, out);
  bits_ = out.bits();
  out.align_with_zeros();  // Only whole bytes are sure to be in the storage.
}

void CavlcBand::write(unsigned& skip_run, BitWriter& out) const {
  if (has_pcm_) return write_rows(*slice_, rows_, skip_run, out);
  if (bits_ > 0) {
    out.reserve(bits_ / 8 + kMaxMacroblockBytes);
    size_t first_bit = 0;
    if (slice_->type != SliceType::I) {  // The band's first mb_skip_run counted only its own.
      out.ue(std::exchange(skip_run, 0) + first_skips_);
      first_bit = BitWriter::ue_bits(first_skips_);
    }
    out.put_from(storage_, first_bit, bits_);
  }
  skip_run += last_skips_;
}

void end_cavlc_slice_data(unsigned skip_run, BitWriter& out) {
  if (skip_run > 0) out.ue(skip_run);
  out.trailing_bits();
}

void write_cavlc_slice_data(const Slice& slice, BitWriter& out) {
  unsigned skip_run = 0;
  write_rows(slice, {0, slice.rows()}, skip_run, out);
  end_cavlc_slice_data(skip_run, out);
}

}  // namespace cudah264::h264
