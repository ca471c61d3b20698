#include "cuda/kernels/ingest/convert.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kTapBits = 2;  // In each direction.

struct Values {
  int of[4];
};

DEVICE bool is_aligned(const Component& from, int bytes) {
  return ((reinterpret_cast<uintptr_t>(from.origin) | static_cast<uintptr_t>(from.stride)) & (bytes - 1)) ==
         0;
}

DEVICE const uint8_t* row_of(const Component& from, int y) {
  return from.origin + clip3(0, from.size.height - 1, y) * from.stride;
}

// Moves the low 10 bits of each of two words to its top.
DEVICE uint32_t raise_ten_bits(uint32_t words) { return (words & 0x03ff03ff) << 6; }

template <int kPixelBytes, bool kLowTenBits>
DEVICE int one_value(const Component& from, const uint8_t* row, int x) {
  const uint8_t* pixel = row + clip3(0, from.size.width - 1, x) * kPixelBytes;
  if constexpr (kLowTenBits) {
    const uint32_t word = raise_ten_bits(pack4(pixel[0], pixel[1], 0, 0));
    return from.weights[0] * byte_of(word, 0) + from.weights[1] * byte_of(word, 1);
  } else {
    int value = 0;
    UNROLL for (int i = 0; i < kPixelBytes; ++i) value += from.weights[i] * pixel[i];
    return value;
  }
}

template <int kPixelBytes, bool kLowTenBits>
DEVICE Values four_values(const Component& from, const uint8_t* row, int x) {
  Values values{};
  if (x + 4 > from.size.width || !is_aligned(from, 4)) {
    UNROLL for (int i = 0; i < 4; ++i) values.of[i] = one_value<kPixelBytes, kLowTenBits>(from, row, x + i);
    return values;
  }
  UNROLL for (int word = 0; word < kPixelBytes; ++word) {
    auto bytes = load<uint32_t>(row + (x * kPixelBytes + 4 * word));
    if constexpr (kLowTenBits) bytes = raise_ten_bits(bytes);
    UNROLL for (int i = 0; i < 4; ++i) {
      const int byte = 4 * word + i;
      values.of[byte / kPixelBytes] += from.weights[byte % kPixelBytes] * byte_of(bytes, i);
    }
  }
  return values;
}

// What a row of the image gives to the quad at x, scaled by the column taps.
template <int kPixelBytes, bool kLowTenBits>
DEVICE Values filter_row(const Component& from, const uint8_t* row, int x) {
  Values values = four_values<kPixelBytes, kLowTenBits>(from, row, from.halve_columns ? 2 * x : x);
  if (!from.halve_columns) {
    UNROLL for (int& value : values.of) value *= 1 << kTapBits;
    return values;
  }
  const Values next = four_values<kPixelBytes, kLowTenBits>(from, row, 2 * x + 4);
  const auto filter = [&](int before, int at, int after) {
    return from.column_taps[0] * before + from.column_taps[1] * at + from.column_taps[2] * after;
  };
  return {{filter(one_value<kPixelBytes, kLowTenBits>(from, row, 2 * x - 1), values.of[0], values.of[1]),
           filter(values.of[1], values.of[2], values.of[3]), filter(values.of[3], next.of[0], next.of[1]),
           filter(next.of[1], next.of[2], next.of[3])}};
}

template <int kPixelBytes, bool kLowTenBits = false>
DEVICE uint32_t convert_quad(const Component& from, int x, int y) {
  constexpr int kShift = Component::kWeightBits + 2 * kTapBits;
  Values sums{};
  NO_UNROLL for (int i = 0; i < (from.halve_rows ? 4 : 1); ++i) {
    const int tap = from.halve_rows ? from.row_taps[i] : 1 << kTapBits;
    if (tap == 0) continue;
    const Values values =
        filter_row<kPixelBytes, kLowTenBits>(from, row_of(from, from.halve_rows ? 2 * y - 1 + i : y), x);
    UNROLL for (int j = 0; j < 4; ++j) sums.of[j] += tap * values.of[j];
  }
  const int offset = from.bias * (1 << 2 * kTapBits) + (1 << (kShift - 1));
  UNROLL for (int& sum : sums.of) sum = clip_sample((sum + offset) >> kShift);
  return pack4(sums.of[0], sums.of[1], sums.of[2], sums.of[3]);
}

// The quad at (x, y) of a plane whose own samples end at `size`.
DEVICE uint32_t padded_quad(const Component& from, Extent size, int x, int y) {
  const int own_x = last_quad(x, size.width);
  const int own_y = lesser(y, size.height - 1);
  const uint32_t quad = from.pixel_bytes == 1   ? convert_quad<1>(from, own_x, own_y)
                        : from.low_ten_bits     ? convert_quad<2, true>(from, own_x, own_y)
                        : from.pixel_bytes == 2 ? convert_quad<2>(from, own_x, own_y)
                        : from.pixel_bytes == 3 ? convert_quad<3>(from, own_x, own_y)
                                                : convert_quad<4>(from, own_x, own_y);
  return repeat_edge(quad, x, size.width);
}

DEVICE bool is_plain_copy(const Component& from) {
  return from.pixel_bytes == 1 && from.weights[0] == 1 << Component::kWeightBits && from.bias == 0 &&
         !from.halve_columns && !from.halve_rows && is_aligned(from, 16);
}

DEVICE void convert(const Convert& kernel, NoScratch& /*scratch*/, int item) {
  const Tile tile = Convert::Tiles::locate(kernel.out, item);
  const Component& from = kernel.components[tile.plane];
  const Plane& out = kernel.out.planes[tile.plane];
  const Extent size = kernel.size.of_plane(tile.plane, subsampling_of(kernel.out));
  const bool plain_copy = is_plain_copy(from);

  // Eight lanes a row. A plain copy moves 16 samples at once; otherwise the eight take turns at quads.
  each_lane([&](int lane) {
    const int y = tile.y + lane / 8;
    const int end = lesser(tile.x + Convert::Tiles::kWidth, out.width);
    int x = tile.x + lane % 8 * 4;
    if (plain_copy) {
      const int copied = clip3(0, Convert::Tiles::kWidth, (size.width - tile.x) & ~15);
      const int own = lane % 8 * 16;
      if (own < copied) store(out.at(tile.x + own, y), load<Bytes16>(row_of(from, y) + (tile.x + own)));
      x += copied;
    }
    NO_UNROLL for (; x < end; x += 8 * 4) store(out.at(x, y), padded_quad(from, size, x, y));
  });
}

}  // namespace

WARP_KERNEL(Convert, NoScratch, convert)

}  // namespace cudah264
