// The macroblock that a warp is working on, and its neighbours.
#pragma once

#include "cuda/kernels/primitives/blocks.h"
#include "cuda/kernels/primitives/picture_views.h"

namespace cudah264 {

// Columns and rows count macroblocks, and `index` is the macroblock's address in raster order.
struct Place {
  int column;
  int row;
  int index;
  MacroblockQp qp;

  DEVICE Place(const CurrentPicture& picture, int column, int row, MacroblockQp qp)
      : column(column), row(row), index(row * picture.geometry.columns + column), qp(qp) {}
  DEVICE Place(const CurrentPicture& picture, int column, int row)
      : Place(picture, column, row, picture.qps[row * picture.geometry.columns + column]) {}
  DEVICE Place(const CurrentPicture& picture, int macroblock)
      : column(picture.geometry.column_of(macroblock)),
        row(picture.geometry.row_of(macroblock)),
        index(macroblock),
        qp(picture.qps[macroblock]) {}

  // The same macroblock in one of the full planes, where Cb and Cr have chroma's QP.
  [[nodiscard]] DEVICE Place in_plane(int plane) const {
    Place place = *this;
    if (plane > 0) place.qp.qp = qp.chroma_qp;
    return place;
  }

  // What sixteenths of a bit are worth here in distortion, and what whole bits are worth in SAD or SATD.
  [[nodiscard]] DEVICE int cost_of(int sixteenths) const { return sixteenths * (qp.bit_cost >> 2) >> 2; }
  [[nodiscard]] DEVICE int sad_of(int bits) const { return bits * qp.sad_per_bit >> 4; }
};

// The median of what vector_at(macroblock) gives to the left, above, and above right: a guess at the
// predictor before the neighbours have chosen.
template <class F>
DEVICE QuarterPel guess_predictor(const Geometry& geometry, const Place& place, F vector_at) {
  const int above = place.row > 0 ? place.index - geometry.columns : place.index;
  const QuarterPel a = vector_at(place.column > 0 ? place.index - 1 : above);
  const QuarterPel b = vector_at(above);
  const QuarterPel c = vector_at(place.column + 1 < geometry.columns ? above + 1 : above);
  return quarter_pel(h264::median(a.x, b.x, c.x), h264::median(a.y, b.y, c.y));
}

// The macroblock that a border cell lies in, or -1 where that is not available.
DEVICE int border_macroblock(const PictureLayout& layout, int column, int row, int cell) {
  const h264::BorderCell at = h264::border_cell(cell);
  const int x = column + at.dx;
  if (x < 0 || x >= layout.geometry.columns || (at.dy < 0 && !layout.has_row_above(row))) return -1;
  return (row + at.dy) * layout.geometry.columns + x;
}

// The length of te(v) for a reference index.
DEVICE int ref_bits(const ReferenceLists& references, int list, int ref) {
  return references.lengths[list] == 1 ? 0 : 2 * highest_bit(ref + 1) + 1;
}

}  // namespace cudah264
