// The stages that make a reference picture of a reconstruction, in their order.
#pragma once

#include "cuda/kernels/primitives/picture_views.h"
#include "cuda/kernels/primitives/totals.h"

namespace cudah264 {

// A macroblock's boundary strengths (bS), and the QPs that the filter's thresholds come from.
struct alignas(4) EdgeStrengths {
  uint8_t strengths[2][4][4];  // Vertical edges, then horizontal ones; by edge, then by 4x4 block along it.
  uint16_t qps[2];             // Luma, then chroma.
};

// Derives the boundary strengths of 8.7.2.1. An item is a macroblock.
struct DeriveEdgeStrengths {
  static constexpr const char* kName = "edges";
  PictureLayout layout;
  int chroma_qp_offset;
  const h264::Macroblock* records;  // These four are as in CodedOutput.
  const h264::MacroblockMotion* motion;
  const uint32_t* last_qps;
  const PictureTotals* totals;

  EdgeStrengths* edges;
  uint8_t* still;  // A later picture's SkipInference::colocated_still.
};

// The deblocking filter of 8.7. An item is a tile of macroblocks in one full plane.
struct Deblock {
  static constexpr const char* kName = "deblock";
  static constexpr int kTileColumns = 8;
  static constexpr int kTileRows = 4;
  Geometry geometry;
  bool enabled;  // False only copies the samples.
  int offset;    // Sequence::deblock_offset
  const EdgeStrengths* edges;
  uint8_t* unfiltered;

  uint8_t* filtered;

  [[nodiscard]] PORTABLE int tiles_across() const { return divide_up(geometry.columns, kTileColumns); }
  [[nodiscard]] PORTABLE int tiles_down() const { return divide_up(geometry.rows, kTileRows); }
  [[nodiscard]] int items() const { return geometry.full_planes() * tiles_across() * tiles_down(); }
};

// Makes a reference's half-sample planes and margins, in place. Items are strips of luma, and then lines of
// chroma or, in 4:4:4, its strips.
struct Interpolate {
  static constexpr const char* kName = "interpolate";
  static constexpr int kStripWidth = 128;
  static constexpr int kStripHeight = 8;
  Geometry geometry;
  uint8_t* samples;

  [[nodiscard]] PORTABLE int strips_across() const { return divide_up(geometry.luma_stride, kStripWidth); }
  [[nodiscard]] PORTABLE int strips() const {
    return strips_across() * (16 * geometry.rows + 2 * kMargin) / kStripHeight;
  }
  [[nodiscard]] int items() const {
    return geometry.full_chroma() ? 3 * strips() : strips() + 8 * geometry.rows + 2 * kMargin;
  }
};

}  // namespace cudah264
