// What lets one function serve the host and the GPU.
//
// Such a function keeps a table as a `static constexpr` aggregate with an initialiser. With no warning, nvcc
// fills one that has a constructor with zeros.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define PORTABLE __host__ __device__ __forceinline__
#else
#define PORTABLE inline
#endif

namespace cudah264 {

// The standard library's versions of these are host functions.
template <class T>
PORTABLE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
PORTABLE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
PORTABLE constexpr int clip3(int low, int high, int value) { return lesser(greater(value, low), high); }
PORTABLE constexpr int clip_sample(int value) { return clip3(0, 255, value); }
PORTABLE constexpr int magnitude(int value) { return value < 0 ? -value : value; }
PORTABLE constexpr int divide_up(int value, int divisor) { return (value + divisor - 1) / divisor; }
PORTABLE constexpr int round_up(int value, int multiple) { return divide_up(value, multiple) * multiple; }

}  // namespace cudah264
