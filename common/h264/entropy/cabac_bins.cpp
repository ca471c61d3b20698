#include "common/h264/entropy/cabac_bins.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

#include "common/h264/bit_instructions.h"
#include "common/h264/entropy/cabac_residual.h"
#include "common/h264/entropy/macroblock_layer.h"
#include "common/h264/headers/slice_header.h"

namespace cudah264::h264 {
namespace {

// ctxIdxOffset, from Table 9-34.
constexpr int kMbTypeI = 3;
constexpr int kSkipP = 11;
constexpr int kMbTypeP = 14;
constexpr int kIntraTypeInP = 17;
constexpr int kSubMbTypeP = 21;
constexpr int kSkipB = 24;
constexpr int kMbTypeB = 27;
constexpr int kIntraTypeInB = 32;
constexpr int kSubMbTypeB = 36;
constexpr int kMvd[2] = {40, 47};
constexpr int kRefIdx = 54;
constexpr int kQpDelta = 60;
constexpr int kChromaMode = 64;
constexpr int kPrevIntraMode = 68;
constexpr int kRemIntraMode = 69;
constexpr int kLumaPattern = 73;
constexpr int kChromaPattern = 77;
constexpr int kTransformSize = 399;

constexpr int kPcmPattern = 0x2F;  // In 4:4:4, no other macroblock has it.
constexpr int kLargeMvd = 33;      // Contexts tell no larger ones apart.

constexpr unsigned bit(bool value) { return value ? 1 : 0; }

// What later macroblocks' contexts need to know of this one. All zeros describe a skipped macroblock.
template <int kPlanes>
struct NeighbourOf {
  uint8_t mvd[2][4][2];  // Magnitudes, by list, quadrant and component.
  uint32_t coded_slots[kPlanes];
  uint8_t later_refs[2];  // By list. Bit q: quadrant q sent a ref_idx above 0.
  uint8_t pattern;
  // Each is the condTermFlagN of one syntax element.
  uint8_t not_skipped;
  uint8_t mb_type;
  uint8_t transform_8x8;
  uint8_t chroma_mode;
  bool missing;
};

template <int kPlanes>
constexpr auto kMissing = [] {
  NeighbourOf<kPlanes> neighbour{};
  neighbour.pattern = 15;
  neighbour.missing = true;
  return neighbour;
}();

// Appends one macroblock's bins. `kPlanes` are coded as luma is: three in 4:4:4, and otherwise one.
template <int kPlanes>
class MacroblockBinariser {
  using Neighbour = NeighbourOf<kPlanes>;

 public:
  MacroblockBinariser(const Slice& slice, const Macroblock& mb, const Neighbour& left, const Neighbour& above,
                      Neighbour& own, Bin* out)
      : slice_(slice), mb_(mb), left_(left), above_(above), own_(own), out_(out) {}

  [[nodiscard]] Bin* end() const { return out_; }

  // From mb_type to the flag before mb_qp_delta. For I_PCM, up to the bin that terminates.
  void header() {
    own_ = {};
    own_.not_skipped = 1;
    own_.mb_type = bit(slice_.type == SliceType::I ? !is_intra_nxn(mb_.type) : mb_.type != MbType::Direct);
    if (is_intra(mb_.type)) {
      intra_type();
      if (mb_.type == MbType::Pcm) {
        own_.pattern = kPcmPattern;
        std::ranges::fill(own_.coded_slots, ~0U);
        return;
      }
      intra_prediction();
    } else {
      inter_type();
      if (mb_.type != MbType::Direct) inter_prediction();
    }
    own_.pattern = mb_.coded_block_pattern;
    own_.transform_8x8 = bit(mb_.transform_8x8);
    if (mb_.type != MbType::Intra16x16) coded_block_pattern();
    transform_size(sends_inter_transform_size(slice_, mb_));
  }

  void qp_delta(int delta, int previous_delta) {
    unary(BitWriter::signed_code_number(delta), kQpDelta + bit(previous_delta != 0), kQpDelta + 2);
  }

  void note_residual() {
    for (int plane = 0; plane < kPlanes; ++plane) {
      const uint32_t slots = slots_of_plane(mb_, plane);
      own_.coded_slots[plane] = mb_.transform_8x8 ? cabac::whole_8x8_blocks(slots) : slots;
    }
  }

  void residual() {
    note_residual();
    SlotReader reader(slice_, mb_);
    for (int plane = 0; plane < kPlanes; ++plane) {
      const cabac::CodedNeighbours neighbours(own_.coded_slots[plane], slots_of(left_, plane),
                                              slots_of(above_, plane));
      out_ = cabac::luma_like_blocks<kPlanes>(mb_, plane, neighbours, reader, out_);
      if constexpr (kPlanes == 1) out_ = cabac::subsampled_chroma_blocks(mb_, neighbours, reader, out_);
    }
  }

 private:
  // The neighbour's slots that count as coded for this macroblock's blocks (9.3.3.1.1.9).
  [[nodiscard]] uint32_t slots_of(const Neighbour& neighbour, int plane) const {
    // Where 8x8 blocks have flags, they take no notice of 4x4 blocks.
    const bool ignored =
        kPlanes > 1 && mb_.transform_8x8 && neighbour.transform_8x8 == 0 && neighbour.pattern != kPcmPattern;
    return (ignored ? 0 : neighbour.coded_slots[plane]) |
           (0U - (bit(neighbour.missing) & bit(is_intra(mb_.type))));
  }

  void put(unsigned ctx_idx, unsigned value) { *out_++ = decision(ctx_idx, value); }
  void put_if(bool present, unsigned ctx_idx, unsigned value) {
    *out_ = decision(ctx_idx, value);
    out_ += bit(present);
  }

  // The third bin and all after it use the context after `second`.
  void unary(unsigned value, unsigned first, unsigned second) {
    constexpr unsigned kUsualBins = 8;
    std::fill_n(out_ + 2, kUsualBins, decision(second + 1, 1));
    if (value > kUsualBins) [[unlikely]] {
      std::fill_n(out_ + 2, value, decision(second + 1, 1));
    }
    out_[0] = decision(first, 1);
    out_[1] = decision(second, 1);
    out_[value] -= 1;
    out_ += value + 1;
  }

  void b_type(int mb_type) {  // Table 9-37. The prefix of intra types follows B_8x8.
    struct BinString {
      uint8_t bins;
      uint8_t count;
    };
    static constexpr BinString kStrings[] = {
        {0b0, 1},       {0b100, 3},     {0b101, 3},     {0b110000, 6},  {0b110001, 6},  {0b110010, 6},
        {0b110011, 6},  {0b110100, 6},  {0b110101, 6},  {0b110110, 6},  {0b110111, 6},  {0b111110, 6},
        {0b1110000, 7}, {0b1110001, 7}, {0b1110010, 7}, {0b1110011, 7}, {0b1110100, 7}, {0b1110101, 7},
        {0b1110110, 7}, {0b1110111, 7}, {0b1111000, 7}, {0b1111001, 7}, {0b111111, 6},  {0b111101, 6}};
    const auto [bins, count] = kStrings[mb_type];
    const unsigned aligned = bins << (7 - count);
    out_[0] = decision(kMbTypeB + left_.mb_type + above_.mb_type, aligned >> 6);
    out_[1] = decision(kMbTypeB + 3, aligned >> 5 & 1);
    out_[2] = decision(kMbTypeB + 5 - (aligned >> 5 & 1), aligned >> 4 & 1);
    for (int i = 3; i < 7; ++i) out_[i] = decision(kMbTypeB + 5, aligned >> (6 - i) & 1);
    out_ += count;
  }

  void intra_type() {  // Table 9-36
    struct Contexts {
      int first;
      int luma;
      int chroma[2];
      int mode[2];
    };
    const auto suffix = [](int at) { return Contexts{at, at + 1, {at + 2, at + 2}, {at + 3, at + 3}}; };
    Contexts contexts{kMbTypeI + left_.mb_type + above_.mb_type,
                      kMbTypeI + 3,
                      {kMbTypeI + 4, kMbTypeI + 5},
                      {kMbTypeI + 6, kMbTypeI + 7}};
    if (slice_.type == SliceType::P) {
      put(kMbTypeP, 1);
      contexts = suffix(kIntraTypeInP);
    } else if (slice_.type == SliceType::B) {
      b_type(kB8x8MbType + 1);
      contexts = suffix(kIntraTypeInB);
    }
    put(contexts.first, bit(!is_intra_nxn(mb_.type)));
    if (mb_.type != MbType::Intra16x16) return;
    const unsigned chroma = mb_.coded_block_pattern >> 4;
    put(kTerminateContext, 0);
    put(contexts.luma, bit((mb_.coded_block_pattern & 15) != 0));
    put(contexts.chroma[0], bit(chroma != 0));
    put_if(chroma != 0, contexts.chroma[1], chroma >> 1);
    put(contexts.mode[0], mb_.intra_16x16_mode >> 1);
    put(contexts.mode[1], mb_.intra_16x16_mode & 1);
  }

  void inter_type() {  // Tables 9-37 and 9-38
    if (slice_.type == SliceType::P) {
      const unsigned halves = bit(mb_.type == MbType::Inter16x8 || mb_.type == MbType::Inter8x16);
      put(kMbTypeP, 0);
      put(kMbTypeP + 1, halves);
      put(kMbTypeP + 2 + halves, p_mb_type(mb_) & 1);
      for (int q = 0; q < 4; ++q) put_if(mb_.type == MbType::Inter8x8, kSubMbTypeP, 1);
      return;
    }
    b_type(b_mb_type(mb_));
    if (mb_.type != MbType::Inter8x8) return;
    for (int q = 0; q < 4; ++q) {
      const int type = b_sub_mb_type(mb_, q);
      put(kSubMbTypeB, bit(type != 0));
      put_if(type != 0, kSubMbTypeB + 1, bit(type == 3));
      put_if(type != 0, kSubMbTypeB + 3 - bit(type == 3), bit(type == 2));
      put_if(type == 3, kSubMbTypeB + 3, 0);
      put_if(type == 3, kSubMbTypeB + 3, 0);
    }
  }

  void transform_size(bool present) {
    put_if(present, kTransformSize + left_.transform_8x8 + above_.transform_8x8, bit(mb_.transform_8x8));
  }

  void intra_prediction() {
    if (is_intra_nxn(mb_.type)) {
      transform_size(slice_.transform_8x8_mode);
      const int step = mb_.type == MbType::Intra8x8 ? 4 : 1;
      for (int block = 0; block < 16; block += step) {
        const unsigned rem = static_cast<uint8_t>(mb_.intra.rem_mode[block]);
        const unsigned predicted = rem >> 7;
        out_[0] = decision(kPrevIntraMode, predicted);
        for (int i = 0; i < 3; ++i) out_[1 + i] = decision(kRemIntraMode, rem >> i & 1);
        out_ += 4 - 3 * predicted;
      }
    }
    if constexpr (kPlanes > 1) return;
    const unsigned mode = mb_.intra_chroma_mode;
    own_.chroma_mode = bit(mode != 0);
    put(kChromaMode + left_.chroma_mode + above_.chroma_mode, bit(mode > 0));
    put_if(mode > 0, kChromaMode + 3, bit(mode > 1));
    put_if(mode > 1, kChromaMode + 3, bit(mode > 2));
  }

  // Bit q: the flag of the quadrant to the left of quadrant q, or above it.
  static unsigned to_the_left(unsigned own, unsigned left) { return (own & 5) << 1 | (left & 10) >> 1; }
  static unsigned from_above(unsigned own, unsigned above) { return (own & 3) << 2 | (above & 12) >> 2; }

  void ref_indices(int list, unsigned used, unsigned origins) {
    const unsigned later = quadrants_from_ref(mb_, list, 1) & used;
    own_.later_refs[list] = later;
    const unsigned left = to_the_left(later, left_.later_refs[list]);
    const unsigned above = from_above(later, above_.later_refs[list]);
    for (unsigned rest = used & origins; rest != 0; rest &= rest - 1) {
      const int q = std::countr_zero(rest);
      unary(mb_.inter.ref_idx[list][q], kRefIdx + (left >> q & 1) + 2 * (above >> q & 1), kRefIdx + 4);
    }
  }

  void mvd_component(int value, int offset, int neighbours_sum) {  // UEG3, with a prefix of up to 9 bins.
    constexpr unsigned kPrefixBins = 9;
    const unsigned ones = std::abs(value);
    for (unsigned i = 1; i < kPrefixBins; ++i) out_[i] = decision(offset + std::min(i + 2, 6U), 1);
    out_[0] = decision(offset + bit(neighbours_sum > 2) + bit(neighbours_sum > 32), 1);
    if (ones >= kPrefixBins) {
      out_ = cabac::escape_and_sign(ones - kPrefixBins, 3, value < 0, out_ + kPrefixBins);
      return;
    }
    out_[ones] += then_bypass(bit(value < 0), 1) * bit(ones != 0) - 1;
    out_ += ones + 1;
  }

  // By way of copies, which lets the compiler do all at once.
  void note_vector_differences() {
    const auto values = std::bit_cast<std::array<int16_t, 16>>(mb_.inter.mvd);
    uint8_t sizes[16];
    for (int i = 0; i < 16; ++i)
      sizes[i] = std::min<int16_t>(std::max<int16_t>(values[i], -values[i]), kLargeMvd);
    std::memcpy(own_.mvd, sizes, sizeof sizes);
  }

  void vector_differences(int list, unsigned partitions) {
    for (; partitions != 0; partitions &= partitions - 1) {
      const int q = std::countr_zero(partitions);
      const uint8_t* left = ((q & 1) != 0 ? own_ : left_).mvd[list][q ^ 1];
      const uint8_t* above = ((q & 2) != 0 ? own_ : above_).mvd[list][q ^ 2];
      mvd_component(mb_.inter.mvd[list][q].x, kMvd[0], left[0] + above[0]);
      mvd_component(mb_.inter.mvd[list][q].y, kMvd[1], left[1] + above[1]);
    }
  }

  void inter_prediction() {
    const int lists = reference_lists(slice_.type);
    const unsigned origins = partition_origins(mb_.type);
    unsigned used[2] = {};
    for (int list = 0; list < lists; ++list) {
      used[list] = lists == 1 ? 15 : quadrants_using(mb_, list);
      if (slice_.active_refs[list] > 1) ref_indices(list, used[list], origins);
    }
    note_vector_differences();
    for (int list = 0; list < lists; ++list) vector_differences(list, used[list] & origins);
  }

  void coded_block_pattern() {  // 9.3.3.1.1.4
    const unsigned pattern = mb_.coded_block_pattern;
    const unsigned left = ~to_the_left(pattern, left_.pattern);
    const unsigned above = ~from_above(pattern, above_.pattern);
    for (int q = 0; q < 4; ++q) put(kLumaPattern + (left >> q & 1) + 2 * (above >> q & 1), pattern >> q & 1);
    if constexpr (kPlanes > 1) return;
    put(kChromaPattern + bit(left_.pattern > 15) + 2 * bit(above_.pattern > 15), bit(pattern > 15));
    put_if(pattern > 15, kChromaPattern + 4 + (left_.pattern >> 5) + 2 * (above_.pattern >> 5), pattern >> 5);
  }

  const Slice& slice_;
  const Macroblock& mb_;
  const Neighbour& left_;
  const Neighbour& above_;
  Neighbour& own_;
  Bin* out_;
};

template <int kPlanes>
class RowBinariser {
  using Neighbour = NeighbourOf<kPlanes>;

 public:
  RowBinariser(const Slice& slice, BinSink& sink)
      : slice_(slice),
        sink_(sink),
        neighbours_(2 * static_cast<size_t>(1 + slice.columns), kMissing<kPlanes>) {}

  void write(Rows rows) {
    Neighbour* own = &neighbours_[1];
    Neighbour* above = own + 1 + slice_.columns;
    const size_t first = slice_.first_of(rows.first);
    const size_t last = slice_.first_of(rows.end);
    qp_ = qp_before(slice_, rows);
    resume_at(first, above);
    Bin* end = bins_;
    for (size_t row = first; row < last; row += slice_.columns) {
      with_bit_instructions([&] { end = write_row(&slice_.records[row], own, above, end); });
      std::swap(own, above);
    }
    flush(last == slice_.records.size() ? end - 1 : end);  // The last end_of_slice_flag is a 1.
  }

 private:
  // The arithmetic coder is slower at a batch's two ends, so a batch is several of its blocks.
  static constexpr int kBatchBins = 16000;
  // A level has at most two flags in the map, 14 bins of prefix, and 32 bypass bins.
  static constexpr int kMaxMacroblockBins = pcm_bytes(kPlanes > 1) * 25 + 1024;

  // Sets up what the macroblocks before `first` would have left behind.
  void resume_at(size_t first, Neighbour* above) {
    if (first == 0) return;
    const Macroblock& last = slice_.records[first - 1];
    if (has_qp(last)) qp_delta_ = mb_qp_delta(last.qp, qp_before(slice_, first - 1));
    for (int x = 0; x < slice_.columns; ++x) {
      const Macroblock& mb = slice_.records[first - slice_.columns + x];
      above[x] = {};
      if (mb.type == MbType::Skip) continue;
      MacroblockBinariser<kPlanes> binariser(slice_, mb, kMissing<kPlanes>, kMissing<kPlanes>, above[x],
                                             bins_);
      binariser.header();
      if (has_qp(mb)) binariser.note_residual();
    }
  }

  Bin* write_row(const Macroblock* row, Neighbour* own, const Neighbour* above, Bin* end) {
    const Slice slice = slice_;  // A copy that the stores below cannot alias.
    const unsigned skip_context = slice.type == SliceType::P ? kSkipP : kSkipB;
    for (int x = 0; x < slice.columns; ++x) {
      if (end - bins_ > kBatchBins) end = flush(end);
      const Macroblock& mb = row[x];
      prefetch_ahead_of(slice, &mb);
      *end = decision(skip_context + own[x - 1].not_skipped + above[x].not_skipped,
                      bit(mb.type == MbType::Skip));
      end += bit(slice.type != SliceType::I);
      if (mb.type == MbType::Skip) {
        own[x] = {};
        qp_delta_ = 0;
      } else {
        end = write_macroblock(mb, {slice, mb, own[x - 1], above[x], own[x], end});
      }
      *end++ = decision(kTerminateContext, 0);  // end_of_slice_flag
    }
    return end;
  }

  Bin* write_macroblock(const Macroblock& mb, MacroblockBinariser<kPlanes> binariser) {
    binariser.header();
    const int previous_delta = std::exchange(qp_delta_, 0);
    if (mb.type == MbType::Pcm) [[unlikely]] {
      flush(binariser.end());
      sink_.pcm(pcm_samples(slice_, mb));
      return bins_;
    }
    if (has_qp(mb)) {
      qp_delta_ = mb_qp_delta(mb.qp, std::exchange(qp_, mb.qp));
      binariser.qp_delta(qp_delta_, previous_delta);
      binariser.residual();
    }
    return binariser.end();
  }

  Bin* flush(const Bin* end) {
    sink_.bins({bins_, end});
    return bins_;
  }

  const Slice& slice_;
  BinSink& sink_;
  std::vector<Neighbour> neighbours_;  // This row and the last, each behind a missing macroblock.
  int qp_ = 0;
  int qp_delta_ = 0;  // The previous macroblock's.
  Bin bins_[kBatchBins + kMaxMacroblockBins];
};

}  // namespace

void binarise(const Slice& slice, Rows rows, BinSink& sink) {
  slice.full_chroma ? RowBinariser<3>(slice, sink).write(rows) : RowBinariser<1>(slice, sink).write(rows);
}

}  // namespace cudah264::h264
