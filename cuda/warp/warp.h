// The vocabulary that kernels are written in. gpu.h and cpu.h each define its basic words.
//
// A kernel's own statements are uniform: every lane of the GPU's warp runs them alike, and the CPU runs them
// once. They may read memory but not write it. What differs by lane happens in the function passed to
//
//   each_lane(f)      f(lane) for 32 lanes in any order. Memory written is visible to the warp afterwards.
//   per_lane(f)       The same for an f that writes no memory; gives the results as Lanes<T>.
//   once(f)           f() in one lane.
//   each_warp<N>(f)   f(warp) for a team's warps in any order, with barriers before and after.
//   first_warp(f)     f() in one warp of a team, with no barrier.
//
// Inside f, a Lanes<T> may be indexed by f's own lane alone. These are called from uniform code:
//
//   from_lane(v, i)            Lane i's value.
//   shuffle(v, f)              In each lane, the value of lane f(lane).
//   ballot(f)                  Bit i is f(i).
//   sum(v), minimum(v)         Over the warp.
//   group_sum<N>(v), group_minimum<N>(v)   Over each N adjacent lanes, in all of them.
//
// These work anywhere in a lane:
//
//   sad4(a, b, sum), sad8, dot4(bytes, signed_bytes, sum), average4(a, b)
//   distance(a, b)                            magnitude(a - b) in one step.
//   bytes_from(low, high, first)              Four of the eight bytes, from the one that `first` & 3 names.
//   times_byte(factor, bytes, index, sum)     sum + factor * byte_of(bytes, index), for a factor of 16 bits.
//   clip4(a, b, c, d)                         pack4() of the values, each clipped to a sample's range.
//   load<T>(address), store(address, value)   The address is aligned for T.
//   count_bits, highest_bit, lowest_bit
//
// atomics.h has the words by which warps meet.
#pragma once

#include <cstdint>

#include "common/support/portable.h"
#include "cuda/warp/kernel_entry.h"

namespace cudah264 {

// Eight and sixteen samples, moved as one.
struct alignas(8) Bytes8 {
  uint32_t low;
  uint32_t high;
};
struct alignas(16) Bytes16 {
  uint32_t words[4];
};

}  // namespace cudah264

#ifdef __CUDACC__
#include "cuda/warp/gpu.h"
#else
#include "cuda/warp/cpu.h"
#endif

namespace cudah264 {

template <class F>
DEVICE void once(F body) {
  each_lane([&](int lane) {
    if (lane == 0) body();
  });
}

// body(i) for i from 0 to count - 1, shared among the lanes.
template <class F>
DEVICE void each_index(int count, F body) {
  each_lane([&](int lane) {
    for (int i = lane; i < count; i += kLanes) body(i);
  });
}

template <class T>
DEVICE Lanes<T> shuffle_xor(const Lanes<T>& values, int mask) {
  return shuffle(values, [&](int lane) { return lane ^ mask; });
}

// In each lane, the sum of its group's values up to and including its own.
template <int kGroup>
DEVICE Lanes<int> running_sum(Lanes<int> values) {
  UNROLL for (int step = 1; step < kGroup; step *= 2) {
    const auto earlier = shuffle(values, [&](int lane) { return lane - step; });
    values = per_lane([&](int lane) { return values[lane] + (lane % kGroup >= step ? earlier[lane] : 0); });
  }
  return values;
}

DEVICE int byte_of(uint32_t word, int index) { return static_cast<int>((word >> (8 * index)) & 255); }
DEVICE int byte_of(Bytes8 bytes, int index) { return byte_of(index < 4 ? bytes.low : bytes.high, index % 4); }

DEVICE constexpr uint32_t pack4(int a, int b, int c, int d) {
  return static_cast<uint32_t>(a & 255) | static_cast<uint32_t>(b & 255) << 8 |
         static_cast<uint32_t>(c & 255) << 16 | static_cast<uint32_t>(d & 255) << 24;
}

// The same for dot4()'s constants in an unrolled loop, where nvcc folds a sum but leaves pack4() to the GPU.
DEVICE constexpr uint32_t weights4(int a, int b, int c, int d) {
  return static_cast<uint32_t>(a & 255) + (static_cast<uint32_t>(b & 255) << 8) +
         (static_cast<uint32_t>(c & 255) << 16) + (static_cast<uint32_t>(d & 255) << 24);
}

}  // namespace cudah264
