#include "common/h264/headers/slice_header.h"

#include <cstdlib>

#include "common/h264/headers/parameter_sets.h"

namespace cudah264::h264 {
namespace {

void put_wrapped(int64_t counter, int bits, BitWriter& out) { out.put(counter & ((1 << bits) - 1), bits); }

void write_active_references(const Sequence& sequence, const SliceHeader& header, BitWriter& out) {
  const int lists = reference_lists(header.type);
  bool overrides = false;
  for (int list = 0; list < lists; ++list) {
    overrides |= header.lists[list].active != sequence.default_active_refs[list];
  }
  out.flag(overrides);
  if (!overrides) return;
  for (int list = 0; list < lists; ++list) out.ue(header.lists[list].active - 1);
}

void write_list_modification(const SliceHeader::List& list, BitWriter& out) {  // 7.3.3.1
  constexpr int kSubtract = 0;
  constexpr int kAdd = 1;
  constexpr int kEnd = 3;
  out.flag(!list.reordered.empty());
  if (list.reordered.empty()) return;
  int previous = 0;
  for (const int distance : list.reordered) {
    // A difference cannot be 0, so naming a picture twice takes a whole turn of the counter.
    const int step = distance == previous ? 1 << kLog2MaxFrameNum : distance - previous;
    out.ue(step > 0 ? kSubtract : kAdd);
    out.ue(std::abs(step) - 1);
    previous = distance;
  }
  out.ue(kEnd);
}

void write_long_term_list(const LongTerm& long_term, BitWriter& out) {  // 7.3.3.1
  constexpr int kLongTermPicNum = 2;
  constexpr int kEnd = 3;
  out.flag(true);
  for (const int index : long_term.list) {
    out.ue(kLongTermPicNum);
    out.ue(index);
  }
  out.ue(kEnd);
}

// One flag covers the planes from `first` up to `end`.
void write_weights(const Weights& weights, int first, int end, int halvings, BitWriter& out) {
  bool present = false;
  for (int plane = first; plane < end; ++plane) {
    present |= weights.scale[plane] != 1 << kLog2WeightDenominator || weights.offset[plane] != 0;
  }
  out.flag(present);
  if (!present) return;
  for (int plane = first; plane < end; ++plane) {
    out.se(weights.scale[plane] >> halvings);
    out.se(weights.offset[plane]);
  }
}

void write_pred_weight_table(const SliceHeader& header, BitWriter& out) {  // 7.3.3.2
  // Where no entry has weights, their denominators might as well be the shortest to write.
  const bool unweighted = std::ranges::all_of(header.lists, [](const SliceHeader::List& list) {
    return std::ranges::all_of(list.weights, [](const Weights& w) { return w == Weights{}; });
  });
  // The two weights of a bi-prediction may add up to no more than 128 (8.4.3).
  const int halvings = header.type == SliceType::B ? 1 : 0;
  out.ue(unweighted ? 0 : kLog2WeightDenominator - halvings);  // For luma,
  out.ue(unweighted ? 0 : kLog2WeightDenominator - halvings);  // and for chroma.
  for (const SliceHeader::List& list : std::span(header.lists).first(reference_lists(header.type))) {
    for (int entry = 0; entry < list.active; ++entry) {
      const Weights weights = entry < std::ssize(list.weights) ? list.weights[entry] : Weights{};
      write_weights(weights, 0, 1, halvings, out);
      write_weights(weights, 1, 3, halvings, out);
    }
  }
}

void write_reference_marking(const SliceHeader& header, BitWriter& out) {  // 7.3.3.3
  constexpr int kEnd = 0;
  constexpr int kUnmarkShortTerm = 1;
  constexpr int kSetLongTermIndices = 4;
  constexpr int kMarkLongTerm = 6;
  if (header.idr) {
    out.flag(false);                         // no_output_of_prior_pics_flag
    out.flag(header.long_term.has_value());  // long_term_reference_flag
    return;
  }
  const auto write_unmarked = [&] {
    for (const int distance : header.unmarked) {
      out.ue(kUnmarkShortTerm);
      out.ue(distance - 1);
    }
  };
  if (header.long_term) {
    out.flag(true);  // adaptive_ref_pic_marking_mode_flag
    if (header.long_term->indices > 0) {
      out.ue(kSetLongTermIndices);
      out.ue(header.long_term->indices);
    }
    write_unmarked();
    out.ue(kMarkLongTerm);
    out.ue(header.long_term->index);
    out.ue(kEnd);
    return;
  }
  out.flag(!header.unmarked.empty());  // adaptive_ref_pic_marking_mode_flag
  if (header.unmarked.empty()) return;
  write_unmarked();
  out.ue(kEnd);
}

}  // namespace

void write_slice_header(const Sequence& sequence, const SliceHeader& header, int first_mb_in_slice,
                        BitWriter& out) {
  constexpr int kWholePicture = 5;  // Table 7-6: added where all of a picture's slices have one type.
  out.ue(first_mb_in_slice);
  out.ue(static_cast<int>(header.type) + kWholePicture);
  out.ue(0);  // pic_parameter_set_id
  put_wrapped(header.frame_num, kLog2MaxFrameNum, out);
  if (header.idr) out.ue(header.idr_pic_id & 0xFFFF);
  if (const int bits = pic_order_cnt_bits(sequence); bits > 0) put_wrapped(header.pic_order_cnt, bits, out);
  if (header.type == SliceType::B) out.flag(true);  // direct_spatial_mv_pred_flag
  if (header.type != SliceType::I) write_active_references(sequence, header, out);
  for (int list = 0; list < reference_lists(header.type); ++list) {
    header.long_term ? write_long_term_list(*header.long_term, out)
                     : write_list_modification(header.lists[list], out);
  }
  const bool implicit = header.type == SliceType::B && sequence.implicit_bipred;
  if (header.type != SliceType::I && sequence.weighted_pred && !implicit)
    write_pred_weight_table(header, out);
  if (header.nal_ref_idc != 0) write_reference_marking(header, out);
  if (sequence.cabac && header.type != SliceType::I) out.ue(kCabacInitIdc);
  out.se(header.qp - kPicInitQp);
  out.ue(header.deblock ? 0 : 1);  // disable_deblocking_filter_idc
  if (header.deblock) {
    out.se(sequence.deblock_offset);  // slice_alpha_c0_offset_div2
    out.se(sequence.deblock_offset);  // slice_beta_offset_div2
  }
}

}  // namespace cudah264::h264
