// The stages that choose each macroblock's QP, type and motion, in their order.
#pragma once

#include "cuda/kernels/primitives/totals.h"
#include "cuda/kernels/search/search.h"

namespace cudah264 {

inline constexpr int kMaxColumns = 1056;  // A.3.1 allows no wider picture.

// Moves each macroblock's QP away from the picture's: up with its energy (adaptive quantisation), down with
// its importance (the macroblock tree), and as a region of interest asks. An item is a row of macroblocks.
struct AssignQps {
  static constexpr const char* kName = "assign-qp";
  static constexpr int kMaxRegions = 64;
  struct Region {  // In macroblocks, ends excluded.
    int16_t left, top, right, bottom, delta_qp;
  };
  Geometry geometry;
  const BlockMeasure* measures;
  const uint32_t* importance;  // Null where no later picture is known to lean on this one.
  // Stands in for importance where there is no lookahead: how this picture is predicted. May be null.
  const BlockLink* links;
  int qp;  // In 256ths.
  Emphasis emphasis;
  int change_cost;  // What a change of QP is worth, in 256ths of the square of a QP that is off the wanted
                    // one.
  int bit_cost;     // MacroblockQp::bit_cost where the wanted QP is a whole number.
  int qp_min;
  int qp_max;
  int chroma_qp_offset;
  bool lossless;  // Every QP is 0, whatever the other fields say.
  int region_count;
  Region regions[kMaxRegions];

  MacroblockQp* qps;
  PictureTotals* totals;  // Adds to qp_sum.
};

inline constexpr int kMaxOptions = 4;

// A macroblock's shortlist of ways to be coded. Costs are distortion plus priced bits. An option's cost
// leaves out its vectors, whose length depends on what the neighbours choose.
struct alignas(16) Proposal {
  h264::MacroblockMotion options[kMaxOptions];
  int costs[kMaxOptions];    // Unused options are kUnaffordable.
  int dropped[kMaxOptions];  // Each option's distortion without any levels.
  int likely_cost;           // The cost of `likely_option`, with a guess for its vectors.
  int likely_satd;           // The least SATD of any candidate, with the same guess.
  int intra_cost;
  int likely_option;  // The option that wins if that guess is right.
  int intra_type;     // The MbType that has `intra_cost`.
  int error_bias;     // The likely option's `dropped`, less its plain_error().
  int quiet;          // 1 where the first candidate that was priced left no level that is worth coding.
  int padding;        // Zero. It is read with the rest, so it is written too.

  [[nodiscard]] PORTABLE bool likely_has_levels() const {
    return costs[likely_option] < dropped[likely_option];
  }
};

// Builds each macroblock's inter candidates, with partitions and bi-prediction, and prices the best few by
// rate and distortion. An item is a macroblock.
struct ProposeModes {
  static constexpr const char* kName = "propose";
  CurrentPicture picture;
  ReferenceLists references;
  VectorLimits limits;
  ResidualCoding residual;
  ModePrices prices;
  int split_rounds;  // These seven are as in Effort.
  int bipred_rounds;
  int split_shapes;
  int split_bits;
  int priced_options;
  QuietSaving quiet_saving;
  bool splits_always;
  const IntegerPelMatch* integer_matches;
  const SubpelMatch* subpel_matches;

  Proposal* proposals;                  // With no hope for intra.
  h264::MacroblockMotion* provisional;  // The likely option.
};

// The same for Effort::estimates_levels.
struct ProposeByEstimate : ProposeModes {
  static constexpr const char* kName = "propose";
};

// Prices intra coding where it might beat the proposed motion, and makes a provisional choice between the
// two. An item is a macroblock.
struct ProposeIntra {
  static constexpr const char* kName = "propose-intra";
  CurrentPicture picture;
  RefreshRows refresh;
  ResidualCoding residual;
  IntraChoices intra;
  int split_reach;  // As in Effort.
  const IntegerPelMatch* integer_matches;

  Proposal* proposals;                  // Reads the inter fields, and writes the intra ones.
  h264::MacroblockMotion* provisional;  // Changes where intra is likely to win.
};

// The same by estimate, for the B pictures of Effort::estimates_levels. It knows no 4x4 blocks and no
// refresh.
struct ProposeIntraByEstimate : ProposeIntra {
  static constexpr const char* kName = "propose-intra";
};

// What CommitMotion decides beside the motion. The word is never zero, so it is its own ready flag.
struct Decision {
  uint32_t word;

  PORTABLE static Decision of(bool skipped, int intra_depth, bool split_intra = false) {
    return {static_cast<uint32_t>(intra_depth << 3 | int{split_intra} << 2 | int{skipped} << 1 | 1)};
  }
  [[nodiscard]] PORTABLE bool skipped() const { return (word & 2) != 0; }
  // Intra 8x8 or 4x4, which alone are predicted from the macroblock above right.
  [[nodiscard]] PORTABLE bool split_intra() const { return (word & 4) != 0; }
  // How long the longest chain of intra macroblocks that ends here takes to code, where Intra 16x16 takes 1.
  [[nodiscard]] PORTABLE int intra_depth() const { return static_cast<int>(word >> 3); }
};

// Settles each macroblock's motion in the order that a decoder predicts it, so that skips and vectors are
// priced against their true predictors. Each tile is a wavefront of its own. An item is a row of one tile.
struct CommitMotion {
  static constexpr const char* kName = "commit";
  static constexpr bool kWavefront = true;
  CurrentPicture picture;
  ReferenceLists references;
  VectorLimits limits;
  RefreshRows refresh;
  SkipInference skip;
  ResidualCoding residual;
  ModePrices prices;
  int neighbour_options;  // These three are as in Effort.
  int intra_budget;
  QuietSaving quiet_saving;
  int tile_columns;
  int tile_rows;
  const Proposal* proposals;
  const h264::MacroblockMotion* provisional;  // Stands in for neighbours in other tiles.

  h264::MacroblockMotion* motion;  // These three have to start at zero.
  Decision* decisions;
  uint32_t* tickets;

  [[nodiscard]] PORTABLE int tiles_across() const {
    return divide_up(picture.geometry.columns, tile_columns);
  }
  [[nodiscard]] PORTABLE int tiles_down() const { return divide_up(picture.geometry.rows, tile_rows); }
  [[nodiscard]] int items() const { return tiles_across() * tiles_down() * tile_rows; }
};

// The same for Effort::estimates_levels. Without the quantiser, it holds fewer registers while it waits.
struct CommitByEstimate : CommitMotion {
  static constexpr const char* kName = "commit";
};

}  // namespace cudah264
