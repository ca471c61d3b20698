// The bins of a macroblock that come before its residual, listed by one lane.
#pragma once

#include "cuda/kernels/entropy/entropy.h"
#include "cuda/kernels/entropy/neighbour.h"

namespace cudah264::binarisation {

// ctxIdxOffset, from Table 9-34.
inline constexpr int kMbTypeI = 3;
inline constexpr int kSkipP = 11;
inline constexpr int kMbTypeP = 14;
inline constexpr int kIntraTypeInP = 17;
inline constexpr int kSubMbTypeP = 21;
inline constexpr int kSkipB = 24;
inline constexpr int kMbTypeB = 27;
inline constexpr int kIntraTypeInB = 32;
inline constexpr int kSubMbTypeB = 36;
inline constexpr int kMvdX = 40;
inline constexpr int kMvdY = 47;
inline constexpr int kRefIdx = 54;
inline constexpr int kQpDelta = 60;
inline constexpr int kChromaMode = 64;
inline constexpr int kPrevIntraMode = 68;
inline constexpr int kRemIntraMode = 69;
inline constexpr int kLumaPattern = 73;
inline constexpr int kChromaPattern = 77;
inline constexpr int kTransformSize = 399;

class HeaderBins {
 public:
  DEVICE HeaderBins(const SliceSyntax& syntax, bool full_chroma, const Macroblock& mb,
                    const Neighbourhood& near, Writer& out)
      : syntax_(syntax), full_chroma_(full_chroma), mb_(mb), type_(mb.type), near_(near), out_(out) {}

  // From the last macroblock's end_of_slice_flag to the intra modes or reference indices.
  DEVICE void first_half(bool opens_slice) {
    if (!opens_slice) put(h264::kTerminateContext, 0);
    if (syntax_.type != SliceType::I) {
      put((b_slice() ? kSkipB : kSkipP) + near_.left.not_skipped + near_.above.not_skipped,
          bit(type_ == MbType::Skip));
      if (type_ == MbType::Skip) return;
      b_slice() ? b_type() : p_type();
    }
    if (is_intra(type_)) {
      intra_type();
      type_ == MbType::Pcm ? out_.add(h264::kPcmBin) : intra_prediction();
    }
    if (type_ >= MbType::Inter16x16) ref_indices();
  }

  // From the vector differences to mb_qp_delta.
  DEVICE void second_half(int qp_delta, bool last_had_qp_delta) {
    if (type_ == MbType::Skip || type_ == MbType::Pcm) return;
    if (type_ >= MbType::Inter16x16) vector_differences();
    if (type_ != MbType::Intra16x16) coded_block_pattern();
    if (sends_inter_transform_size(syntax_.transform_8x8_mode, mb_)) transform_size();
    if (has_qp(mb_))
      unary(h264::signed_code_number(qp_delta), kQpDelta + bit(last_had_qp_delta), kQpDelta + 2);
  }

 private:
  [[nodiscard]] DEVICE bool b_slice() const { return syntax_.type == SliceType::B; }
  [[nodiscard]] DEVICE int lists() const { return b_slice() ? 2 : 1; }

  DEVICE void put(unsigned ctx_idx, unsigned value) { out_.add(decision(ctx_idx, value)); }

  // The third bin and all after it use the context after `second`.
  DEVICE void unary(int value, unsigned first, unsigned second) {
    put(first, bit(value > 0));
    if (value > 0) put(second, bit(value > 1));
    if (value <= 1) return;
    out_.repeat(decision(second + 1, 1), value - 2);
    put(second + 1, 0);
  }

  DEVICE void p_type() {  // Tables 9-37 and 9-38. An intra type has only its prefix here.
    put(kMbTypeP, bit(is_intra(type_)));
    if (is_intra(type_)) return;
    const unsigned halves = bit(type_ == MbType::Inter16x8 || type_ == MbType::Inter8x16);
    put(kMbTypeP + 1, halves);
    put(kMbTypeP + 2 + halves, p_mb_type(mb_) & 1);
    if (type_ == MbType::Inter8x8) out_.repeat(decision(kSubMbTypeP, 1), 4);
  }

  DEVICE void b_type() {  // The same. The prefix of intra types follows B_8x8.
    struct BinString {
      uint8_t bins;
      uint8_t count;
    };
    static constexpr BinString kStrings[] = {
        {0b0, 1},       {0b100, 3},     {0b101, 3},     {0b110000, 6},  {0b110001, 6},  {0b110010, 6},
        {0b110011, 6},  {0b110100, 6},  {0b110101, 6},  {0b110110, 6},  {0b110111, 6},  {0b111110, 6},
        {0b1110000, 7}, {0b1110001, 7}, {0b1110010, 7}, {0b1110011, 7}, {0b1110100, 7}, {0b1110101, 7},
        {0b1110110, 7}, {0b1110111, 7}, {0b1111000, 7}, {0b1111001, 7}, {0b111111, 6},  {0b111101, 6}};
    const BinString string = kStrings[is_intra(type_) ? h264::kB8x8MbType + 1 : b_mb_type(mb_)];
    const unsigned aligned = string.bins << (7 - string.count);
    put(kMbTypeB + near_.left.mb_type + near_.above.mb_type, aligned >> 6);
    int context = kMbTypeB + 3;
    NO_UNROLL for (int i = 1; i < string.count; ++i) {
      const unsigned value = aligned >> (6 - i) & 1;
      put(context, value);
      context = kMbTypeB + (i == 1 && value == 1 ? 4 : 5);
    }
    if (type_ != MbType::Inter8x8) return;
    NO_UNROLL for (int q = 0; q < 4; ++q) {
      const int type = b_sub_mb_type(mb_, q);
      put(kSubMbTypeB, bit(type != 0));
      if (type == 0) continue;
      put(kSubMbTypeB + 1, bit(type == 3));
      put(kSubMbTypeB + 3 - bit(type == 3), bit(type == 2));
      if (type == 3) out_.repeat(decision(kSubMbTypeB + 3, 0), 2);
    }
  }

  DEVICE void intra_type() {  // Tables 9-36 and 9-39. As a suffix, it has fewer contexts.
    const bool suffix = syntax_.type != SliceType::I;
    const int offset = !suffix ? kMbTypeI : b_slice() ? kIntraTypeInB : kIntraTypeInP;
    put(offset + (suffix ? 0 : near_.left.mb_type + near_.above.mb_type), bit(!is_intra_nxn(type_)));
    if (type_ != MbType::Intra16x16) return;
    const unsigned chroma = mb_.coded_block_pattern >> 4;
    put(h264::kTerminateContext, 0);
    put(offset + (suffix ? 1 : 3), bit((mb_.coded_block_pattern & 15) != 0));
    put(offset + (suffix ? 2 : 4), bit(chroma != 0));
    if (chroma != 0) put(offset + (suffix ? 2 : 5), chroma >> 1);
    put(offset + (suffix ? 3 : 6), mb_.intra_16x16_mode >> 1);
    put(offset + (suffix ? 3 : 7), mb_.intra_16x16_mode & 1);
  }

  DEVICE void transform_size() {
    put(kTransformSize + near_.left.transform_8x8 + near_.above.transform_8x8, bit(mb_.transform_8x8));
  }

  DEVICE void intra_prediction() {
    if (is_intra_nxn(type_)) {
      if (syntax_.transform_8x8_mode) transform_size();
      NO_UNROLL for (int block = 0; block < 16; block += type_ == MbType::Intra8x8 ? 4 : 1) {
        const unsigned rem = static_cast<uint8_t>(mb_.intra.rem_mode[block]);
        const unsigned predicted = rem >> 7;
        put(kPrevIntraMode, predicted);
        if (predicted != 0) continue;
        UNROLL for (int i = 0; i < 3; ++i) put(kRemIntraMode, rem >> i & 1);
      }
    }
    if (full_chroma_) return;
    const unsigned mode = mb_.intra_chroma_mode;
    put(kChromaMode + near_.left.chroma_mode + near_.above.chroma_mode, bit(mode > 0));
    if (mode > 0) put(kChromaMode + 3, bit(mode > 1));
    if (mode > 1) put(kChromaMode + 3, bit(mode > 2));
  }

  // Bit q: the flag of the quadrant to the left of quadrant q, or above it.
  DEVICE static unsigned to_the_left(unsigned own, unsigned left) {
    return (own & 5) << 1 | (left & 10) >> 1;
  }
  DEVICE static unsigned from_above(unsigned own, unsigned above) {
    return (own & 3) << 2 | (above & 12) >> 2;
  }

  // Bit q: a partition that is predicted from the list begins in quadrant q.
  [[nodiscard]] DEVICE unsigned partitions_using(int list) const {
    return quadrants_using(mb_, list) & partition_origins(type_);
  }

  DEVICE void ref_indices() {
    NO_UNROLL for (int list = 0; list < lists(); ++list) {
      if (syntax_.active_refs[list] <= 1) continue;
      const unsigned left = to_the_left(near_.own.later_refs[list], near_.left.later_refs[list]);
      const unsigned above = from_above(near_.own.later_refs[list], near_.above.later_refs[list]);
      NO_UNROLL for (unsigned rest = partitions_using(list); rest != 0; rest &= rest - 1) {
        const int q = lowest_bit(rest);
        unary(mb_.inter.ref_idx[list][q], kRefIdx + (left >> q & 1) + 2 * (above >> q & 1), kRefIdx + 4);
      }
    }
  }

  DEVICE void mvd_component(int value, int offset,
                            int neighbours_sum) {  // UEG3, with a prefix of up to 9 bins.
    constexpr int kPrefixBins = 9;
    const int size = magnitude(value);
    int context = offset + static_cast<int>(bit(neighbours_sum > 2) + bit(neighbours_sum > 32));
    NO_UNROLL for (int i = 0; i < lesser(size, kPrefixBins); ++i) {
      put(context, 1);
      context = offset + lesser(i + 3, 6);
    }
    if (size >= kPrefixBins) return escape_and_sign(size - kPrefixBins, 3, value < 0, out_);
    out_.add(decision(context, 0) + (size > 0 ? then_bypass(bit(value < 0), 1) : 0));
  }

  DEVICE void vector_differences() {
    NO_UNROLL for (unsigned rest = partitions_using(0) | (b_slice() ? partitions_using(1) << 4 : 0);
                   rest != 0; rest &= rest - 1) {
      const int list = lowest_bit(rest) / 4;
      const int q = lowest_bit(rest) % 4;
      const uint8_t* left = ((q & 1) != 0 ? near_.own : near_.left).mvd[list][q ^ 1];
      const uint8_t* above = ((q & 2) != 0 ? near_.own : near_.above).mvd[list][q ^ 2];
      const h264::QuarterPel mvd = mb_.inter.mvd[list][q];
      NO_UNROLL for (int i = 0; i < 2; ++i) {
        mvd_component(i == 0 ? mvd.x : mvd.y, i == 0 ? kMvdX : kMvdY, left[i] + above[i]);
      }
    }
  }

  DEVICE void coded_block_pattern() {  // 9.3.3.1.1.4
    const unsigned pattern = mb_.coded_block_pattern;
    const unsigned to_left = near_.left.pattern;
    const unsigned over = near_.above.pattern;
    const unsigned left = ~to_the_left(pattern, to_left);
    const unsigned above = ~from_above(pattern, over);
    NO_UNROLL for (int q = 0; q < 4; ++q) {
      put(kLumaPattern + (left >> q & 1) + 2 * (above >> q & 1), pattern >> q & 1);
    }
    if (full_chroma_) return;
    put(kChromaPattern + bit(to_left > 15) + 2 * bit(over > 15), bit(pattern > 15));
    if (pattern > 15) put(kChromaPattern + 4 + (to_left >> 5) + 2 * (over >> 5), pattern >> 5);
  }

  const SliceSyntax& syntax_;
  bool full_chroma_;
  const Macroblock& mb_;
  MbType type_;
  Neighbourhood near_;
  Writer& out_;
};

}  // namespace cudah264::binarisation
