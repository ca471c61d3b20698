// slice_data() of 7.3.4, in either entropy coding.
#pragma once

#include <cstdint>
#include <span>

#include "common/h264/bit_writer.h"
#include "common/h264/macroblock.h"

namespace cudah264::h264 {

// Of macroblocks, counted from a slice's first.
struct Rows {
  int first;
  int end;
};

struct Slice {
  SliceType type;
  int qp;
  int active_refs[2];
  bool transform_8x8_mode;
  bool full_chroma = false;  // ChromaArrayType is 3: Cb and Cr are coded as luma is.
  int columns;
  std::span<const Macroblock> records;  // The slice's own: whole rows.
  std::span<const uint16_t> payload;    // The picture's.

  [[nodiscard]] int rows() const { return static_cast<int>(records.size()) / columns; }
  [[nodiscard]] size_t first_of(int row) const { return static_cast<size_t>(row) * columns; }
  [[nodiscard]] std::span<const Macroblock> records_of(Rows rows) const {
    return records.first(first_of(rows.end)).subspan(first_of(rows.first));
  }
};

// Both end with the slice's trailing bits.
void write_cavlc_slice_data(const Slice& slice, BitWriter& out);
// Returns the number of bins.
int64_t write_cabac_slice_data(const Slice& slice, BitWriter& out);

}  // namespace cudah264::h264
