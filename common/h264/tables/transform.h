// The integer transforms, scans and scales of 8.5, and the forward transforms that they invert.
#pragma once

#include "common/support/portable.h"

namespace cudah264::h264 {

// 6.4.3, in samples.
PORTABLE constexpr int block_x(int luma4x4_index) {
  return 4 * (luma4x4_index & 1) + 2 * (luma4x4_index & 4);
}
PORTABLE constexpr int block_y(int luma4x4_index) { return 2 * (luma4x4_index & 2) + (luma4x4_index & 8); }
PORTABLE constexpr int block_index(int column, int row) {
  return (column & 1) + 2 * (row & 1) + 2 * (column & 2) + 4 * (row & 2);
}

// The place in the zig-zag scan (8.5.6, 8.5.7) of a coefficient of an n by n block.
PORTABLE constexpr int scan_position(int n, int x, int y) {
  const bool far = x + y >= n;  // The second half mirrors the first.
  const int u = far ? n - 1 - x : x;
  const int v = far ? n - 1 - y : y;
  const int position = (u + v) * (u + v + 1) / 2 + ((u + v) % 2 != 0 ? v : u);
  return far ? n * n - 1 - position : position;
}

// Table 8-15
PORTABLE int chroma_qp(int luma_qp, int offset) {
  static constexpr uint8_t kFrom30[22] = {29, 30, 31, 32, 32, 33, 34, 34, 35, 35, 36,
                                          36, 37, 37, 37, 38, 38, 38, 39, 39, 39, 39};
  const int index = clip3(0, 51, luma_qp + offset);
  return index < 30 ? index : kFrom30[index - 30];
}

// `inverse` is normAdjust of 8.5.9; `forward` undoes it and the transforms' gain, in 15 or 16 fraction bits.
struct alignas(4) Scale {
  uint16_t forward;
  uint16_t inverse;
};

// By how many of a coefficient's two coordinates are odd.
PORTABLE Scale scale_4x4(int qp_rem, int odd) {
  static constexpr Scale kScales[6][3] = {
      {{13107, 10}, {8066, 13}, {5243, 16}}, {{11916, 11}, {7490, 14}, {4660, 18}},
      {{10082, 13}, {6554, 16}, {4194, 20}}, {{9362, 14}, {5825, 18}, {3647, 23}},
      {{8192, 16}, {5243, 20}, {3355, 25}},  {{7282, 18}, {4559, 23}, {2893, 29}}};
  return kScales[qp_rem][odd];
}

PORTABLE Scale scale_8x8(int qp_rem, int x, int y) {
  static constexpr Scale kScales[6][6] = {
      {{13107, 20}, {11428, 18}, {20972, 32}, {12222, 19}, {16777, 25}, {15481, 24}},
      {{11916, 22}, {10826, 19}, {19174, 35}, {11058, 21}, {14980, 28}, {14290, 26}},
      {{10082, 26}, {8943, 23}, {15978, 42}, {9675, 24}, {12710, 33}, {11985, 31}},
      {{9362, 28}, {8228, 25}, {14913, 45}, {8931, 26}, {11984, 35}, {11259, 33}},
      {{8192, 32}, {7346, 28}, {13159, 51}, {7740, 30}, {10486, 40}, {9777, 38}},
      {{7282, 36}, {6428, 32}, {11570, 58}, {6830, 34}, {9118, 46}, {8640, 43}}};
  const int classes = y % 2 != 0 ? 0x1513 : y % 4 == 0 ? 0x3430 : 0x5254;  // A digit for each x % 4.
  return kScales[qp_rem][(classes >> (4 * (x & 3))) & 7];
}

PORTABLE void forward_4(int& a, int& b, int& c, int& d) {
  const int outer_sum = a + d;
  const int inner_sum = b + c;
  const int outer_difference = a - d;
  const int inner_difference = b - c;
  a = outer_sum + inner_sum;
  b = 2 * outer_difference + inner_difference;
  c = outer_sum - inner_sum;
  d = outer_difference - 2 * inner_difference;
}

// 8.5.12.2
PORTABLE void inverse_4(int& a, int& b, int& c, int& d) {
  const int e0 = a + c;
  const int e1 = a - c;
  const int e2 = (b >> 1) - d;
  const int e3 = b + (d >> 1);
  a = e0 + e3;
  b = e1 + e2;
  c = e1 - e2;
  d = e0 - e3;
}

// The transpose of inverse_8's flow graph.
PORTABLE void forward_8(int (&v)[8]) {
  const int f0 = v[0] + v[7], f2 = v[1] + v[6], f4 = v[2] + v[5], f6 = v[3] + v[4];
  const int f7 = v[0] - v[7], f5 = v[1] - v[6], f3 = v[2] - v[5], f1 = v[3] - v[4];
  const int e0 = f0 + f6, e2 = f2 + f4, e4 = f2 - f4, e6 = f0 - f6;
  const int e1 = f1 - (f7 >> 2), e3 = f3 + (f5 >> 2), e5 = (f3 >> 2) - f5, e7 = f7 + (f1 >> 2);
  v[0] = e0 + e2;
  v[4] = e0 - e2;
  v[2] = e6 + (e4 >> 1);
  v[6] = (e6 >> 1) - e4;
  v[1] = e3 - e5 + e7 + (e7 >> 1);
  v[3] = e7 - e1 - e3 - (e3 >> 1);
  v[5] = e1 + e7 + e5 + (e5 >> 1);
  v[7] = e3 + e5 - e1 - (e1 >> 1);
}

// Eight times forward_8's matrix: frequency u at sample x.
PORTABLE constexpr int basis_8(int u, int x) {
  constexpr int kFirstHalf[8][4] = {{8, 8, 8, 8},   {12, 10, 6, 3},  {8, 4, -4, -8}, {10, -3, -12, -6},
                                    {8, -8, -8, 8}, {6, -12, 3, 10}, {4, -8, 8, -4}, {3, -6, 10, -12}};
  return x < 4 ? kFirstHalf[u][x] : (u % 2 == 0 ? 1 : -1) * kFirstHalf[u][7 - x];
}

// 8.5.13
PORTABLE void inverse_8(int (&v)[8]) {
  const int e0 = v[0] + v[4], e2 = v[0] - v[4], e4 = (v[2] >> 1) - v[6], e6 = v[2] + (v[6] >> 1);
  const int e1 = -v[3] + v[5] - v[7] - (v[7] >> 1), e3 = v[1] + v[7] - v[3] - (v[3] >> 1);
  const int e5 = -v[1] + v[7] + v[5] + (v[5] >> 1), e7 = v[3] + v[5] + v[1] + (v[1] >> 1);
  const int f0 = e0 + e6, f2 = e2 + e4, f4 = e2 - e4, f6 = e0 - e6;
  const int f1 = e1 + (e7 >> 2), f3 = e3 + (e5 >> 2), f5 = (e3 >> 2) - e5, f7 = e7 - (e1 >> 2);
  v[0] = f0 + f7;
  v[1] = f2 + f5;
  v[2] = f4 + f3;
  v[3] = f6 + f1;
  v[4] = f6 - f1;
  v[5] = f4 - f3;
  v[6] = f2 - f5;
  v[7] = f0 - f7;
}

}  // namespace cudah264::h264
