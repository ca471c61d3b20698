// One direction of a blur whose reach grows with the distance from the nearest of some boxes.
#pragma once

#include "cuda/kernels/primitives/tiles.h"

namespace cudah264 {

struct BackgroundBlur {
  static constexpr const char* kName = "blur";
  static constexpr int kMaxBoxes = 64;
  using Tiles = Tiling<128, 4>;

  // In luma samples. The right and bottom edges lie outside it.
  struct Box {
    int16_t left;
    int16_t top;
    int16_t right;
    int16_t bottom;
  };

  Picture in;
  Picture out;
  bool vertical;
  int full_reach;     // In sixteenths of a luma sample.
  int full_distance;  // From a box to where the reach is full, in luma samples.
  int box_count;
  Box boxes[kMaxBoxes];

  [[nodiscard]] int items() const { return Tiles::count(out); }
};

}  // namespace cudah264
