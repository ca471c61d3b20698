// Makes 8-bit 4:2:0 or 4:4:4 of RGB whose channels lie anywhere in memory, as a tensor's do.
#pragma once

#include <cstddef>

#include "cuda/kernels/ingest/convert.h"

namespace cudah264 {

enum class SampleType { Byte, Word, Float16, Bfloat16, Float32 };

PORTABLE constexpr int bytes_of(SampleType type) {
  return type == SampleType::Byte ? 1 : type == SampleType::Float32 ? 4 : 2;
}
PORTABLE constexpr bool is_float(SampleType type) { return type >= SampleType::Float16; }

// The fields of a float type.
PORTABLE constexpr int fraction_bits(SampleType type) {
  return type == SampleType::Float16 ? 10 : type == SampleType::Bfloat16 ? 7 : 23;
}
PORTABLE constexpr int exponent_bias(SampleType type) { return type == SampleType::Float16 ? 15 : 127; }
PORTABLE constexpr int infinity_bits(SampleType type) {
  return (2 * exponent_bias(type) + 1) << fraction_bits(type);
}

// The samples of R, G or B. The pointer and both distances are multiples of a sample's size.
struct ColourChannel {
  const uint8_t* origin;
  ptrdiff_t stride;
  ptrdiff_t step;
};

// How a float becomes a fine level, which is a 256th of a step of an 8-bit sample. It is first made a
// fixed-point number, in a unit chosen so that black and white just fit in kFixedBits and a sign.
struct FloatScale {
  static constexpr int kFixedBits = 30;
  static constexpr int kWhiteLevel = 255 * 256;

  int top_exponent;  // The greatest exponent field that fits.
  int black;
  int white;
  int shift;      // The distance from black, shifted left by this,
  uint32_t gain;  // and multiplied by this, has the fine level in its upper word.
};

// A float's rank is its bits without the sign, negated where it is negative, so ranks are ordered as floats
// are. What is not a number ranks above infinity.
struct RankRange {
  int lowest;
  int highest;
};

// Where items gather the range. It is zero between launches: the last item hands it over and resets it.
struct RankTally {
  uint32_t depth;   // How far the lowest rank is below the greatest int.
  uint32_t height;  // How far the highest is above the negative of that.
  uint32_t finished_items;
};

struct ConvertRgb {
  static constexpr const char* kName = "convert-rgb";
  using Tiles = Tiling<128, 4>;  // Of luma. An item also makes the chroma there.

  SampleType type;
  ColourChannel channels[3];
  // 1 where each channel's samples adjoin, and 3 or 4 where pixels of so many samples do and begin with the
  // channels in order. Those are read four pixels at a time. Otherwise it is 0.
  int pixel_samples;
  Extent size;  // Of the image. Beyond it, `out` repeats the last column and row.

  // By plane of `out`, and then by channel. These and the taps are as in Component.
  int weights[3][3];
  int biases[3];
  int column_taps[3];
  int row_taps[4];
  Picture out;

  // These three are for floats alone.
  FloatScale scale;
  RankTally* tally;
  RankRange* range;

  [[nodiscard]] PORTABLE int items() const { return Tiles::count_in(extent_of(out)); }
};

}  // namespace cudah264
