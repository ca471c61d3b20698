// Writes whole access units.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "common/h264/entropy/slice_data.h"
#include "common/h264/headers/hrd.h"
#include "common/h264/headers/syntax.h"
#include "common/h264/macroblock.h"

namespace cudah264::h264 {

// A picture's bins in decoding order, with the samples of I_PCM among them, but without each slice's last
// bin.
struct ListedBins {
  std::span<const Bin> bins;
  std::span<const uint32_t> slice_ends;
  bool has_pcm = false;
};

// CAVLC takes the first two, and CABAC the last.
struct CodedMacroblocks {
  std::span<const Macroblock> records;  // In raster order.
  std::span<const uint16_t> payload;
  ListedBins listed;
};

struct AccessUnit {
  SliceHeader header;
  Sei sei;
  int slices = 1;
  bool delimiter = true;
  bool parameter_sets = false;
  std::optional<Hrd> hrd;  // It takes the place of the sequence's, since the rate may change at an IDR.
};

// Safe to call for several pictures at once.
std::vector<uint8_t> write_access_unit(const Sequence& sequence, const AccessUnit& unit,
                                       const CodedMacroblocks& macroblocks, NalFormat format);

// The same in two steps, for a caller that has a way of its own to write each slice's data.
std::vector<Slice> slices_of(const Sequence& sequence, const AccessUnit& unit,
                             const CodedMacroblocks& macroblocks);
// Does what the functions of slice_data.h do. It returns the number of bins, or 0 for CAVLC.
using SliceDataWriter = std::function<int64_t(const Slice& slice, BitWriter& out)>;
std::vector<uint8_t> write_access_unit(const Sequence& sequence, const AccessUnit& unit,
                                       std::span<const Slice> slices, const SliceDataWriter& write_slice_data,
                                       NalFormat format);

// These two add to an access unit what depends on the sizes of all before it. Filler takes at least `count`
// bytes, and at least kLeastFillerBytes.
void insert_timing(const Sequence& sequence, const AccessUnit& unit, const Timing& timing, NalFormat format,
                   std::vector<uint8_t>& bytes);
void append_filler(int64_t count, NalFormat format, std::vector<uint8_t>& bytes);
inline constexpr int kLeastFillerBytes = 6;

}  // namespace cudah264::h264
