#include "cuda/kernels/ingest/denoise.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

// A grid is 8 by 4 blocks, one a lane. It starts up to a block before the tile, and so always covers it.
constexpr int kGridWidth = Denoise::Tiles::kWidth + 8;
constexpr int kGridHeight = Denoise::Tiles::kHeight + 8;
// Eight grids remove a third of a decibel more noise, in twice the time.
constexpr int kGrids = 4;

// In tenths of sigma, the size from which a coefficient is all picture. Up to half of that it is all noise.
// Higher removes more noise and more faint texture, of which pictures have most at low frequencies.
DEVICE constexpr int limit_tenths(int frequency_x, int frequency_y) {
  return lesser(22 + 4 * (frequency_x + frequency_y), 44);
}

// In 256ths: the previous result's share where nothing has changed. It falls to nothing as the change
// reaches sigma, so the past never moves a sample by more than 0.4 sigma.
constexpr int kMostFromPrevious = 205;

constexpr int kBasisBits = 7;
constexpr int kCoefficientFractionBits = 4;

struct Scratch {
  uint32_t samples[kGridHeight + 8][kGridWidth / 4 + 2];  // From 8 above and left of the tile.
  Bytes8 noise[kGrids][kGridHeight][kGridWidth / 8];      // In half levels, from 128.
};

// Where a grid starts within Scratch::samples. No two share a row or a column of edges.
DEVICE int grid_x(int grid) { return 2 * grid; }
DEVICE int grid_y(int grid) { return 4 * (grid & 1) + (grid & 2); }

// The orthonormal DCT-II's sample n of frequency k, for n below 4. It need not be exact, since only the
// noise passes through both transforms.
DEVICE constexpr int basis(int k, int n) {
  constexpr int kCosine[9] = {64, 63, 59, 53, 45, 36, 24, 12, 0};  // Of sixteenths of pi.
  const int turn = k == 0 ? 4 : k * (2 * n + 1) % 32;
  const int angle = turn > 16 ? 32 - turn : turn;
  return angle > 8 ? -kCosine[16 - angle] : kCosine[angle];
}

// Even frequencies see the sums of mirrored samples, and odd ones their differences.
template <int kStep>
DEVICE void to_frequencies(int* line) {
  int halves[2][4];
  UNROLL for (int n = 0; n < 4; ++n) {
    halves[0][n] = line[n * kStep] + line[(7 - n) * kStep];
    halves[1][n] = line[n * kStep] - line[(7 - n) * kStep];
  }
  UNROLL for (int k = 0; k < 8; ++k) {
    int total = 0;
    UNROLL for (int n = 0; n < 4; ++n) total += basis(k, n) * halves[k % 2][n];
    line[k * kStep] = total;
  }
}

template <int kStep>
DEVICE void to_samples(int* line) {
  int halves[2][4] = {};
  UNROLL for (int k = 0; k < 8; ++k) {
    UNROLL for (int n = 0; n < 4; ++n) halves[k % 2][n] += basis(k, n) * line[k * kStep];
  }
  UNROLL for (int n = 0; n < 4; ++n) {
    line[n * kStep] = halves[0][n] + halves[1][n];
    line[(7 - n) * kStep] = halves[0][n] - halves[1][n];
  }
}

// Four bytes from an even offset in a row of words.
DEVICE uint32_t quad_at(const uint32_t* row, int offset) {
  return bytes_from(row[offset / 4], row[(offset + 3) / 4], offset % 4);
}

DEVICE void fetch(const Plane& in, Tile tile, Scratch& scratch) {
  constexpr int kColumns = kGridWidth / 4 + 2;
  each_lane([&](int lane) {
    UNROLL for (int round = 0; round < divide_up((kGridHeight + 8) * kColumns, kLanes); ++round) {
      const int i = round * kLanes + lane;
      if (i >= (kGridHeight + 8) * kColumns) break;
      const int x = tile.x - 8 + i % kColumns * 4;
      const int y = clip3(0, in.height - 1, tile.y - 8 + i / kColumns);
      const auto quad = load<uint32_t>(in.at(clip3(0, in.width - 4, x), y));
      scratch.samples[i / kColumns][i % kColumns] =
          x < 0 ? (quad & 255) * 0x01010101 : repeat_edge(quad, x, in.width);
    }
  });
}

DEVICE void find_noise(int grid, int column, int row, int tenth_of_sigma, Scratch& scratch) {
  int block[64];
  UNROLL for (int i = 0; i < 64; i += 4) {
    const uint32_t quad =
        quad_at(scratch.samples[grid_y(grid) + 8 * row + i / 8], grid_x(grid) + 8 * column + i % 8);
    UNROLL for (int j = 0; j < 4; ++j) block[i + j] = byte_of(quad, j);
  }
  UNROLL for (int i = 0; i < 64; i += 8) to_frequencies<1>(block + i);
  UNROLL for (int i = 0; i < 8; ++i) to_frequencies<8>(block + i);

  constexpr int kDown = 2 * kBasisBits - kCoefficientFractionBits;
  block[0] = 0;
  UNROLL for (int i = 1; i < 64; ++i) {
    const int most = greater(0, limit_tenths(i % 8, i / 8) * tenth_of_sigma - magnitude(block[i]));
    block[i] = (clip3(-most, most, block[i]) + (1 << (kDown - 1))) >> kDown;
  }

  UNROLL for (int i = 0; i < 8; ++i) to_samples<8>(block + i);
  UNROLL for (int y = 0; y < 8; ++y) {
    constexpr int kShift = 2 * kBasisBits + kCoefficientFractionBits - 1;
    const int first = 8 * y;
    to_samples<1>(block + first);
    const auto at = [&](int x) { return clip_sample((block[first + x] + (257 << (kShift - 1))) >> kShift); };
    scratch.noise[grid][8 * row + y][column] = {pack4(at(0), at(1), at(2), at(3)),
                                                pack4(at(4), at(5), at(6), at(7))};
  }
}

// The quad at (x, y) of the tile, less the mean of what the grids took for noise.
DEVICE uint32_t without_noise(const Scratch& scratch, int x, int y) {
  int noise[4] = {};
  UNROLL for (int grid = 0; grid < kGrids; ++grid) {
    const int offset = x + 8 - grid_x(grid);
    const auto* row = reinterpret_cast<const uint8_t*>(scratch.noise[grid][y + 8 - grid_y(grid)]);
    UNROLL for (int i = 0; i < 4; ++i) noise[i] += row[offset + i] - 128;
  }
  const uint32_t quad = scratch.samples[y + 8][x / 4 + 2];
  // Halves round to even, so that the picture keeps its brightness.
  const auto at = [&](int i) {
    const int eighths = 8 * byte_of(quad, i) - noise[i];
    return clip_sample((eighths + 3 + ((eighths >> 3) & 1)) >> 3);
  };
  return pack4(at(0), at(1), at(2), at(3));
}

// `cell_change` is the sum of differences over the 4x4 cell. A sample's own counts too, at half its size, so
// that a small thing that moves leaves nothing behind.
DEVICE uint32_t lean_towards(uint32_t previous, uint32_t current, int cell_change, int falloff) {
  const auto at = [&](int i) {
    const int difference = byte_of(previous, i) - byte_of(current, i);
    const int change = greater(cell_change, 8 * magnitude(difference));
    const int share = greater(0, kMostFromPrevious - ((change * falloff) >> 8));
    return byte_of(current, i) + ((difference * share + 128) >> 8);
  };
  return pack4(at(0), at(1), at(2), at(3));
}

DEVICE void denoise(const Denoise& kernel, Scratch& scratch, int item) {
  const Tile tile = Denoise::Tiles::locate(kernel.out, item);
  const Plane& out = kernel.out.planes[tile.plane];
  const Plane& previous = kernel.previous.planes[tile.plane];
  const int tenth_of_sigma = (kernel.sigma_tenths << 2 * kBasisBits) / 100;  // As a coefficient.
  const int falloff = kMostFromPrevious * 256 * 10 / (16 * kernel.sigma_tenths);

  fetch(kernel.in.planes[tile.plane], tile, scratch);
  each_lane([&](int lane) {
    NO_UNROLL for (int grid = 0; grid < kGrids; ++grid)
        find_noise(grid, lane % 8, lane / 8, tenth_of_sigma, scratch);
  });

  constexpr int kCellColumns = Denoise::Tiles::kWidth / 4;
  each_index(kCellColumns * Denoise::Tiles::kHeight / 4, [&](int cell) {
    const int x = cell % kCellColumns * 4;
    const int y = cell / kCellColumns * 4;
    if (tile.x + x >= out.width || tile.y + y >= out.height) return;
    uint32_t now[4];
    uint32_t before[4];
    int change = 0;
    UNROLL for (int row = 0; row < 4; ++row) {
      now[row] = without_noise(scratch, x, y + row);
      before[row] =
          kernel.has_previous ? load<uint32_t>(previous.at(tile.x + x, tile.y + y + row)) : now[row];
      change = sad4(now[row], before[row], change);
    }
    UNROLL for (int row = 0; row < 4; ++row) {
      const uint32_t result = lean_towards(before[row], now[row], change, falloff);
      store(out.at(tile.x + x, tile.y + y + row), result);
      store(previous.at(tile.x + x, tile.y + y + row), result);
    }
  });
}

}  // namespace

WARP_KERNEL(Denoise, Scratch, denoise)

}  // namespace cudah264
