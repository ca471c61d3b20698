// What the commit stage knows of a macroblock's neighbours, and the prices that follow from that.
#pragma once

#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/primitives/place.h"
#include "cuda/warp/atomics.h"

namespace cudah264 {

inline constexpr int kAboveCell = 1;
inline constexpr int kLeftCell = 4;

struct Surroundings {
  h264::Border border;
  Decision decisions[kLeftCell + 1];  // By border cell. Zero where that is not in the tile.
};

struct TileRow {
  int row;
  int left;  // The tile's bounds, ends excluded.
  int right;
  int top;
  bool has_row_above;  // In the same slice.

  [[nodiscard]] DEVICE bool holds(int column, h264::BorderCell at) const {
    return column + at.dx >= left && column + at.dx < right && row + at.dy >= top;
  }
};

// Lanes 0 to 11 fetch the border's motion, and the next five the decisions, waiting for what this pass has
// still to settle. All take one path, so that they wait together. `left` counts only inside the tile.
DEVICE void gather_border(const CommitMotion& k, const TileRow& tile, int column,
                          const h264::MacroblockMotion& left, const Decision& left_decision,
                          Surroundings& around) {
  each_lane([&](int lane) {
    const bool decision = lane >= 2 * h264::kBorderCells;
    const int list = lane / h264::kBorderCells % 2;
    const int cell = lane % h264::kBorderCells;
    const h264::BorderCell at = h264::border_cell(cell);
    const int x = column + at.dx;
    const bool wanted = lane <= 2 * h264::kBorderCells + kLeftCell;
    const bool there =
        wanted && x >= 0 && x < k.picture.geometry.columns && (at.dy == 0 || tile.has_row_above);
    const bool inside = tile.holds(column, at);
    const int other = there ? (tile.row + at.dy) * k.picture.geometry.columns + x : 0;
    const uint32_t* from = decision
                               ? &k.decisions[other].word
                               : &(inside ? k.motion : k.provisional)[other].lists[list][at.quadrant].word;
    const uint32_t* own = decision ? &left_decision.word : &left.lists[list][at.quadrant].word;
    uint32_t word = there && inside && at.dy == 0 ? *own : 0;
    if (there && (inside ? at.dy != 0 : !decision)) word = await(const_cast<uint32_t*>(from));
    if (wanted) *(decision ? &around.decisions[cell].word : &around.border.lists[list][cell].word) = word;
  });
}

// How long the intra wavefront would take to finish this macroblock. A neighbour in another tile that may be
// intra is taken to lie half way to the budget.
DEVICE int intra_depth(const CommitMotion& k, const Proposal& proposal, const Surroundings& around) {
  if (proposal.intra_cost >= kUnaffordable) return 1;  // It will not be intra, whatever its depth.
  const auto type = static_cast<h264::MbType>(proposal.intra_type);
  const int deepest = -minimum(per_lane([&](int cell) {
    const bool needed = cell <= kLeftCell && cell != 2 && (cell != 3 || type != h264::MbType::Intra16x16);
    if (!needed || around.border.lists[0][cell] != Motion::unused() || around.border.lists[1][cell].used())
      return 0;
    const Decision decision = around.decisions[cell];
    return decision.word == 0 ? -k.intra_budget / 2 : -decision.intra_depth();
  }));
  return deepest + (type == h264::MbType::Intra16x16 ? 1 : type == h264::MbType::Intra8x8 ? 2 : 3);
}

// A skip is cheaper among skips. A neighbour that is not in the tile is taken to be like the other one.
DEVICE int skip_price(const PriceTable& table, const Surroundings& around) {
  const Decision left = around.decisions[kLeftCell];
  const Decision above = around.decisions[kAboveCell];
  const int known = int{left.word != 0} + int{above.word != 0};
  const int skipped = int{left.skipped()} + int{above.skipped()};
  return table.skips[known == 0 ? 1 : known == 1 ? 2 * skipped : skipped];
}

}  // namespace cudah264
