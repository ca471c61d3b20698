// The stages that work on source pictures alone, mostly at half size, ahead of coding.
#pragma once

#include "common/control/gop/plane_weight.h"
#include "common/control/settings/emphasis.h"
#include "common/h264/macroblock.h"
#include "cuda/kernels/lookahead/pyramid.h"
#include "cuda/warp/kernel_entry.h"

namespace cudah264 {

// Some kernels give a lane to each macroblock. Their item is a run of 32 macroblocks.
PORTABLE int runs_of(const Geometry& geometry) { return divide_up(geometry.macroblocks(), kLanes); }

// Others give four lanes to each macroblock. Their item is a group of this many.
inline constexpr int kMacroblocksPerGroup = 8;
PORTABLE int groups_of(const Geometry& geometry) {
  return divide_up(geometry.macroblocks(), kMacroblocksPerGroup);
}

// Where a picture's items add up their totals. It is zero between launches: the last item to finish hands
// the totals to the host and resets it, which saves a clear and a copy.
template <class Totals>
struct Tally {
  Totals totals;
  uint32_t finished_items;
};

struct BlockMeasure {
  uint16_t intra_cost;  // The SATD of its best intra prediction, at half size.
  int16_t log_energy;   // 256 log2 of its energy: the sum of its samples' squared deviations from their mean.
};

struct SourceTotals {
  // The sums of each plane's samples and of their squares, and then that of the intra costs.
  static constexpr int kSums = 0;
  static constexpr int kSquares = 3;
  static constexpr int kIntraCost = 6;
  static constexpr int kCount = 7;
  unsigned long long of[kCount];

  [[nodiscard]] PORTABLE Moments moments(const Geometry& geometry, int plane) const {
    const int side = plane == 0 ? 16 : geometry.chroma_side;
    const int64_t samples = int64_t{geometry.macroblocks()} * side * side;
    const int64_t fine_mean = static_cast<int64_t>(of[kSums + plane] << 20) / samples;
    const int64_t mean_square = static_cast<int64_t>(of[kSquares + plane] << 16) / samples;
    return {fine_mean >> 12, greater<int64_t>(0, mean_square - (fine_mean * fine_mean >> 24))};
  }
};

// Reads several sources once each. It fills their luma margins and their pyramids, measures each macroblock's
// intra cost and energy, and adds up each picture's totals. An item is a few groups of one picture.
struct MeasureSources {
  static constexpr const char* kName = "measure";
  static constexpr int kMostSources = 8;
  static constexpr int kGroupsPerItem = 4;
  struct Source {
    uint8_t* samples;
    uint8_t* pyramid;
    BlockMeasure* measures;
  };
  Geometry geometry;
  Pyramid pyramid;
  Tally<SourceTotals>* tallies;  // One of each for each source.
  SourceTotals* totals;
  Source sources[kMostSources];
  // Unless `fade` is null, it gets the weight that predicts the only source from luma with these moments.
  Moments fades_from;
  PlaneWeight* fade;

  [[nodiscard]] PORTABLE int items_per_source() const {
    return divide_up(groups_of(geometry), kGroupsPerItem);
  }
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

// Matches the 8x8 blocks of one pyramid level, for several pairs of pictures. An item is a block of a pair.
struct SearchPyramid {
  static constexpr const char* kName = "search-pyramid";
  struct Pair {
    uint8_t* source;  // These two are pyramids.
    uint8_t* reference;
    IntegerPel* field;           // Of all levels.
    const IntegerPel* tendency;  // Level 1 of an earlier picture's field, whose motion may go on; or null.
    int tendency_scale;          // Stretches that motion to this pair's distance, in 256ths.
    PlaneWeight weight;
  };
  Geometry geometry;
  PyramidLevel level;
  int range;                // In full-size pixels.
  const PlaneWeight* fade;  // Stands for the first pair's weight, unless it is null.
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
    uint8_t* source;  // A pyramid, as the references are.
    const BlockMeasure* measures;
    uint8_t* references[2];  // The second may be null.
    const IntegerPel* fields[2];
    BlockLink* links;
    PlaneWeight weights[2];
    int second_weight;  // Of 64, in a bi-prediction.
  };
  Geometry geometry;
  PyramidLevel half;
  const PlaneWeight* fade;         // Stands for the first case's first weight, unless it is null.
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
