// Makes 16-bit BT.709 R'G'B' of a PQ or HLG image.
#pragma once

#include "cuda/kernels/ingest/convert_rgb.h"

namespace cudah264 {

// Light is linear, and this much of it is SDR's white. PQ's 10,000 nits fit an int in any primaries.
inline constexpr int kLightBits = 24;

// A function of light, as points that lie evenly within each octave, with straight lines between them.
struct LightCurve {
  static constexpr int kStepBits = 5;
  static constexpr int kPoints = (31 << kStepBits) + 1;

  int points[kPoints];
};

struct ToneTables {
  static constexpr int kTopSignal = 4095;

  int light_of_signal[kTopSignal + 1];  // The display's for PQ, and the scene's for HLG.
  LightCurve display_gain;              // For HLG: by the scene's luminance. One is 1 << kLightBits.
  LightCurve compression;               // A gain too, by the brightest of R, G and B.
  LightCurve signal_of_light;           // In 16 bits.
};

// How the three channels of an image become R', G' and B'.
struct SignalLayout {
  static constexpr int kWeightBits = 20;

  ColourChannel channels[3];  // Y, Cb and Cr, or R, G and B. These need not be aligned.
  int sample_bits;            // 8; 10 for the low bits of a word; or 16.
  Subsampling chroma;
  int chroma_location;
  bool interlaced;  // The rows of subsampled chroma then belong to each field in turn.
  int zeros[3];     // By channel, as a 16-bit sample.
  int weights[3]
             [3];  // By R', G' and B', and then by channel. They give steps of ToneTables::light_of_signal.
};

struct ToneMap {
  static constexpr const char* kName = "tone-map";
  static constexpr int kGamutBits = 16;
  using Tiles = Tiling<128, 4>;

  SignalLayout in;
  Extent size;
  const ToneTables* tables;
  bool scene_light;  // HLG.
  int gamut[3][3];   // To BT.709's primaries.
  uint16_t* out[3];  // R', G' and B'.
  int out_stride;    // In samples.

  [[nodiscard]] int items() const { return Tiles::count_in(size); }
};

}  // namespace cudah264
