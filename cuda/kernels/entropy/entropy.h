// The part of CABAC that needs no order: binarisation (9.3.2) and the choice of contexts (9.3.3.1).
#pragma once

#include "common/h264/entropy/cabac_bin.h"
#include "cuda/kernels/decide/decide.h"

namespace cudah264 {

// What the slice headers and the PPS say of a picture's syntax.
struct SliceSyntax {
  h264::SliceType type;
  int active_refs[2];
  bool transform_8x8_mode;
};

// Lists a picture's bins in the host's memory, as h264::ListedBins describes them, and copies its totals
// there. An item is a team that takes up to 32 macroblocks of one row.
struct ListBins {
  static constexpr const char* kName = "list-bins";
  PictureLayout layout;
  SliceSyntax syntax;
  const h264::Macroblock* records;  // These four are as in CodedOutput.
  const uint16_t* payload;
  const uint32_t* last_qps;
  const PictureTotals* totals;
  uint32_t capacity;  // Bins beyond this many are counted but not written.

  uint32_t* progress;  // progress_words() that have to start at zero: the tickets, and each item's count.
  struct Host {
    PictureTotals* totals;
    h264::Bin* bins;
    uint32_t* slice_ends;
    uint32_t* has_pcm;  // It has to start at zero.
  } to;

  PORTABLE static int items_per_row(const Geometry& geometry) { return divide_up(geometry.columns, kLanes); }
  static int items(const Geometry& geometry) { return items_per_row(geometry) * geometry.rows; }
  static int progress_words(const Geometry& geometry) { return 1 + items(geometry); }
};

}  // namespace cudah264
