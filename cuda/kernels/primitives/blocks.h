// What one lane does with a small block of samples.
#pragma once

#include "common/h264/motion.h"
#include "common/support/fixed_point.h"
#include "cuda/kernels/primitives/geometry.h"
#include "cuda/kernels/primitives/ranked.h"
#include "cuda/warp/warp.h"

namespace cudah264 {

using h264::Motion;
using h264::quarter_pel;
using h264::QuarterPel;

struct Block4 {
  uint32_t rows[4];
};
struct Block8 {
  Bytes8 rows[8];
};

DEVICE Block4 load_block4(const uint8_t* corner, int stride) {
  Block4 block;
  UNROLL for (int y = 0; y < 4; ++y) block.rows[y] = load<uint32_t>(corner + y * stride);
  return block;
}

DEVICE void store_block4(uint8_t* corner, int stride, const Block4& block) {
  UNROLL for (int y = 0; y < 4; ++y) store(corner + y * stride, block.rows[y]);
}

DEVICE Block8 load_block8(const Plane& plane, int x, int y) {
  Block8 block;
  UNROLL for (int row = 0; row < 8; ++row) block.rows[row] = load<Bytes8>(plane.at(x, y + row));
  return block;
}

// Rows that start at any byte, read as aligned words.
class SkewedRows {
 public:
  // The first row starts `offset` bytes from `origin`, which is aligned to four bytes, as the stride is.
  DEVICE SkewedRows(const uint8_t* origin, int offset, int stride)
      : skew_(offset), first_(origin + (offset & ~3)), stride_(stride) {}
  DEVICE SkewedRows(const Plane& plane, int x, int y)
      : SkewedRows(plane.origin, y * plane.stride + x, plane.stride) {}

  [[nodiscard]] DEVICE uint32_t four(int y, int word = 0) const {
    const uint8_t* at = first_ + y * stride_ + 4 * word;
    return bytes_from(load<uint32_t>(at), load<uint32_t>(at + 4), skew_);
  }
  [[nodiscard]] DEVICE Bytes8 eight(int y) const { return {four(y, 0), four(y, 1)}; }
  // Samples 0 to 3 and, in the low byte of `high`, sample 4.
  [[nodiscard]] DEVICE Bytes8 five(int y) const {
    return {four(y), bytes_from(load<uint32_t>(first_ + y * stride_ + 4), 0, skew_)};
  }

 private:
  int skew_;
  const uint8_t* first_;
  int stride_;
};

// The SAD against the block at (x, y) of a plane, which may lie anywhere outside it.
DEVICE int sad_8x8(const Block8& block, const Plane& plane, int x, int y) {
  const SkewedRows other(plane, clip3(-8, plane.width, x), clip3(-8, plane.height, y));
  int total = 0;
  UNROLL for (int row = 0; row < 8; ++row) total = sad8(block.rows[row], other.eight(row), total);
  return total;
}

// Half the sum of the magnitudes of the difference's Hadamard transform.
DEVICE int satd_4x4_by_products(const Block4& a, const Block4& b) {
  int total = 0;
  UNROLL for (int u = 0; u < 4; ++u) {
    const int second = u % 2 == 0 ? 1 : -1;
    const int third = u < 2 ? 1 : -1;
    const uint32_t basis = weights4(1, second, third, second * third);
    const uint32_t negated = weights4(-1, -second, -third, -second * third);
    int rows[4];
    UNROLL for (int y = 0; y < 4; ++y) rows[y] = dot4(b.rows[y], negated, dot4(a.rows[y], basis, 0));
    // |s + t| + |s - t| is twice the larger magnitude, which saves the last butterflies.
    total += greater(distance(rows[0], -rows[1]), distance(rows[2], -rows[3])) +
             greater(distance(rows[0], rows[1]), distance(rows[2], rows[3]));
  }
  return total;
}

DEVICE int satd_4x4(const Block4& a, const Block4& b) {
#if defined(__SSE2__) && !defined(__CUDACC__)
  // A vector holds two rows of differences. Butterflies go down, down again, and across.
  const auto wide_a = std::bit_cast<__m128i>(a);
  const auto wide_b = std::bit_cast<__m128i>(b);
  const __m128i zero = _mm_setzero_si128();
  __m128i x = _mm_sub_epi16(_mm_unpacklo_epi8(wide_a, zero), _mm_unpacklo_epi8(wide_b, zero));
  __m128i y = _mm_sub_epi16(_mm_unpackhi_epi8(wide_a, zero), _mm_unpackhi_epi8(wide_b, zero));
  const auto butterfly = [&](__m128i first, __m128i second) {
    x = _mm_add_epi16(first, second);
    y = _mm_sub_epi16(first, second);
  };
  butterfly(x, y);
  butterfly(_mm_unpacklo_epi32(x, y), _mm_unpackhi_epi32(x, y));
  butterfly(_mm_unpacklo_epi64(x, y), _mm_unpackhi_epi64(x, y));
  const auto larger_of_pairs = [&](__m128i values) {
    const __m128i sizes = _mm_max_epi16(values, _mm_sub_epi16(zero, values));
    return _mm_srli_epi32(_mm_max_epi16(sizes, _mm_slli_epi32(sizes, 16)), 16);
  };
  const auto sums = std::bit_cast<Bytes16>(_mm_add_epi32(larger_of_pairs(x), larger_of_pairs(y)));
  return static_cast<int>(sums.words[0] + sums.words[1] + sums.words[2] + sums.words[3]);
#else
  return satd_4x4_by_products(a, b);
#endif
}

// 8.4.2.2.2: four samples between two rows of five, at a position in eighths.
DEVICE uint32_t bilinear4(const Bytes8& upper, const Bytes8& lower, int fraction_x, int fraction_y) {
  // Sums stay below 2^16, so a word holds two of them.
  constexpr uint32_t kEven = 0x00ff00ff;
  const auto across = [&](const Bytes8& row, int first) {
    return (bytes_from(row.low, row.high, first) & kEven) * (8 - fraction_x) +
           (bytes_from(row.low, row.high, first + 1) & kEven) * fraction_x;
  };
  const auto pair = [&](int first) {
    return ((across(upper, first) * (8 - fraction_y) + across(lower, first) * fraction_y + 0x00200020) >> 6) &
           kEven;
  };
  return pair(0) | pair(1) << 8;
}

// 8.4.2.3.2 for two predictions whose weights are positive and add up to 64.
DEVICE uint32_t blend4(uint32_t first, uint32_t second, int second_weight) {
  if (second_weight == 32) return average4(first, second);
  constexpr uint32_t kEven = 0x00ff00ff;
  const auto pair = [&](int shift) {
    return ((((first >> shift) & kEven) * (64 - second_weight) + ((second >> shift) & kEven) * second_weight +
             0x00200020) >>
            6) &
           kEven;
  };
  return pair(0) | pair(8) << 8;
}

// Applies the explicit weight and offset of a fade to four samples (8.4.2.3.2).
DEVICE uint32_t weigh4(uint32_t samples, int scale, int offset) {
  const auto one = [&](int i) { return times_byte(scale, samples, i, 32 + 64 * offset) >> 6; };
  return clip4(one(0), one(1), one(2), one(3));
}

// Takes a fade off four samples, so that they can be matched against the reference as it is.
DEVICE uint32_t unweigh4(uint32_t samples, int scale, int offset) {
  const auto inverse = static_cast<int>(64U * 64 / static_cast<uint32_t>(greater(scale, 1)));
  return weigh4(samples, inverse, -offset * inverse / 64);
}

DEVICE void unweigh(Block8& block, int scale, int offset) {
  if (scale == 64 && offset == 0) return;
  UNROLL for (Bytes8& row : block.rows)
      row = {unweigh4(row.low, scale, offset), unweigh4(row.high, scale, offset)};
}

// The length in bits of a signed Exp-Golomb code, se(v), which stands for what a vector difference costs.
DEVICE int signed_code_bits(int value) { return 2 * highest_bit(2 * magnitude(value) | 1) + 1; }
DEVICE int vector_bits(int dx, int dy) { return signed_code_bits(dx) + signed_code_bits(dy); }

// The eight positions around a point, and the point itself at 8.
DEVICE int ring_x(int index) { return ((0x18861 >> (2 * index)) & 3) - 1; }
DEVICE int ring_y(int index) { return ((0x1a094 >> (2 * index)) & 3) - 1; }

}  // namespace cudah264
