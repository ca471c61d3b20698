// The words of warp.h on the GPU.
#pragma once

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")

namespace cudah264 {
inline namespace gpu {

inline constexpr unsigned kAllLanes = 0xffffffff;

template <class T>
struct Lanes {
  T value;
  DEVICE T& operator[](int) { return value; }
  DEVICE const T& operator[](int) const { return value; }
};

DEVICE int own_lane() { return static_cast<int>(threadIdx.x % kLanes); }

template <class F>
DEVICE void each_lane(F body) {
  __syncwarp();
  body(own_lane());
  __syncwarp();
}

template <class F>
DEVICE auto per_lane(F body) {
  return Lanes<decltype(body(0))>{body(own_lane())};
}

template <int kWarps, class F>
DEVICE void each_warp(F body) {
  __syncthreads();
  body(static_cast<int>(__shfl_sync(kAllLanes, threadIdx.x / kLanes, 0)));
  __syncthreads();
}

template <class F>
DEVICE void first_warp(F body) {
  if (threadIdx.x < kLanes) body();
}

template <class T>
DEVICE T from_lane(const Lanes<T>& values, int lane) {
  return __shfl_sync(kAllLanes, values.value, lane);
}

template <class T, class F>
DEVICE Lanes<T> shuffle(const Lanes<T>& values, F source) {
  return {__shfl_sync(kAllLanes, values.value, source(own_lane()))};
}

template <class F>
DEVICE uint32_t ballot(F predicate) {
  return __ballot_sync(kAllLanes, predicate(own_lane()));
}

template <int kGroup, class T>
DEVICE Lanes<T> group_sum(Lanes<T> values) {
  UNROLL for (int step = 1; step < kGroup; step *= 2) {
    values.value += __shfl_xor_sync(kAllLanes, values.value, step);
  }
  return values;
}

template <int kGroup, class T>
DEVICE Lanes<T> group_minimum(Lanes<T> values) {
  UNROLL for (int step = 1; step < kGroup; step *= 2) {
    values.value = lesser(values.value, __shfl_xor_sync(kAllLanes, values.value, step));
  }
  return values;
}

template <class T>
DEVICE T sum(const Lanes<T>& values) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kAllLanes, values.value);
#else
  return group_sum<kLanes>(values).value;
#endif
}

template <class T>
DEVICE T minimum(const Lanes<T>& values) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(kAllLanes, values.value);
#else
  return group_minimum<kLanes>(values).value;
#endif
}

DEVICE int sad4(uint32_t a, uint32_t b, int total) {
  int result;
  asm("vabsdiff4.u32.u32.u32.add %0, %1, %2, %3;" : "=r"(result) : "r"(a), "r"(b), "r"(total));
  return result;
}

DEVICE int distance(int a, int b) { return static_cast<int>(__sad(a, b, 0)); }

DEVICE int sad8(Bytes8 a, Bytes8 b, int total) { return sad4(a.high, b.high, sad4(a.low, b.low, total)); }

DEVICE int dot4(uint32_t bytes, uint32_t signed_bytes, int total) {
  int result;
  asm("dp4a.u32.s32 %0, %1, %2, %3;" : "=r"(result) : "r"(bytes), "r"(signed_bytes), "r"(total));
  return result;
}

DEVICE int times_byte(int factor, uint32_t bytes, int index, int total) {
  const uint32_t factors = static_cast<uint32_t>(factor) << (16 * (index % 2));
  const auto start = static_cast<uint32_t>(total);
  return static_cast<int>(index < 2 ? __dp2a_lo(factors, bytes, start) : __dp2a_hi(factors, bytes, start));
}

DEVICE uint32_t clip4(int a, int b, int c, int d) {
  // Each instruction shifts its last operand up by two bytes, and puts its first above its second.
  uint32_t high;
  uint32_t result;
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, 0;" : "=r"(high) : "r"(d), "r"(c));
  asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(result) : "r"(b), "r"(a), "r"(high));
  return result;
}

DEVICE uint32_t average4(uint32_t a, uint32_t b) { return (a | b) - (((a ^ b) & 0xfefefefe) >> 1); }
DEVICE uint32_t bytes_from(uint32_t low, uint32_t high, int first) {
  return __funnelshift_r(low, high, 8 * first);
}

DEVICE int count_bits(uint32_t word) { return __popc(word); }
DEVICE int highest_bit(uint32_t word) {
  int index;
  asm("bfind.u32 %0, %1;" : "=r"(index) : "r"(word));
  return index;
}
DEVICE int lowest_bit(uint32_t word) { return __ffs(word) - 1; }

template <class T>
DEVICE T load(const void* address) {
  return *static_cast<const T*>(address);
}
template <class T>
DEVICE void store(void* address, const T& value) {
  *static_cast<T*>(address) = value;
}

}  // namespace gpu
}  // namespace cudah264
