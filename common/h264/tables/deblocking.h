// The deblocking filter for one line of samples across one edge (8.7.2).
#pragma once

#include "common/support/portable.h"

namespace cudah264::h264 {

struct alignas(8) EdgeThresholds {
  uint8_t alpha;
  uint8_t beta;
  uint8_t tc0[3];  // By boundary strength, from 1.
};

// Tables 8-16 and 8-17, for an indexA that equals indexB. Below 16 nothing is filtered.
inline constexpr int kFirstFilteredIndex = 16;
PORTABLE const EdgeThresholds& edge_thresholds(int index) {
  static constexpr EdgeThresholds kTable[36] = {
      {4, 2, {0, 0, 0}},      {4, 2, {0, 0, 1}},       {5, 2, {0, 0, 1}},       {6, 3, {0, 0, 1}},
      {7, 3, {0, 0, 1}},      {8, 3, {0, 1, 1}},       {9, 3, {0, 1, 1}},       {10, 4, {1, 1, 1}},
      {12, 4, {1, 1, 1}},     {13, 4, {1, 1, 1}},      {15, 6, {1, 1, 1}},      {17, 6, {1, 1, 2}},
      {20, 7, {1, 1, 2}},     {22, 7, {1, 1, 2}},      {25, 8, {1, 1, 2}},      {28, 8, {1, 2, 3}},
      {32, 9, {1, 2, 3}},     {36, 9, {2, 2, 3}},      {40, 10, {2, 2, 4}},     {45, 10, {2, 3, 4}},
      {50, 11, {2, 3, 4}},    {56, 11, {3, 3, 5}},     {63, 12, {3, 4, 6}},     {71, 12, {3, 4, 6}},
      {80, 13, {4, 5, 7}},    {90, 13, {4, 5, 8}},     {101, 14, {4, 6, 9}},    {113, 14, {5, 7, 10}},
      {127, 15, {6, 8, 11}},  {144, 15, {6, 8, 13}},   {162, 16, {7, 10, 14}},  {182, 16, {8, 11, 16}},
      {203, 17, {9, 12, 18}}, {226, 17, {10, 13, 20}}, {255, 18, {11, 15, 23}}, {255, 18, {13, 17, 25}}};
  return kTable[index - kFirstFilteredIndex];
}

// 8.7.2.4, for the side whose samples s0, s1, s2 lie `step` apart from `at`. t0 and t1 lie across the edge.
PORTABLE void filter_side_strongly(uint8_t* at, int step, int s0, int s1, int s2, int t0, int t1,
                                   bool smooth) {
  if (!smooth) {
    at[0] = static_cast<uint8_t>((2 * s1 + s0 + t1 + 2) >> 2);
    return;
  }
  const int s3 = at[3 * step];
  const int middle = s1 + s0 + t0;
  at[0] = static_cast<uint8_t>((s2 + 2 * middle + t1 + 4) >> 3);
  at[step] = static_cast<uint8_t>((s2 + middle + 2) >> 2);
  at[2 * step] = static_cast<uint8_t>((2 * s3 + 3 * s2 + middle + 4) >> 3);
}

// `q` points at q0, and q1 lies `step` further. `strength` is 1 to 4.
PORTABLE void filter_line(uint8_t* q, int step, int strength, const EdgeThresholds& limits, bool chroma) {
  uint8_t* p = q - step;
  const int p0 = p[0], p1 = p[-step], p2 = p[-2 * step];
  const int q0 = q[0], q1 = q[step], q2 = q[2 * step];
  const int alpha = limits.alpha;
  const int beta = limits.beta;
  if (magnitude(p0 - q0) >= alpha || greater(magnitude(p1 - p0), magnitude(q1 - q0)) >= beta) return;
  const bool p_flat = !chroma && magnitude(p2 - p0) < beta;
  const bool q_flat = !chroma && magnitude(q2 - q0) < beta;
  if (strength == 4) {
    const bool small_step = magnitude(p0 - q0) < (alpha >> 2) + 2;
    filter_side_strongly(p, -step, p0, p1, p2, q0, q1, p_flat && small_step);
    filter_side_strongly(q, step, q0, q1, q2, p0, p1, q_flat && small_step);
    return;
  }
  const int tc0 = limits.tc0[strength - 1];
  const int tc = tc0 + (chroma ? 1 : int{p_flat} + int{q_flat});
  const int delta = clip3(-tc, tc, ((q0 - p0) * 4 + (p1 - q1) + 4) >> 3);
  const int middle = (p0 + q0 + 1) >> 1;
  p[0] = static_cast<uint8_t>(clip_sample(p0 + delta));
  q[0] = static_cast<uint8_t>(clip_sample(q0 - delta));
  if (p_flat) p[-step] = static_cast<uint8_t>(p1 + clip3(-tc0, tc0, (p2 + middle - 2 * p1) >> 1));
  if (q_flat) q[step] = static_cast<uint8_t>(q1 + clip3(-tc0, tc0, (q2 + middle - 2 * q1) >> 1));
}

}  // namespace cudah264::h264
