// The forward transforms in several forms that give the same coefficients.
#pragma once

#include <cstdint>

#include "common/support/portable.h"

namespace cudah264::bench {

enum class Form {
  Butterfly,   // Unpack, subtract, and then the fast algorithm along rows and columns.
  MatrixRows,  // Rows as four-byte dot products, which need no unpacking; columns by the fast algorithm.
  Matrix,      // Rows likewise, and columns as a plain matrix product.
};

// Sample n of frequency k. The 8x8 matrix is eight times the transform's, which makes it whole.
template <int kSize>
PORTABLE constexpr int transform_matrix(int k, int n) {
  constexpr int kLeftOf4[4][2] = {{1, 1}, {2, 1}, {1, -1}, {1, -2}};
  constexpr int kLeftOf8[8][4] = {{8, 8, 8, 8},   {12, 10, 6, 3},  {8, 4, -4, -8}, {10, -3, -12, -6},
                                  {8, -8, -8, 8}, {6, -12, 3, 10}, {4, -8, 8, -4}, {3, -6, 10, -12}};
  const int left = lesser(n, kSize - 1 - n);
  const int value = kSize == 4 ? kLeftOf4[k % 4][left % 2] : kLeftOf8[k][left];
  return left != n && k % 2 == 1 ? -value : value;
}

// A lane takes a block. So that arithmetic and not memory is timed, it transforms the residual `rounds`
// times, with the round's number xored into every sample, and stores the xor of the results.
template <int kSize, Form kForm>
struct Transform {
  static constexpr const char* kName = "transform";

  const uint32_t* source;  // By quad, then by block.
  const uint32_t* prediction;
  int* coefficients;  // By coefficient, then by block.
  int blocks;         // A multiple of 32.
  int rounds;
};

}  // namespace cudah264::bench
