#include "bench/kernels/transforms.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

using bench::Form;
using bench::transform_matrix;

// The 8-point form's shifts drop no bits of values that are multiples of 8.
template <int kSize>
DEVICE void butterfly(int (&line)[kSize]) {
  int sums[kSize / 2];
  int differences[kSize / 2];
  UNROLL for (int n = 0; n < kSize / 2; ++n) {
    sums[n] = line[n] + line[kSize - 1 - n];
    differences[n] = line[n] - line[kSize - 1 - n];
  }
  if constexpr (kSize == 4) {
    line[0] = sums[0] + sums[1];
    line[1] = 2 * differences[0] + differences[1];
    line[2] = sums[0] - sums[1];
    line[3] = differences[0] - 2 * differences[1];
  } else {
    const auto one_and_a_half = [&](int n) { return differences[n] + (differences[n] >> 1); };
    const int odd[4] = {differences[1] + differences[2] + one_and_a_half(0),
                        differences[0] - differences[3] - one_and_a_half(2),
                        differences[0] + differences[3] - one_and_a_half(1),
                        differences[1] - differences[2] + one_and_a_half(3)};
    line[0] = (sums[0] + sums[3]) + (sums[1] + sums[2]);
    line[1] = odd[0] + (odd[3] >> 2);
    line[2] = (sums[0] - sums[3]) + ((sums[1] - sums[2]) >> 1);
    line[3] = odd[1] + (odd[2] >> 2);
    line[4] = (sums[0] + sums[3]) - (sums[1] + sums[2]);
    line[5] = odd[2] - (odd[1] >> 2);
    line[6] = ((sums[0] - sums[3]) >> 1) - (sums[1] - sums[2]);
    line[7] = (odd[0] >> 2) - odd[3];
  }
}

// What makes the butterfly's results those of the whole-number matrix.
template <int kSize>
inline constexpr int kButterflyScale = kSize == 8 ? 8 : 1;

template <int kSize, Form kForm>
DEVICE void transform_row(const uint32_t* source, const uint32_t* prediction, int (&row)[kSize]) {
  if constexpr (kForm == Form::Butterfly) {
    UNROLL for (int n = 0; n < kSize; ++n) {
      row[n] = (byte_of(source[n / 4], n % 4) - byte_of(prediction[n / 4], n % 4)) * kButterflyScale<kSize> *
               kButterflyScale<kSize>;
    }
    butterfly(row);
  } else {
    constexpr int kScale = kForm == Form::MatrixRows ? kButterflyScale<kSize> : 1;
    UNROLL for (int k = 0; k < kSize; ++k) {
      row[k] = 0;
      UNROLL for (int n = 0; n < kSize; n += 4) {
        const auto weights = [&](int factor) {
          return pack4(factor * transform_matrix<kSize>(k, n), factor * transform_matrix<kSize>(k, n + 1),
                       factor * transform_matrix<kSize>(k, n + 2),
                       factor * transform_matrix<kSize>(k, n + 3));
        };
        row[k] = dot4(source[n / 4], weights(kScale), dot4(prediction[n / 4], weights(-kScale), row[k]));
      }
    }
  }
}

template <int kSize, Form kForm>
DEVICE void transform_column(const int (&rows)[kSize][kSize], int x, int (&column)[kSize]) {
  UNROLL for (int k = 0; k < kSize; ++k) {
    column[k] = kForm == Form::Matrix ? 0 : rows[k][x];
    if constexpr (kForm == Form::Matrix) {
      UNROLL for (int n = 0; n < kSize; ++n) column[k] += transform_matrix<kSize>(k, n) * rows[n][x];
    }
  }
  if constexpr (kForm != Form::Matrix) butterfly(column);
}

template <int kSize, Form kForm>
DEVICE void transform(const bench::Transform<kSize, kForm>& kernel, NoScratch& /*scratch*/, int item) {
  constexpr int kQuads = kSize * kSize / 4;
  each_lane([&](int lane) {
    const int block = item * kLanes + lane;
    uint32_t source[kQuads];
    uint32_t prediction[kQuads];
    UNROLL for (int i = 0; i < kQuads; ++i) {
      source[i] = kernel.source[i * kernel.blocks + block];
      prediction[i] = kernel.prediction[i * kernel.blocks + block];
    }

    int results[kSize][kSize] = {};
    NO_UNROLL for (int round = 1; round <= kernel.rounds; ++round) {
      UNROLL for (int i = 0; i < kQuads; ++i) {
        source[i] ^= (round ^ (round - 1)) * 0x01010101U;
        prediction[i] ^= (round ^ (round - 1)) * 0x01010101U;
      }
      int rows[kSize][kSize];
      UNROLL for (int y = 0; y < kSize; ++y) {
        transform_row<kSize, kForm>(source + y * kSize / 4, prediction + y * kSize / 4, rows[y]);
      }
      UNROLL for (int x = 0; x < kSize; ++x) {
        int column[kSize];
        transform_column<kSize, kForm>(rows, x, column);
        UNROLL for (int y = 0; y < kSize; ++y) results[y][x] ^= column[y];
      }
    }
    UNROLL for (int i = 0; i < kSize * kSize; ++i) {
      kernel.coefficients[i * kernel.blocks + block] = results[i / kSize][i % kSize];
    }
  });
}

}  // namespace

using Butterfly4 = bench::Transform<4, Form::Butterfly>;
using MatrixRows4 = bench::Transform<4, Form::MatrixRows>;
using Matrix4 = bench::Transform<4, Form::Matrix>;
using Butterfly8 = bench::Transform<8, Form::Butterfly>;
using MatrixRows8 = bench::Transform<8, Form::MatrixRows>;
using Matrix8 = bench::Transform<8, Form::Matrix>;

WARP_KERNEL(Butterfly4, NoScratch, (transform<4, Form::Butterfly>))
WARP_KERNEL(MatrixRows4, NoScratch, (transform<4, Form::MatrixRows>))
WARP_KERNEL(Matrix4, NoScratch, (transform<4, Form::Matrix>))
WARP_KERNEL(Butterfly8, NoScratch, (transform<8, Form::Butterfly>))
WARP_KERNEL(MatrixRows8, NoScratch, (transform<8, Form::MatrixRows>))
WARP_KERNEL(Matrix8, NoScratch, (transform<8, Form::Matrix>))

}  // namespace cudah264
