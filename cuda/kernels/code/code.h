// The stages that turn the decisions into levels, records and reconstructed samples.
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

// The intra macroblocks of a P or B picture, in the order that they become ready to be coded. All of it has
// to start at zero.
struct ReadyList {
  struct Counts {
    uint32_t macroblocks;  // How many are intra.
    uint32_t entries;      // How many of those have become ready.
  };
  Counts* counts;
  uint32_t* entries;   // A macroblock's address plus one.
  uint32_t* blockers;  // For each macroblock, how many that it is predicted from have still to be coded.
};

// Predicts, transforms, quantises and reconstructs the inter macroblocks, and starts the list of the others.
// An item is a macroblock.
struct CodeInter {
  static constexpr const char* kName = "code-inter";
  CurrentPicture picture;
  ReferenceLists references;
  ResidualCoding residual;
  const Decision* decisions;
  bool all_samples;  // False leaves out the skipped macroblocks that no intra one is predicted from.

  CodedOutput output;
  ReadyList ready;
};

// Chooses modes for the macroblocks that CodeInter left, and codes them. An item is a team that takes one
// macroblock after another: from `order` in an I picture, and otherwise from `ready`.
struct CodeIntra {
  static constexpr const char* kName = "code-intra";
  static constexpr bool kWavefront = true;
  CurrentPicture picture;
  ResidualCoding residual;
  IntraChoices intra;
  const Proposal* proposals;  // These two are null in an I picture.
  const Decision* decisions;
  const uint32_t* order;  // Each macroblock comes after those that it is predicted from.
  int staying_teams;      // The others leave the GPU as soon as no macroblock is ready. At least 1.

  CodedOutput output;
  ReadyList ready;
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

}  // namespace cudah264
