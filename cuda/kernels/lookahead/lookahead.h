// The stages that work on source pictures alone, mostly at half size, ahead of coding.
#pragma once

#include "common/control/settings/emphasis.h"
#include "common/h264/macroblock.h"
#include "cuda/kernels/primitives/geometry.h"
#include "cuda/warp/kernel_entry.h"

namespace cudah264 {

// Fills a source's luma margin and its pyramid. An item is a row of one level.
struct BuildPyramid {
  static constexpr const char* kName = "pyramid";
  Geometry geometry;
  uint8_t* source;

  [[nodiscard]] PORTABLE int rows_at(int level) const { return (16 * geometry.rows >> level) + 2 * kMargin; }
  [[nodiscard]] int items() const { return rows_at(0) + rows_at(1) + rows_at(2) + rows_at(3); }
};

// Some kernels give a lane to each macroblock. Their item is a run of 32 macroblocks.
PORTABLE int runs_of(const Geometry& geometry) { return divide_up(geometry.macroblocks(), kLanes); }

// Others give four lanes to each macroblock. Their item is a group of this many.
inline constexpr int kMacroblocksPerGroup = 8;
PORTABLE int groups_of(const Geometry& geometry) {
  return divide_up(geometry.macroblocks(), kMacroblocksPerGroup);
}

// Where a picture's groups add up their totals. It is zero between launches: the last group to finish hands
// the totals to the host and resets it, which saves a clear and a copy.
template <class Totals>
struct Tally {
  Totals totals;
  uint32_t finished_groups;
};

struct BlockMeasure {
  uint16_t intra_cost;  // The SATD of its best intra prediction, at half size.
  int16_t log_energy;   // 256 log2 of its energy: the sum of its samples' squared deviations from their mean.
};

struct SourceTotals {
  unsigned long long sums[3];
  unsigned long long squares[3];
  unsigned long long intra_cost;
};

// Measures each macroblock's intra cost and energy, and adds up the picture's totals. An item is a group.
struct MeasureSource {
  static constexpr const char* kName = "measure";
  Geometry geometry;
  uint8_t* source;
  BlockMeasure* measures;
  Tally<SourceTotals>* tally;
  SourceTotals* totals;
};

struct alignas(4) IntegerPel {
  int16_t x;
  int16_t y;
};

// How a macroblock is best predicted at half size. Vectors are in quarters of those samples.
struct BlockLink {
  h264::QuarterPel vectors[2];
  uint16_t cost;
  uint16_t lists;  // A bit for each list used; none for intra.
};

inline constexpr int kMaxBatch = 32;

// One level of the pyramid, in blocks of 8x8. A block has a parent on the level above, but at the top.
struct PyramidLevel {
  int number;  // From 1.
  int columns;
  int rows;
  Divisor by_columns;
  Divisor by_blocks;
  int origin;  // These four make the level's Plane of a source's buffer.
  int stride;
  int width;
  int height;

  static PyramidLevel of(const Geometry& geometry, int number) {
    const int columns = ((geometry.columns - 1) >> (number - 1)) + 1;
    const int rows = ((geometry.rows - 1) >> (number - 1)) + 1;
    return {.number = number,
            .columns = columns,
            .rows = rows,
            .by_columns = Divisor::of(columns),
            .by_blocks = Divisor::of(columns * rows),
            .origin = geometry.pyramid_origin(number),
            .stride = geometry.pyramid_stride(number),
            .width = 16 * geometry.columns >> number,
            .height = 16 * geometry.rows >> number};
  }

  [[nodiscard]] PORTABLE int blocks() const { return columns * rows; }
  [[nodiscard]] PORTABLE Plane plane(uint8_t* buffer) const {
    return {buffer + origin, stride, width, height};
  }
};

// Matches the 8x8 blocks of one pyramid level, for several pairs of pictures. An item is a block of a pair.
struct SearchPyramid {
  static constexpr const char* kName = "search-pyramid";
  struct Pair {
    uint8_t* source;
    uint8_t* reference;
    IntegerPel* field;  // Level 1 first; geometry.macroblocks() entries are set aside for each level.
    const IntegerPel* tendency;  // Level 1 of an earlier picture's field, whose motion may go on; or null.
    int tendency_scale;          // Stretches that motion to this pair's distance, in 256ths.
    int16_t weight_scale;
    int16_t weight_offset;
  };
  Geometry geometry;
  PyramidLevel level;
  int range;  // In full-size pixels.
  Pair pairs[kMaxBatch];
};

// Searches the pyramid's smallest level exhaustively: every position in the range is tried, but for its right
// and bottom ends.
struct SearchWindow : SearchPyramid {
  static constexpr const char* kName = "search-window";
  static constexpr int kMostRange = 192;  // In full-size pixels. Finer levels can follow motion further.
};

struct EstimateTotals {
  unsigned long long cost;
  unsigned long long unweighted_cost;
};

// Estimates by SATD what several pictures would cost, each predicted from one or two references, and notes
// how each macroblock is best predicted. An item is a group of one picture.
struct EstimateCosts {
  static constexpr const char* kName = "estimate";
  struct Case {
    uint8_t* source;
    const BlockMeasure* measures;
    uint8_t* references[2];  // The second may be null.
    const IntegerPel* fields[2];
    BlockLink* links;
    int16_t weight_scales[2];
    int16_t weight_offsets[2];
    int second_weight;  // Of 64, in a bi-prediction.
  };
  Geometry geometry;
  Tally<EstimateTotals>* tallies;  // One of each for each case.
  EstimateTotals* totals;
  Case cases[kMaxBatch];
};

// A macroblock's importance is how much of later pictures is predicted from it, directly or not, as in a
// macroblock tree. One macroblock that is a perfect copy of it counts this much.
inline constexpr int kOwnImportance = 256;

// Passes pictures' importance on to their references. An item is a run of one picture.
struct PropagateImportance {
  static constexpr const char* kName = "propagate";
  struct Step {
    const BlockMeasure* measures;
    const BlockLink* links;
    const uint32_t* importance;  // Null where nothing leans on the picture.
    uint32_t* references[2];     // Their importance, which is added to; null to leave one as it is.
    int second_weight;
  };
  Geometry geometry;
  int qp;  // About the one that the pictures will get, in 256ths. Each macroblock's follows from it,
  Emphasis emphasis;  // by this.
  Step steps[kMaxBatch];
};

}  // namespace cudah264
