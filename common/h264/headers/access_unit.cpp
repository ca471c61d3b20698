#include "common/h264/headers/access_unit.h"

#include "common/h264/bit_writer.h"
#include "common/h264/headers/nal.h"
#include "common/h264/headers/parameter_sets.h"
#include "common/h264/headers/sei.h"
#include "common/h264/headers/slice_header.h"

namespace cudah264::h264 {
namespace {

// Each thread keeps its own, so that it is warm and is allocated once.
RbspStorage& scratch() {
  thread_local RbspStorage storage;
  return storage;
}

void append_delimiter(SliceType type, NalFormat format, std::vector<uint8_t>& out) {  // 7.3.2.4
  const int primary_pic_type = reference_lists(type);                                 // Table 7-5
  const uint8_t rbsp[] = {static_cast<uint8_t>(primary_pic_type << 5 | 0x10)};
  append_framed_nal({NalType::Delimiter, 0, rbsp}, format, out);
}

// All that stands before the SEI.
void append_opening(Sequence sequence, const AccessUnit& unit, NalFormat format, std::vector<uint8_t>& out) {
  if (unit.delimiter) append_delimiter(unit.header.type, format, out);
  if (!unit.parameter_sets) return;
  sequence.hrd = unit.hrd;
  append_framed_bytes(sps_nal(sequence), format, out);
  append_framed_bytes(pps_nal(sequence), format, out);
}

void append_sei(const Sei& sei, NalFormat format, std::vector<uint8_t>& out) {
  BitWriter rbsp(scratch());
  write_sei(sei, rbsp);
  if (!rbsp.bytes().empty()) append_framed_nal({NalType::Sei, 0, rbsp.bytes()}, format, out);
}

// 7.4.2.10 bounds a picture's bins by its bytes. Each word adds three bytes to the last NAL unit.
void write_cabac_zero_words(int64_t bins, int64_t vcl_bytes, int64_t raw_bits, BitWriter& rbsp) {
  const int64_t least_bytes = (3 * (bins - raw_bits / 32) + 31) / 32;
  if (least_bytes <= vcl_bytes) return;
  const int64_t words = (least_bytes - vcl_bytes + 2) / 3;
  rbsp.reserve(2 * words);
  for (int64_t word = 0; word < words; ++word) rbsp.put(0, 16);
}

void append_slices(const Sequence& sequence, const AccessUnit& unit, std::span<const Slice> slices,
                   const SliceDataWriter& write_slice_data, NalFormat format, std::vector<uint8_t>& out) {
  const NalType type = unit.header.idr ? NalType::IdrSlice : NalType::Slice;
  const int64_t raw_mb_bits = int64_t{8} * pcm_bytes(sequence.format.full_chroma());
  const int macroblocks = sequence.format.width_in_mbs() * sequence.format.height_in_mbs();
  int64_t bins = 0;
  int64_t vcl_bytes = 0;  // Short of the truth by the escapes, which errs on the safe side.
  for (const Slice& slice : slices) {
    BitWriter rbsp(scratch());
    write_slice_header(sequence, unit.header, slice.first_macroblock, rbsp);
    bins += write_slice_data(slice, rbsp);
    vcl_bytes += 1 + std::ssize(rbsp.bytes());
    if (sequence.cabac && &slice == &slices.back())
      write_cabac_zero_words(bins, vcl_bytes, raw_mb_bits * macroblocks, rbsp);
    append_framed_nal({type, unit.header.nal_ref_idc, rbsp.bytes()}, format, out);
  }
}

}  // namespace

std::vector<Slice> slices_of(const Sequence& sequence, const AccessUnit& unit,
                             const CodedMacroblocks& macroblocks) {
  const int columns = sequence.format.width_in_mbs();
  const int rows = sequence.format.height_in_mbs();
  std::vector<Slice> slices;
  slices.reserve(unit.slices);
  for (int index = 0; index < unit.slices; ++index) {
    const int first_mb = columns * first_row_of_slice(index, unit.slices, rows);
    const int end_mb = columns * first_row_of_slice(index + 1, unit.slices, rows);
    Slice slice{.type = unit.header.type,
                .qp = unit.header.qp,
                .active_refs = {unit.header.lists[0].active, unit.header.lists[1].active},
                .transform_8x8_mode = sequence.transform_8x8,
                .full_chroma = sequence.format.full_chroma(),
                .columns = columns,
                .first_macroblock = first_mb};
    if (sequence.cabac) {
      const ListedBins& listed = macroblocks.listed;
      slice.bins =
          listed.bins.first(listed.slice_ends[index]).subspan(index > 0 ? listed.slice_ends[index - 1] : 0);
      slice.may_have_pcm = listed.has_pcm;
    } else {
      slice.records = macroblocks.records.subspan(first_mb, end_mb - first_mb);
      slice.payload = macroblocks.payload;
    }
    slices.push_back(slice);
  }
  return slices;
}

std::vector<uint8_t> write_access_unit(const Sequence& sequence, const AccessUnit& unit,
                                       const CodedMacroblocks& macroblocks, NalFormat format) {
  const auto write_slice_data = [&](const Slice& slice, BitWriter& out) -> int64_t {
    if (sequence.cabac) return write_cabac_slice_data(slice, out);
    write_cavlc_slice_data(slice, out);
    return 0;
  };
  return write_access_unit(sequence, unit, slices_of(sequence, unit, macroblocks), write_slice_data, format);
}

std::vector<uint8_t> write_access_unit(const Sequence& sequence, const AccessUnit& unit,
                                       std::span<const Slice> slices, const SliceDataWriter& write_slice_data,
                                       NalFormat format) {
  constexpr size_t kUsualHeaderBytes = 128;
  std::vector<uint8_t> out;
  out.reserve(kUsualHeaderBytes);
  append_opening(sequence, unit, format, out);
  append_sei(unit.sei, format, out);
  append_slices(sequence, unit, slices, write_slice_data, format, out);
  return out;
}

void insert_timing(const Sequence& sequence, const AccessUnit& unit, const Timing& timing, NalFormat format,
                   std::vector<uint8_t>& bytes) {
  std::vector<uint8_t> opening;
  append_opening(sequence, unit, format, opening);
  const ptrdiff_t place = std::ssize(opening);
  BitWriter rbsp(scratch());
  write_timing_sei(timing, rbsp);
  append_framed_nal({NalType::Sei, 0, rbsp.bytes()}, format, opening);
  bytes.insert(bytes.begin() + place, opening.begin() + place, opening.end());
}

void append_filler(int64_t count, NalFormat format, std::vector<uint8_t>& bytes) {  // 7.3.2.7
  std::vector<uint8_t> nal(std::max<int64_t>(count, kLeastFillerBytes) - kNalPrefixBytes, 0xFF);
  nal.front() = static_cast<uint8_t>(NalType::Filler);
  nal.back() = 0x80;
  append_framed_bytes(nal, format, bytes);
}

}  // namespace cudah264::h264
