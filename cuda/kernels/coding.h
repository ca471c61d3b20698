// The stages that code one picture, in their order, and what passes between them.
#pragma once

#include "common/control/settings/effort.h"
#include "common/control/settings/prices.h"
#include "common/h264/headers/syntax.h"
#include "common/h264/motion.h"
#include "cuda/kernels/lookahead/lookahead.h"

namespace cudah264 {

inline constexpr int kMaxColumns = 1056;  // A.3.1 allows no wider picture.

// Distortion is measured in the transform domain, in (quantiser step / 64)^2. A bit is then worth about the
// same at every QP, and `bit_cost` carries only what the whole-number QP leaves out.
struct alignas(8) MacroblockQp {
  uint8_t qp;
  uint8_t chroma_qp;
  uint16_t sad_per_bit;  // In sixteenths, for searches.
  int bit_cost;
};

struct Reference {
  uint8_t* samples;
  uint8_t* source;
  h264::Weights weights;
  bool weighted;
};

// What every stage may need to know about the picture.
struct PictureSetup {
  Geometry geometry;
  h264::SliceType type;
  bool transform_8x8;
  bool drop_residual;
  bool intra;
  bool intra_8x8;
  bool intra_4x4;
  int slices;
  int list_lengths[2];
  int max_vector_x;  // In quarter pixels.
  int max_vector_y;
  int refresh_first_row;  // Rows from here up to the end are intra; those above predict only from above.
  int refresh_end_row;
  uint8_t* source;
  const MacroblockQp* qps;
  const uint8_t* colocated_still;  // For each macroblock, a bit for each quadrant. B pictures only.
  Effort effort;
  Prices prices;
  Reference references[2][kMaxListLength];
  uint8_t second_weights[kMaxListLength][kMaxListLength];  // Of 64, by the two reference indices.

  // Searches keep their results by reference: list 0's, then list 1's.
  [[nodiscard]] PORTABLE int searches() const { return list_lengths[0] + list_lengths[1]; }
  [[nodiscard]] PORTABLE int search_of(int list, int ref) const { return list * list_lengths[0] + ref; }
  [[nodiscard]] PORTABLE int list_of(int search) const { return search < list_lengths[0] ? 0 : 1; }
  [[nodiscard]] PORTABLE int ref_of(int search) const { return search - list_of(search) * list_lengths[0]; }

  [[nodiscard]] PORTABLE bool has_row_above(int row) const {
    if (row == 0 || slices == 1) return row > 0;
    return h264::slice_of_row(row - 1, slices, geometry.rows) ==
           h264::slice_of_row(row, slices, geometry.rows);
  }
  [[nodiscard]] PORTABLE bool refreshes(int row) const {
    return row >= refresh_first_row && row < refresh_end_row;
  }
  // A refreshed block stays clear of the rows that are not, and of the three that deblocking mixed with them,
  // by the three more that interpolation reads.
  [[nodiscard]] PORTABLE int max_vector_down(int row) const {
    return row < refresh_first_row ? lesser(max_vector_y, 4 * (16 * (refresh_first_row - row) - 22))
                                   : max_vector_y;
  }
};

// Counters that start at zero for each picture.
struct alignas(16) PictureTotals {
  unsigned long long squared_errors[3];
  uint32_t qp_sum;
  uint32_t payload_words;
  uint32_t commit_tickets;
  uint32_t intra_tickets;

  [[nodiscard]] PORTABLE int slice_qp(int macroblocks) const {
    return static_cast<int>(qp_sum + macroblocks / 2) / macroblocks;
  }
};

// An item is a row.
struct AssignQps {
  static constexpr const char* kName = "assign-qp";
  static constexpr int kMaxRegions = 64;
  struct Region {  // In macroblocks, ends excluded.
    int16_t left, top, right, bottom, delta_qp;
  };
  Geometry geometry;
  const BlockMeasure* measures;
  const uint32_t* importance;  // Or null.
  MacroblockQp* qps;
  PictureTotals* totals;
  int qp;  // In 256ths, like the two strengths, which are QPs for each doubling.
  int energy_strength;
  int importance_strength;
  int bit_cost;  // At a whole-number QP.
  int qp_min;
  int qp_max;
  int chroma_qp_offset;
  int region_count;
  Region regions[kMaxRegions];
};

// Tries every whole-pixel position in the range, but for the last column where that would take a pass of its
// own. An item is a macroblock of one search.
struct SearchFull {
  static constexpr const char* kName = "search-full";
  PictureSetup picture;
  BlockLink* seeds;  // By search, then macroblock.
};

struct WholeMatch {
  h264::QuarterPel vectors[h264::kPartitions];
  uint16_t sads[h264::kPartitions];
};

// Finds whole-pixel vectors for all partitions on the source pictures. An item is a macroblock of one search.
struct SearchWhole {
  static constexpr const char* kName = "search-whole";
  struct Seeds {
    const BlockLink* links;  // Or null.
    int list;
    int scale;  // In 256ths.
  };
  PictureSetup picture;
  Seeds seeds[2 * kMaxListLength];
  int first_step;  // In pixels. The pattern halves until it is 1.
  WholeMatch* matches;
};

struct FineMatch {
  h264::QuarterPel vector;
  int satd;
};

// Takes 16x16 vectors to quarter pixels on the references. An item is a macroblock of one search.
struct RefineMotion {
  static constexpr const char* kName = "refine";
  PictureSetup picture;
  const WholeMatch* whole;
  FineMatch* fine;
};

inline constexpr int kMaxOptions = 4;

// A macroblock's ways of being coded, priced but for their motion, which depends on the neighbours' choices.
struct Proposal {
  h264::MacroblockMotion options[kMaxOptions];
  int costs[kMaxOptions];  // Unused options are kUnaffordable.
  int likely_cost;         // Of the likely option, with a guess for its motion.
  int likely_satd;
  int intra_cost;
  int likely_option;
  int intra_type;  // An MbType.
  int padding[3];
};

// An item is a macroblock.
struct ProposeModes {
  static constexpr const char* kName = "propose";
  PictureSetup picture;
  const WholeMatch* whole;
  const FineMatch* fine;
  Proposal* proposals;
};

// Prices intra coding where it might beat the proposed motion, and makes a first choice. An item is a
// macroblock.
struct ProposeIntra {
  static constexpr const char* kName = "propose-intra";
  PictureSetup picture;
  Proposal* proposals;
  h264::MacroblockMotion* provisional;
};

// What the ordered pass settles beside the motion, in a word that is never zero.
struct Verdict {
  uint32_t word;

  PORTABLE static Verdict of(bool skipped, int intra_depth) {
    return {static_cast<uint32_t>(intra_depth << 2 | int{skipped} << 1 | 1)};
  }
  [[nodiscard]] PORTABLE bool skipped() const { return (word & 2) != 0; }
  // The longest chain of intra macroblocks that ends here, in the time of one 16x16 macroblock.
  [[nodiscard]] PORTABLE int intra_depth() const { return static_cast<int>(word >> 2); }
};

// Settles each macroblock's motion in the order that a decoder predicts it. An item is a row of one tile.
struct CommitMotion {
  static constexpr const char* kName = "commit";
  PictureSetup picture;
  const Proposal* proposals;
  const h264::MacroblockMotion* before;  // Stands in for neighbours in other tiles.
  h264::MacroblockMotion* after;         // These three start at zero.
  Verdict* verdicts;
  uint32_t* tickets;
  int intra_budget;
  int tile_columns;
  int tile_rows;

  [[nodiscard]] PORTABLE int tiles_across() const {
    return divide_up(picture.geometry.columns, tile_columns);
  }
  [[nodiscard]] PORTABLE int tiles_down() const { return divide_up(picture.geometry.rows, tile_rows); }
  [[nodiscard]] int items() const { return tiles_across() * tiles_down() * tile_rows; }
};

// Where coded macroblocks go.
struct CodedOutput {
  h264::Macroblock* records;
  uint16_t* payload;
  uint8_t* unfiltered;
  h264::MacroblockMotion* motion;
  uint32_t* done;      // For each macroblock, from zero: its edge modes, once its samples are there.
  uint32_t* last_qps;  // For each row, from zero: (column + 1) << 8 | QP of the last one that sends its QP.
  PictureTotals* totals;
};

// An item is a macroblock.
struct CodeInter {
  static constexpr const char* kName = "code-inter";
  PictureSetup picture;
  const Verdict* verdicts;
  CodedOutput output;
};

// Codes what CodeInter left. Items share the macroblocks, which they take in `order`.
struct CodeIntra {
  static constexpr const char* kName = "code-intra";
  PictureSetup picture;
  const Proposal* proposals;  // Null in an I picture.
  const uint32_t* order;      // Each macroblock comes after those that it is predicted from.
  CodedOutput output;
};

struct alignas(4) EdgeStrengths {
  uint8_t strengths[2][4][4];  // Vertical edges, then horizontal ones; by edge, then by 4x4 block along it.
  uint16_t qps[2];             // Luma, then chroma.
};

// 8.7.2.1. An item is a macroblock.
struct RateEdges {
  static constexpr const char* kName = "edges";
  Geometry geometry;
  int slices;
  int chroma_qp_offset;
  CodedOutput coded;
  EdgeStrengths* edges;
  uint8_t* still;
};

// An item is a tile.
struct Deblock {
  static constexpr const char* kName = "deblock";
  static constexpr int kTileColumns = 8;
  static constexpr int kTileRows = 4;
  Geometry geometry;
  const EdgeStrengths* edges;
  uint8_t* unfiltered;
  uint8_t* filtered;
  bool enabled;

  [[nodiscard]] PORTABLE int tiles_across() const { return divide_up(geometry.columns, kTileColumns); }
  [[nodiscard]] int items() const { return tiles_across() * divide_up(geometry.rows, kTileRows); }
};

// Makes a reference's half-sample planes and margins. Items are strips of luma, and then rows of chroma.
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
  [[nodiscard]] int items() const { return strips() + 8 * geometry.rows + 2 * kMargin; }
};

// Names inter macroblocks' types and vector differences from the final motion. An item is a run.
struct LabelMotion {
  static constexpr const char* kName = "label";
  PictureSetup picture;
  const h264::MacroblockMotion* motion;
  h264::Macroblock* records;
};

// An item is a row of luma and, where there is one, the row of chroma with its number.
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
  int macroblocks;
  CodedOutput from;
  PictureTotals* totals;
  h264::Macroblock* records;
  uint16_t* payload;
  uint32_t payload_capacity;  // In words, a multiple of eight.
};

}  // namespace cudah264
