// The stages that make a coded picture ready for the entropy coder, and hand it to the host.
#pragma once

#include "cuda/kernels/decide/decide.h"

namespace cudah264 {

// Derives the inter macroblocks' types and vector differences from the final motion. An item is a run of 32
// macroblocks.
struct LabelMotion {
  static constexpr const char* kName = "label";
  PictureLayout layout;
  SkipInference skip;
  const h264::MacroblockMotion* motion;

  h264::Macroblock* records;
};

// Copies what CAVLC reads of a picture to the host, with only as much payload as was used, and as fits.
struct Download {
  static constexpr const char* kName = "download";
  static constexpr int kItems = 128;
  struct Coded {
    PictureTotals* totals;
    h264::Macroblock* records;
    uint16_t* payload;
  };
  int macroblocks;
  uint32_t payload_capacity;  // The host's, in words; a multiple of eight.
  Coded from;

  Coded to;
};

}  // namespace cudah264
