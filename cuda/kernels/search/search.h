// The stages that find each macroblock's vectors in each reference picture, in their order. In all of them an
// item is one macroblock of one search, and results are laid out by search and then by macroblock.
//
// Here and in the other folders, a stage's structure lists what it reads and then what it writes.
#pragma once

#include "cuda/kernels/lookahead/lookahead.h"
#include "cuda/kernels/primitives/picture_views.h"

namespace cudah264 {

// A reference picture as it was before coding. Searching that need not wait for its reconstruction.
struct SearchedSource {
  uint8_t* samples;
  int16_t weight_scale;  // Luma's weights, in a fade.
  int16_t weight_offset;
};

// Exhaustive search, for me=full. It tries every integer-pel position in the range, but for the last column
// where that would take a pass of its own.
struct SearchFull {
  static constexpr const char* kName = "search-full";
  CurrentPicture picture;
  VectorLimits limits;
  SearchedSource sources[kMaxSearches];

  BlockLink* seeds;
};

// The best integer-pel vector of each partition, and its SAD.
struct IntegerPelMatch {
  static constexpr int kNotSearched = 0xffff;  // In place of the SADs. The vectors are then only the seed.
  h264::QuarterPel vectors[h264::kPartitions];
  uint16_t sads[h264::kPartitions];
};

// Finds integer-pel vectors for all partitions, by stepping downhill from the best of a few seeds.
struct SearchIntegerPel {
  static constexpr const char* kName = "search-whole";
  // Vectors that an earlier stage found, from which one search starts.
  struct Seeds {
    const BlockLink* links;  // Null starts every macroblock from zero.
    int list;                // Which of a link's two vectors to take.
    int scale;               // Stretches it to this reference's distance, in 256ths.
  };
  CurrentPicture picture;
  VectorLimits limits;
  SearchedSource sources[kMaxSearches];
  Seeds seeds[kMaxSearches];
  int first_step;         // The pattern's first radius in pixels, which halves until it is 1.
  bool search_quadrants;  // Each 8x8 quadrant also takes a step of its own.
  bool search_scrolls;    // A poor match in the first reference also tries the moves of a scroll or zoom.
  GoodMatch good_match;
  int lengths[2];  // As in ReferenceLists.
  bool
      further;  // One launch searches each list's nearest reference, and a second, with this set, the others.

  IntegerPelMatch* matches;

  [[nodiscard]] PORTABLE int lists() const { return lengths[1] > 0 ? 2 : 1; }
  [[nodiscard]] int items() const {
    return (further ? lengths[0] + lengths[1] - lists() : lists()) * picture.geometry.macroblocks();
  }
};

// A macroblock's best quarter-pel vector. The SATD is kUnaffordable where the reference was not worth
// refining.
struct SubpelMatch {
  h264::QuarterPel vector;
  int satd;
};

// Takes the 16x16 vectors to quarter pixels, on the reconstructed references.
struct RefineMotion {
  static constexpr const char* kName = "refine";
  CurrentPicture picture;
  ReferenceLists references;
  VectorLimits limits;
  int subpel_rounds;  // These two are as in Effort.
  GoodMatch good_match;
  const IntegerPelMatch* integer_matches;

  SubpelMatch* subpel_matches;
};

}  // namespace cudah264
