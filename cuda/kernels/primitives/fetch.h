#pragma once

#include <cstdint>

namespace cudah264 {

// Copies a small image from pinned memory. Unlike Queue::copy(), one launch can do that for many.
struct Fetch {
  static constexpr const char* kName = "copy";
  static constexpr int kItemBytes = 2048;
  uint8_t* to;
  const uint8_t* from;
  int bytes;  // All three are multiples of 16.

  [[nodiscard]] int items() const { return (bytes + kItemBytes - 1) / kItemBytes; }
};

}  // namespace cudah264
