// slice_data() of 7.3.4, in either entropy coding.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/h264/bit_writer.h"
#include "common/h264/entropy/cabac_bin.h"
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
  int first_macroblock;
  // For CAVLC.
  std::span<const Macroblock> records;  // The slice's own: whole rows.
  std::span<const uint16_t> payload;    // The picture's.
  // For CABAC.
  std::span<const Bin> bins;  // The slice's own.
  bool may_have_pcm = false;

  [[nodiscard]] int rows() const { return static_cast<int>(records.size()) / columns; }
  [[nodiscard]] size_t first_of(int row) const { return static_cast<size_t>(row) * columns; }
  [[nodiscard]] std::span<const Macroblock> records_of(Rows rows) const {
    return records.first(first_of(rows.end)).subspan(first_of(rows.first));
  }
};

// Bins that the arithmetic coder takes without a break, and the samples of any I_PCM macroblock that ends
// them.
struct BinRun {
  std::span<const Bin> bins;
  std::span<const uint8_t> pcm;
};
std::vector<BinRun> bin_runs(const Slice& slice);

// Both end with the slice's trailing bits.
void write_cavlc_slice_data(const Slice& slice, BitWriter& out);
// Returns the number of bins.
int64_t write_cabac_slice_data(const Slice& slice, BitWriter& out);

}  // namespace cudah264::h264
