#pragma once

#include <cstdint>

namespace cudah264 {

// Zeroes several arrays of one length.
struct ClearEach {
  static constexpr const char* kName = "clear";
  static constexpr int kMostArrays = 48;
  static constexpr int kItemsPerArray = 8;
  uint32_t* arrays[kMostArrays];
  int length;
};

}  // namespace cudah264
