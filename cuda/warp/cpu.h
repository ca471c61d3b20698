// The words of warp.h on the CPU, where lanes run one after another.
#pragma once

#include <bit>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define DEVICE inline
#define UNROLL
#define NO_UNROLL

namespace cudah264 {
inline namespace cpu {

// Set by the executor for each item. Other than 0, it reorders lanes and warps and fills scratch with noise.
inline thread_local uint32_t disorder = 0;

inline void poison(void* memory, size_t bytes) {
  if (disorder != 0) std::memset(memory, static_cast<int>(disorder >> 8), bytes);
}

template <class T>
struct Lanes {
  T values[kLanes];
  T& operator[](int lane) { return values[lane]; }
  const T& operator[](int lane) const { return values[lane]; }
};

template <class F>
void each_lane(F body) {
  const int flip = static_cast<int>(disorder % kLanes);
  for (int lane = 0; lane < kLanes; ++lane) body(lane ^ flip);
}

template <class F>
auto per_lane(F body) {
  Lanes<decltype(body(0))> results;
  for (int lane = 0; lane < kLanes; ++lane) results[lane] = body(lane);
  return results;
}

template <int kWarps, class F>
void each_warp(F body) {
  const int first = static_cast<int>(disorder % kWarps);
  for (int warp = 0; warp < kWarps; ++warp) body((first + warp) % kWarps);
}

template <class F>
void first_warp(F body) {
  body();
}

template <class T>
T from_lane(const Lanes<T>& values, int lane) {
  return values[lane];
}

template <class T, class F>
Lanes<T> shuffle(const Lanes<T>& values, F source) {
  return per_lane([&](int lane) { return values[source(lane) & (kLanes - 1)]; });
}

template <class F>
uint32_t ballot(F predicate) {
  uint32_t bits = 0;
  for (int lane = 0; lane < kLanes; ++lane) bits |= (predicate(lane) ? 1U : 0U) << lane;
  return bits;
}

template <int kGroup, class T, class F>
Lanes<T> reduce_groups(const Lanes<T>& values, F combine) {
  Lanes<T> results;
  for (int first = 0; first < kLanes; first += kGroup) {
    T result = values[first];
    for (int i = 1; i < kGroup; ++i) result = combine(result, values[first + i]);
    for (int i = 0; i < kGroup; ++i) results[first + i] = result;
  }
  return results;
}

template <int kGroup, class T>
Lanes<T> group_sum(const Lanes<T>& values) {
  return reduce_groups<kGroup>(values, [](T a, T b) { return a + b; });
}
template <int kGroup, class T>
Lanes<T> group_minimum(const Lanes<T>& values) {
  return reduce_groups<kGroup>(values, [](T a, T b) { return lesser(a, b); });
}
template <class T>
T sum(const Lanes<T>& values) {
  return group_sum<kLanes>(values)[0];
}
template <class T>
T minimum(const Lanes<T>& values) {
  return group_minimum<kLanes>(values)[0];
}

inline int sad4(uint32_t a, uint32_t b, int total) {
#ifdef __SSE2__
  return total + _mm_cvtsi128_si32(_mm_sad_epu8(_mm_cvtsi32_si128(static_cast<int>(a)),
                                                _mm_cvtsi32_si128(static_cast<int>(b))));
#else
  for (int shift = 0; shift < 32; shift += 8) {
    total += magnitude(static_cast<uint8_t>(a >> shift) - static_cast<uint8_t>(b >> shift));
  }
  return total;
#endif
}

inline int distance(int a, int b) { return magnitude(a - b); }

inline int sad8(Bytes8 a, Bytes8 b, int total) {
#if defined(__SSE2__) && defined(__x86_64__)
  const auto wide = [](Bytes8 bytes) { return _mm_cvtsi64_si128(std::bit_cast<int64_t>(bytes)); };
  return total + _mm_cvtsi128_si32(_mm_sad_epu8(wide(a), wide(b)));
#else
  return sad4(a.high, b.high, sad4(a.low, b.low, total));
#endif
}

[[gnu::always_inline]] inline int dot4(uint32_t bytes, uint32_t signed_bytes, int total) {
  const auto term = [&](int shift) {
    return static_cast<uint8_t>(bytes >> shift) * static_cast<int8_t>(signed_bytes >> shift);
  };
  return total + term(0) + term(8) + term(16) + term(24);
}

inline int times_byte(int factor, uint32_t bytes, int index, int total) {
  return total + static_cast<uint16_t>(factor) * static_cast<uint8_t>(bytes >> (8 * index));
}

inline uint32_t clip4(int a, int b, int c, int d) {
  const auto sample = [](int value) { return static_cast<uint32_t>(clip_sample(value)); };
  return sample(a) | sample(b) << 8 | sample(c) << 16 | sample(d) << 24;
}

inline uint32_t average4(uint32_t a, uint32_t b) { return (a | b) - (((a ^ b) & 0xfefefefe) >> 1); }
inline uint32_t bytes_from(uint32_t low, uint32_t high, int first) {
  return static_cast<uint32_t>((uint64_t{high} << 32 | low) >> (8 * (first & 3)));
}

inline int count_bits(uint32_t word) { return std::popcount(word); }
inline int highest_bit(uint32_t word) { return 31 - std::countl_zero(word); }
inline int lowest_bit(uint32_t word) { return std::countr_zero(word); }

// The GPU needs `address` aligned for T, which a sanitized build checks in its place.
template <class T>
void check_alignment([[maybe_unused]] const void* address) {
#ifdef __SANITIZE_ADDRESS__
  if (reinterpret_cast<uintptr_t>(address) % alignof(T) != 0) __builtin_trap();
#endif
}
template <class T>
T load(const void* address) {
  check_alignment<T>(address);
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}
template <class T>
void store(void* address, const T& value) {
  check_alignment<T>(address);
  std::memcpy(address, &value, sizeof value);
}

}  // namespace cpu
}  // namespace cudah264
