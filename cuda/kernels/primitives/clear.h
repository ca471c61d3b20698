#pragma once

#include <cstdint>

namespace cudah264 {

// Unlike Queue::clear(), this travels with the kernels after it, which saves a call of the driver.
struct Clear {
  static constexpr const char* kName = "clear";
  static constexpr int kItems = 128;
  uint8_t* memory;
  int bytes;  // Both are multiples of 16.
};

}  // namespace cudah264
