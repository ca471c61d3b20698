// The stages that turn the decisions into levels, records and reconstructed samples, and hand them to the
// host.
#pragma once

#include "cuda/kernels/decide/decide.h"

namespace cudah264 {

// Where coded macroblocks go. `done`, `last_qps` and `totals` have to start at zero.
struct CodedOutput {
  h264::Macroblock* records;
  uint16_t* payload;    // The levels that are not zero, as macroblock.h lays them out.
  uint8_t* unfiltered;  // The reconstruction before deblocking.
  // CommitMotion's choices. Coding marks a macroblock as intra in an I picture, and where it becomes I_PCM.
  h264::MacroblockMotion* motion;
  uint32_t* done;      // For each macroblock, the intra modes along its edges, once its samples are there.
  uint32_t* last_qps;  // For each row, (column + 1) << 8 | QP of the last macroblock that sends its QP.
  PictureTotals* totals;
};

// Predicts, transforms, quantises and reconstructs the inter macroblocks, and marks the others for CodeIntra.
// An item is a macroblock, and after those a word of `intra_marks`.
struct CodeInter {
  static constexpr const char* kName = "code-inter";
  CurrentPicture picture;
  ReferenceLists references;
  ResidualCoding residual;
  const Decision* decisions;
  const uint32_t* order;  // That of CodeIntra.
  bool all_samples;       // False leaves out the skipped macroblocks that no intra one is predicted from.

  CodedOutput output;
  uint32_t* intra_marks;  // A bit for each entry of `order`.

  [[nodiscard]] int items() const { return picture.geometry.macroblocks() + runs_of(picture.geometry); }
};

// Chooses modes for the macroblocks that CodeInter left, and codes them. An item is a team that takes one
// macroblock after another from `order`.
struct CodeIntra {
  static constexpr const char* kName = "code-intra";
  CurrentPicture picture;
  ResidualCoding residual;
  IntraChoices intra;
  const Proposal* proposals;  // These two are null in an I picture.
  const uint32_t* intra_marks;
  const uint32_t* order;  // Each macroblock comes after those that it is predicted from.

  CodedOutput output;
};

// Derives the inter macroblocks' types and vector differences from the final motion. An item is a run of 32
// macroblocks.
struct LabelMotion {
  static constexpr const char* kName = "label";
  PictureLayout layout;
  SkipInference skip;
  const h264::MacroblockMotion* motion;

  h264::Macroblock* records;
};

// Adds up the squared error of each plane. An item is a line of luma and, where there is one, the line of
// chroma with its number.
struct MeasureError {
  static constexpr const char* kName = "psnr";
  Geometry geometry;
  int width;
  int height;
  uint8_t* source;
  uint8_t* reconstruction;

  PictureTotals* totals;
};

// Copies a picture's results to the host, with only as much payload as was used, and as fits.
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
