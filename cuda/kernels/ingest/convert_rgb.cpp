#include "cuda/kernels/ingest/convert_rgb.h"

#include <type_traits>

#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kMaxRank = 0x7fffffff;

template <SampleType kType>
using Bits = std::conditional_t<bytes_of(kType) == 1, uint8_t,
                                std::conditional_t<bytes_of(kType) == 2, uint16_t, uint32_t>>;

// Four samples, which are loaded as one.
template <SampleType kType>
struct alignas(4 * bytes_of(kType)) Four {
  uint32_t words[bytes_of(kType)];

  [[nodiscard]] DEVICE uint32_t sample(int index) const {
    const int byte = index * bytes_of(kType);
    return static_cast<Bits<kType>>(words[byte / 4] >> (8 * (byte % 4)));
  }
};

// By channel, the samples of a quad of pixels, after that of the pixel on its left, which chroma needs too.
struct Run {
  uint32_t of[3][5];
};

template <SampleType kType>
DEVICE bool is_aligned(const uint8_t* row) {
  return reinterpret_cast<uintptr_t>(row) % alignof(Four<kType>) == 0;
}

template <SampleType kType, int kPixelSamples>
DEVICE void load_pixels(const uint8_t* row, int x, Run& run) {
  UNROLL for (int part = 0; part < kPixelSamples; ++part) {
    const auto four = load<Four<kType>>(row + ((x * kPixelSamples + 4 * part) * bytes_of(kType)));
    UNROLL for (int i = 0; i < 4; ++i) {
      const int index = 4 * part + i;
      if (index % kPixelSamples < 3)
        run.of[index % kPixelSamples][1 + index / kPixelSamples] = four.sample(i);
    }
  }
}

template <SampleType kType>
DEVICE Run load_run(const ConvertRgb& kernel, int x, int y) {
  const uint8_t* rows[3];
  UNROLL for (int c = 0; c < 3; ++c) rows[c] = kernel.channels[c].origin + y * kernel.channels[c].stride;
  Run run;
  const auto load_one = [&](int place, int column) {
    UNROLL for (int c = 0; c < 3; ++c) {
      run.of[c][place] = load<Bits<kType>>(rows[c] + column * kernel.channels[c].step);
    }
  };
  load_one(0, greater(x - 1, 0));

  // The last pixel of a row need not have its fourth sample.
  const int wide_end = kernel.size.width - (kernel.pixel_samples == 4 ? 1 : 0);
  const int pixel_samples = x + 4 <= wide_end && is_aligned<kType>(rows[0]) ? kernel.pixel_samples : 0;
  if (pixel_samples == 3) {
    load_pixels<kType, 3>(rows[0], x, run);
  } else if (pixel_samples == 4) {
    load_pixels<kType, 4>(rows[0], x, run);
  } else if (pixel_samples == 1 && is_aligned<kType>(rows[1]) && is_aligned<kType>(rows[2])) {
    UNROLL for (int c = 0; c < 3; ++c) {
      const auto four = load<Four<kType>>(rows[c] + (x * bytes_of(kType)));
      UNROLL for (int i = 0; i < 4; ++i) run.of[c][1 + i] = four.sample(i);
    }
  } else {
    UNROLL for (int i = 0; i < 4; ++i) load_one(1 + i, lesser(x + i, kernel.size.width - 1));
  }
  return run;
}

// A sample in 256ths of an 8-bit step. A float also widens `range`.
template <SampleType kType>
DEVICE int fine_level(uint32_t bits, const FloatScale& scale, RankRange& range) {
  if constexpr (!is_float(kType)) {
    return static_cast<int>(kType == SampleType::Byte ? bits << 8 : bits);
  } else {
    constexpr uint32_t kSign = 1U << (8 * bytes_of(kType) - 1);
    constexpr int kFractionBits = fraction_bits(kType);
    const int absolute = static_cast<int>(bits & (kSign - 1));
    const bool negative = bits >= kSign && absolute <= infinity_bits(kType);
    const int rank = negative ? -absolute : absolute;
    range = {lesser(range.lowest, rank), greater(range.highest, rank)};

    // Subnormal numbers count in the same unit as those of exponent 1, and lack the leading one.
    const int exponent = greater(absolute >> kFractionBits, 1);
    const int significand = absolute - ((exponent - 1) << kFractionBits);
    const int excess = scale.top_exponent - exponent;
    const int fixed =
        excess < 0 || absolute >= infinity_bits(kType)
            ? 1 << FloatScale::kFixedBits
            : (significand << (FloatScale::kFixedBits - 1 - kFractionBits)) >> lesser(excess, 31);
    const auto above_black =
        static_cast<uint32_t>(clip3(scale.black, scale.white, negative ? -fixed : fixed) - scale.black);
    return static_cast<int>((uint64_t{above_black << scale.shift} * scale.gain + (1U << 31)) >> 32);
  }
}

// A sample of `plane`, from the channels' fine levels times 2 to the power of kTapBits.
template <int kTapBits>
DEVICE int apply_matrix(const ConvertRgb& kernel, int plane, const int (&levels)[3]) {
  constexpr int kLevelBits = 8 + kTapBits;
  constexpr int kHalf = 1 << (Component::kWeightBits - 1);
  int64_t total = int64_t{kernel.biases[plane] + kHalf} * (1 << kLevelBits);
  UNROLL for (int c = 0; c < 3; ++c) total += int64_t{kernel.weights[plane][c]} * levels[c];
  return clip_sample(static_cast<int>(total >> (Component::kWeightBits + kLevelBits)));
}

// Makes the luma quads at `x` in rows `y` and `y + 1`, and the two samples of each chroma plane there.
template <SampleType kType>
DEVICE void convert_block(const ConvertRgb& kernel, int x, int y, RankRange& range) {
  const Extent size = kernel.size;
  const int own_x = last_quad(x, size.width);
  const int own_y = lesser(y, (size.height - 1) & ~1);

  uint32_t upper = 0;
  uint32_t lower = 0;
  int filtered[2][3] = {};
  NO_UNROLL for (int row = -1; row < 3; ++row) {
    const int tap = kernel.row_taps[row + 1];
    if (tap == 0 && row != 0 && row != 1) continue;
    const Run run = load_run<kType>(kernel, own_x, clip3(0, size.height - 1, own_y + row));
    int levels[5][3];
    UNROLL for (int c = 0; c < 3; ++c) {
      UNROLL for (int i = 0; i < 5; ++i) levels[i][c] = fine_level<kType>(run.of[c][i], kernel.scale, range);
      UNROLL for (int i = 0; i < 2; ++i) {
        UNROLL for (int j = 0; j < 3; ++j) filtered[i][c] +=
            tap * kernel.column_taps[j] * levels[2 * i + j][c];
      }
    }
    const auto luma = [&](int i) { return apply_matrix<0>(kernel, 0, levels[1 + i]); };
    const uint32_t quad = repeat_edge(pack4(luma(0), luma(1), luma(2), luma(3)), x, size.width);
    if (row == 0) upper = quad;
    if (row == 1) lower = quad;
  }
  store(kernel.out.planes[0].at(x, y), y == own_y ? upper : lower);
  store(kernel.out.planes[0].at(x, y + 1), lower);

  UNROLL for (int plane = 1; plane < 3; ++plane) {
    const int first = apply_matrix<4>(kernel, plane, filtered[0]);
    const int last = own_x + 2 < size.width ? apply_matrix<4>(kernel, plane, filtered[1]) : first;
    store(kernel.out.planes[plane].at(x / 2, y / 2),
          static_cast<uint16_t>((x == own_x ? first : last) | last << 8));
  }
}

// Makes the quad at (x, y) of each plane of 4:4:4.
template <SampleType kType>
DEVICE void convert_quads(const ConvertRgb& kernel, int x, int y, RankRange& range) {
  const Extent size = kernel.size;
  const Run run = load_run<kType>(kernel, last_quad(x, size.width), lesser(y, size.height - 1));
  int levels[4][3];
  UNROLL for (int c = 0; c < 3; ++c) {
    UNROLL for (int i = 0; i < 4; ++i) levels[i][c] =
        fine_level<kType>(run.of[c][1 + i], kernel.scale, range);
  }
  UNROLL for (int plane = 0; plane < 3; ++plane) {
    const auto at = [&](int i) { return apply_matrix<0>(kernel, plane, levels[i]); };
    store(kernel.out.planes[plane].at(x, y), repeat_edge(pack4(at(0), at(1), at(2), at(3)), x, size.width));
  }
}

DEVICE void report_range(const ConvertRgb& kernel, const Lanes<RankRange>& ranges) {
  constexpr auto kOffset = static_cast<uint32_t>(kMaxRank);
  const int lowest = minimum(per_lane([&](int lane) { return ranges[lane].lowest; }));
  const int highest = -minimum(per_lane([&](int lane) { return -ranges[lane].highest; }));
  once([&] {
    RankTally& tally = *kernel.tally;
    atomic_max(&tally.depth, kOffset - static_cast<uint32_t>(lowest));
    atomic_max(&tally.height, kOffset + static_cast<uint32_t>(highest));
    if (static_cast<int>(count_off(&tally.finished_items)) + 1 < kernel.items()) return;
    *kernel.range = {static_cast<int>(kOffset - tally.depth), static_cast<int>(tally.height - kOffset)};
    tally = {};
  });
}

// The lanes lie side by side, a quad each, so that the warp reads each row in one piece.
template <SampleType kType>
DEVICE void convert_tile(const ConvertRgb& kernel, const Tile& tile) {
  Lanes<RankRange> ranges;
  each_lane([&](int lane) {
    ranges[lane] = {kMaxRank, -kMaxRank};
    const int x = tile.x + 4 * lane;
    if (x >= kernel.out.planes[0].width) return;
    const int end = tile.y + ConvertRgb::Tiles::kHeight;
    if (kernel.out.full_chroma()) {
      NO_UNROLL for (int y = tile.y; y < end; ++y) convert_quads<kType>(kernel, x, y, ranges[lane]);
    } else {
      NO_UNROLL for (int y = tile.y; y < end; y += 2) convert_block<kType>(kernel, x, y, ranges[lane]);
    }
  });
  if constexpr (is_float(kType)) report_range(kernel, ranges);
}

DEVICE void convert_rgb(const ConvertRgb& kernel, NoScratch& /*scratch*/, int item) {
  using enum SampleType;
  const Tile tile = ConvertRgb::Tiles::locate(kernel.out, item);
  // clang-format off
  switch (kernel.type) {
    case Byte:     convert_tile<Byte>(kernel, tile); break;
    case Word:     convert_tile<Word>(kernel, tile); break;
    case Float16:  convert_tile<Float16>(kernel, tile); break;
    case Bfloat16: convert_tile<Bfloat16>(kernel, tile); break;
    case Float32:  convert_tile<Float32>(kernel, tile); break;
  }
  // clang-format on
}

}  // namespace

WARP_KERNEL(ConvertRgb, NoScratch, convert_rgb)

}  // namespace cudah264
