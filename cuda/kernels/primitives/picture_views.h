// What a stage may be told about the picture being coded. Each stage's structure holds only the views that it
// reads, and none of them is ever written by a kernel.
#pragma once

#include "common/control/settings/effort.h"
#include "common/control/settings/prices.h"
#include "common/h264/headers/syntax.h"
#include "common/h264/motion.h"
#include "cuda/kernels/primitives/geometry.h"
#include "cuda/kernels/primitives/price_table.h"

namespace cudah264 {

// A macroblock's quantisers, and what a bit is worth to it (the Lagrangian multipliers).
//
// Distortion is measured in the transform domain, in (quantiser step / 64)^2. A bit is then worth about the
// same at every QP, and `bit_cost` carries only what the whole-number QP leaves out.
struct alignas(8) MacroblockQp {
  uint8_t qp;
  uint8_t chroma_qp;
  uint16_t sad_per_bit;  // What a bit is worth in a search, in sixteenths of a unit of SAD or SATD.
  int bit_cost;          // What a bit is worth in distortion.
};

// Which macroblocks there are, and which of them may be predicted from each other.
struct PictureLayout {
  Geometry geometry;
  int slices;

  // Whether the row above is in the same slice.
  [[nodiscard]] PORTABLE bool has_row_above(int row) const {
    if (row == 0 || slices == 1) return row > 0;
    return h264::slice_of_row(row - 1, slices, geometry.rows) ==
           h264::slice_of_row(row, slices, geometry.rows);
  }
};

// The samples to be coded, and how finely.
struct CurrentPicture : PictureLayout {
  uint8_t* source;
  const MacroblockQp* qps;
};

// The rows of macroblocks that intra refresh forces to be intra, the end excluded.
struct RefreshRows {
  int first;
  int end;

  [[nodiscard]] PORTABLE bool holds(int row) const { return row >= first && row < end; }
};

// How far a vector may reach, in quarter pixels.
struct VectorLimits {
  int max_x;
  int max_y;
  int refreshed_rows;  // Intra refresh has passed this many rows, which may predict only from each other.

  // A refreshed block stays clear of the rows that are not, and of the three lines that deblocking mixed with
  // them, by the three more that interpolation reads.
  [[nodiscard]] PORTABLE int max_down(int row) const {
    return row < refreshed_rows ? lesser(max_y, 4 * (16 * (refreshed_rows - row) - 22)) : max_y;
  }
  [[nodiscard]] PORTABLE bool allows(int row, int x, int y) const {
    const int down = max_down(row);
    return magnitude(x) <= max_x && y >= -max_y && y <= down;
  }
};

// Each reference picture is searched by itself. Searches are numbered through list 0 and then list 1.
inline constexpr int kMaxSearches = 2 * kMaxListLength;

// A reconstructed picture with its half-sample planes, and the explicit weights of a fade (8.4.2.3).
struct Reference {
  uint8_t* samples;
  h264::Weights weights;
  bool weighted;
};

// The pictures that inter prediction reads. List 1 is empty but in a B picture.
struct ReferenceLists {
  int lengths[2];
  Reference entries[2][kMaxListLength];
  // List 1's share of a bi-prediction, out of 64, by the two reference indices.
  uint8_t second_weights[kMaxListLength][kMaxListLength];

  [[nodiscard]] PORTABLE bool bidirectional() const { return lengths[1] > 0; }
  [[nodiscard]] PORTABLE int searches() const { return lengths[0] + lengths[1]; }
  [[nodiscard]] PORTABLE int search_of(int list, int ref) const { return list * lengths[0] + ref; }
  [[nodiscard]] PORTABLE int list_of(int search) const { return search < lengths[0] ? 0 : 1; }
  [[nodiscard]] PORTABLE int ref_of(int search) const { return search - list_of(search) * lengths[0]; }
};

// What a decoder needs, beside the neighbours' motion, to infer that of a skipped or direct macroblock.
struct SkipInference {
  h264::SliceType type;
  const uint8_t* colocated_still;  // B pictures only: for each macroblock, each quadrant's colZeroFlag.

  [[nodiscard]] PORTABLE bool b_slice() const { return type == h264::SliceType::B; }
  [[nodiscard]] PORTABLE int still_quadrants(int macroblock) const {
    return b_slice() ? colocated_still[macroblock] : 0;
  }
  // `still` is the macroblock's still_quadrants().
  [[nodiscard]] PORTABLE h264::Motion infer(const h264::Border& border, int still, int list,
                                            int quadrant) const {
    return h264::infer_motion(type, list, border, (still >> quadrant & 1) != 0);
  }
};

// How a prediction's error is turned into levels.
struct ResidualCoding {
  ResidualPrices prices;
  const PriceTable* table;
  int texture_weight;  // As in Emphasis.
  bool transform_8x8;  // Inter macroblocks try the 8x8 transform beside the 4x4.
  bool drop_levels;    // No levels are sent at all, which is rate control's last resort.
};

// Which kinds of intra macroblock are tried beside Intra 16x16.
struct IntraChoices {
  bool try_8x8;
  bool try_4x4;
  int header_price;  // ModePrices::intra
};

}  // namespace cudah264
