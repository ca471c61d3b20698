// Writes the bits of a raw byte sequence payload (7.2).
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

#include "common/h264/entropy/syntax_values.h"

namespace cudah264::h264 {

inline uint64_t big_endian(uint64_t value) {
  return std::endian::native == std::endian::little ? __builtin_bswap64(value) : value;
}

inline void store_big_endian(uint8_t* at, uint64_t value) {
  value = big_endian(value);
  std::memcpy(at, &value, sizeof value);
}

// Reads `count` bits, from 1 to 56, that were written with store_big_endian().
inline uint64_t bits_at(const uint8_t* bytes, size_t first, int count) {
  uint64_t word = 0;
  std::memcpy(&word, bytes + first / 8, sizeof word);
  return big_endian(word) << first % 8 >> (64 - count);
}

// Memory that is never cleared, and that one writer after another may use.
struct RbspStorage {
  std::unique_ptr<uint8_t[]> bytes;
  size_t capacity = 0;
};

// Nothing checks for room as bits are written: reserve() comes first. Small enough to be copied into
// registers for a hot loop, and copied back.
class BitWriter {
 public:
  static constexpr size_t kInitialRoom = 4096;  // More than any header takes.
  static constexpr int kMostBits = 56;

  explicit BitWriter(RbspStorage& storage) : storage_(&storage), next_(storage.bytes.get()) {
    reserve(kInitialRoom);
  }

  void reserve(size_t more_bytes) {
    const size_t used = bytes().size();
    const size_t needed = used + more_bytes + sizeof pending_;
    if (needed <= storage_->capacity) return;
    const size_t capacity = needed + used;
    auto larger = std::make_unique_for_overwrite<uint8_t[]>(capacity);
    std::copy_n(storage_->bytes.get(), used, larger.get());
    *storage_ = {std::move(larger), capacity};
    next_ = storage_->bytes.get() + used;
  }

  // u(n), for up to kMostBits. `value` has no bit above them.
  void put(uint64_t value, int bits) {
    pending_ = (pending_ << bits) | value;
    pending_bits_ += bits;
    store_big_endian(next_, std::rotr(pending_, pending_bits_));
    next_ += pending_bits_ >> 3;
    pending_bits_ &= 7;
  }
  void flag(bool value) { put(value ? 1 : 0, 1); }
  // Some of the bits that another writer, which ended aligned, left in its storage.
  void put_from(const RbspStorage& storage, size_t first_bit, size_t end_bit) {
    for (size_t bit = first_bit; bit < end_bit; bit += kMostBits) {
      const auto count = static_cast<int>(std::min<size_t>(kMostBits, end_bit - bit));
      put(bits_at(storage.bytes.get(), bit, count), count);
    }
  }

  // 9.1, for values below 2^27.
  void ue(uint32_t value) { put(value + 1, ue_bits(value)); }
  static int ue_bits(uint32_t value) { return 63 - 2 * std::countl_zero(value + 1); }
  void se(int value) { ue(signed_code_number(value)); }

  void align_with_zeros() { put(0, -pending_bits_ & 7); }
  void align_with_ones() { put(0xFF >> (8 - (-pending_bits_ & 7)), -pending_bits_ & 7); }
  void trailing_bits() {
    flag(true);
    align_with_zeros();
  }

  // These need a byte-aligned writer.
  void put_bytes(std::span<const uint8_t> data) { next_ = std::copy(data.begin(), data.end(), next_); }
  [[nodiscard]] uint8_t* position() const { return next_; }
  void advance_to(uint8_t* position) { next_ = position; }

  // The whole bytes so far.
  [[nodiscard]] std::span<const uint8_t> bytes() const { return {storage_->bytes.get(), next_}; }
  [[nodiscard]] size_t bits() const { return 8 * bytes().size() + pending_bits_; }

 private:
  RbspStorage* storage_;
  uint8_t* next_;
  uint64_t pending_ = 0;  // Its lowest pending_bits_ begin the byte at next_.
  int pending_bits_ = 0;
};

}  // namespace cudah264::h264
