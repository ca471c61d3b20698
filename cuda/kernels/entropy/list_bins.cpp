// A lane takes a macroblock, and each warp of the team a part of it: half of its header, or a piece of its
// residual. The lanes count their bins, and then write them in order to the team's scratch. From there they
// go to the host in wide stores, behind those of the teams with lower tickets.
#include "cuda/kernels/code/qp_chain.h"
#include "cuda/kernels/entropy/header_bins.h"
#include "cuda/kernels/entropy/residual_bins.h"
#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

using namespace binarisation;

constexpr int kWarps = 8;
constexpr int kHeaderParts = 2;
constexpr int kPcmWordsPerPiece = 32;
constexpr int kCounting = -1;  // In place of a window's number.

struct Scratch {
  Bin window[Writer::kWindowBins];
  // The macroblock to the left and the team's own, and then those above them.
  Neighbour neighbours[1 + 2 * kLanes];
  // By part and by macroblock: how many bins it has, and then where they start. A last row has the ends.
  uint32_t starts[kHeaderParts + Piece::kMost + 1][kLanes];
  uint16_t level_offsets[Piece::kMost][kLanes];  // From the macroblock's payload_offset.
  int8_t qp_deltas[1 + kLanes];                  // The first is the previous macroblock's.
  uint32_t earlier_bins[kWarps];                 // These add up to the earlier teams' bins.
  int ticket;
};

// The macroblocks of one team.
class Stretch {
 public:
  DEVICE Stretch(const ListBins& k, Scratch& scratch)
      : k_(k),
        scratch_(scratch),
        geometry_(k.layout.geometry),
        ticket_(scratch.ticket),
        row_(ticket_ / ListBins::items_per_row(geometry_)),
        column_((ticket_ - row_ * ListBins::items_per_row(geometry_)) * kLanes),
        count_(lesser(int{kLanes}, geometry_.columns - column_)),
        slice_(h264::slice_of_row(row_, k.layout.slices, geometry_.rows)),
        has_above_(in_slice(row_ - 1)),
        parts_(kHeaderParts + Piece::count(geometry_.full_chroma())),
        records_(k.records + row_ * geometry_.columns + column_) {}

  DEVICE void list() {
    each_warp<kWarps>([&](int warp) {
      if (warp < 3) each_lane([&](int lane) { describe_neighbour(warp * kLanes + lane); });
      if (warp == 3) derive_qp_deltas();
      if (warp == 4) each_index(count_, [&](int lane) { locate_levels(lane); });
    });
    // The turn that counts is in the loop too, so that its code is there once and fits the instruction cache.
    uint32_t bins = 0;
    uint32_t earlier = 0;
    NO_UNROLL for (int window = kCounting; window == kCounting || window * Writer::kWindowBins < bins;
                   ++window) {
      each_part([&](int part, int lane) { visit(part, lane, window); });
      if (window == kCounting) {
        each_warp<kWarps>([&](int warp) {
          if (warp == 0) add_up();
        });
        bins = scratch_.starts[parts_][count_ - 1];
        continue;
      }
      if (window == 0) earlier = await_earlier_bins();  // Which by now have nearly always been counted.
      const uint32_t first = window * Writer::kWindowBins;
      send_window(earlier + first, lesser(bins - first, uint32_t{Writer::kWindowBins}));
    }
    first_warp([&] { report(earlier + bins); });
  }

 private:
  // As slice_of_row() has it, without a division.
  [[nodiscard]] DEVICE bool in_slice(int row) const {
    const int beyond = row * k_.layout.slices - slice_ * geometry_.rows;
    return beyond >= 0 && beyond < geometry_.rows;
  }
  [[nodiscard]] DEVICE bool opens_slice() const { return column_ == 0 && !has_above_; }

  template <class F>
  DEVICE void each_part(F body) const {
    each_warp<kWarps>([&](int warp) {
      NO_UNROLL for (int part = warp; part < parts_; part += kWarps) {
        each_lane([&](int lane) {
          if (lane < count_) body(part, lane);
        });
      }
    });
  }

  DEVICE void describe_neighbour(int index) const {
    const bool above = index > kLanes;
    const int x = index - 1 - (above ? kLanes : 0);
    if (x >= count_) return;
    Neighbour& neighbour = scratch_.neighbours[index];
    if (above ? !has_above_ : column_ + x < 0) return describe_missing(neighbour);
    describe(records_[x - (above ? geometry_.columns : 0)], k_.syntax.type, neighbour);
  }

  DEVICE void derive_qp_deltas() const {
    const uint32_t senders = ballot([&](int lane) { return lane < count_ && has_qp(records_[lane]); });
    const auto qps = per_lane([&](int lane) { return lane < count_ ? int{records_[lane].qp} : 0; });
    int qp = k_.totals->slice_qp(geometry_.macroblocks());
    int previous_delta = 0;
    if (senders != 0 && !opens_slice()) {
      const QpChain chain{k_.layout, k_.records, k_.last_qps, qp};
      const int before_previous =
          chain.after(column_ > 0 ? row_ : row_ - 1, (column_ > 0 ? column_ : geometry_.columns) - 1);
      qp = has_qp(records_[-1]) ? records_[-1].qp : before_previous;
      previous_delta = h264::mb_qp_delta(qp, before_previous);
    }
    const auto earlier = [&](int lane) { return senders & ((1U << lane) - 1); };
    const auto predictors = shuffle(qps, [&](int lane) { return highest_bit(earlier(lane) | 1); });
    each_lane([&](int lane) {
      const int delta = h264::mb_qp_delta(qps[lane], earlier(lane) != 0 ? predictors[lane] : qp);
      scratch_.qp_deltas[1 + lane] = static_cast<int8_t>((senders >> lane & 1) != 0 ? delta : 0);
      if (lane == 0) scratch_.qp_deltas[0] = static_cast<int8_t>(previous_delta);
    });
  }

  DEVICE void locate_levels(int lane) const {
    const Macroblock& mb = records_[lane];
    int offset = 0;
    NO_UNROLL for (int index = 0; index < parts_ - kHeaderParts; ++index) {
      scratch_.level_offsets[index][lane] = static_cast<uint16_t>(offset);
      const Piece piece = Piece::of(index, geometry_.full_chroma());
      NO_UNROLL for (int slots = count_bits(slots_of_plane(mb, piece.plane) & piece.slots); slots > 0;
                     --slots) {
        offset += 1 + count_bits(k_.payload[mb.payload_offset + offset]);
      }
    }
  }

  [[nodiscard]] DEVICE Neighbourhood near(int lane) const {
    const Neighbour* own = &scratch_.neighbours[1 + lane];
    return {*own, own[-1], own[kLanes]};
  }

  DEVICE void list_header(int part, int lane, Writer& out) const {
    HeaderBins header(k_.syntax, geometry_.full_chroma(), records_[lane], near(lane), out);
    part == 0 ? header.first_half(lane == 0 && opens_slice())
              : header.second_half(scratch_.qp_deltas[1 + lane], scratch_.qp_deltas[lane] != 0);
  }

  template <class Out>
  DEVICE void list_piece(int piece, int lane, Out& out) const {
    const Macroblock& mb = records_[lane];
    const uint16_t* payload = k_.payload + mb.payload_offset;
    if (mb.type == MbType::Pcm) {
      NO_UNROLL for (int i = 0; i < kPcmWordsPerPiece; ++i) out.add(payload[piece * kPcmWordsPerPiece + i]);
      return;
    }
    const bool full_chroma = geometry_.full_chroma();
    residual_bins(mb, near(lane), full_chroma, Piece::of(piece, full_chroma),
                  payload + scratch_.level_offsets[piece][lane], out);
  }

  // Counts a part's bins, or writes those in a window. A part that straddles two windows is listed for each.
  DEVICE void visit(int part, int lane, int window) const {
    uint32_t& start = scratch_.starts[part][lane];
    Writer writer{scratch_.window, Writer::kNowhere};
    if (window != kCounting) {
      const uint32_t first = window * Writer::kWindowBins;
      if (greater(start, first) >= lesser(scratch_.starts[part + 1][lane], first + Writer::kWindowBins))
        return;
      writer.at = start - first;
    }
    if (part < kHeaderParts) {
      list_header(part, lane, writer);
      if (window == kCounting) start = writer.at - Writer::kNowhere;
    } else if (window == kCounting) {
      Counter counter;
      list_piece(part - kHeaderParts, lane, counter);
      start = counter.count;
    } else {
      list_piece(part - kHeaderParts, lane, writer);
    }
  }

  // Turns the counts into starts, and tells later teams their sum. Each macroblock has a bin, so that is not
  // 0.
  DEVICE void add_up() const {
    const auto bins = per_lane([&](int lane) {
      int total = 0;
      NO_UNROLL for (int part = 0; part < parts_ && lane < count_; ++part) {
        total += static_cast<int>(scratch_.starts[part][lane]);
      }
      return total;
    });
    const auto ends = running_sum<kLanes>(bins);
    each_lane([&](int lane) {
      if (lane >= count_) return;
      if (lane == count_ - 1) publish(&k_.progress[1 + ticket_], ends[lane]);
      uint32_t start = ends[lane];
      scratch_.starts[parts_][lane] = start;
      NO_UNROLL for (int part = parts_ - 1; part >= 0; --part) {
        start -= scratch_.starts[part][lane];
        scratch_.starts[part][lane] = start;
      }
    });
  }

  [[nodiscard]] DEVICE uint32_t await_earlier_bins() const {
    each_warp<kWarps>([&](int warp) {
      Lanes<uint32_t> bins;
      each_lane([&](int lane) {
        bins[lane] = 0;
        NO_UNROLL for (int team = warp * kLanes + lane; team < ticket_; team += kWarps * kLanes) {
          bins[lane] += await(&k_.progress[1 + team]);
        }
      });
      const uint32_t total = sum(bins);
      once([&] { scratch_.earlier_bins[warp] = total; });
    });
    uint32_t total = 0;
    UNROLL for (const uint32_t bins : scratch_.earlier_bins) total += bins;
    return total;
  }

  // Puts the window's first `bins` at `begin` in the list. A warp's stores start at a multiple of 128 bytes.
  DEVICE void send_window(uint32_t begin, uint32_t bins) const {
    constexpr uint32_t kAtOnce = sizeof(Bytes16) / sizeof(Bin);
    const uint32_t end = lesser(begin + bins, k_.capacity);
    const uint32_t wide_begin = lesser((begin + kAtOnce - 1) / kAtOnce * kAtOnce, end);
    const uint32_t wide_end = greater(end / kAtOnce * kAtOnce, wide_begin);
    each_warp<kWarps>([&](int warp) {
      each_lane([&](int lane) {
        const uint32_t own = warp * kLanes + lane;
        NO_UNROLL for (uint32_t at = begin / 64 * 64 + own * kAtOnce; at < wide_end;
                       at += kWarps * kLanes * kAtOnce) {
          if (at < wide_begin) continue;
          const Bin* from = &scratch_.window[at - begin];
          Bytes16 wide;
          UNROLL for (int i = 0; i < 4; ++i) wide.words[i] = from[2 * i] | uint32_t{from[2 * i + 1]} << 16;
          store(k_.to.bins + at, wide);
        }
        const bool head = own < kAtOnce;
        const uint32_t at = head ? begin + own : wide_end + own - kAtOnce;
        if (at < (head ? wide_begin : end)) k_.to.bins[at] = scratch_.window[at - begin];
      });
    });
  }

  DEVICE void report(uint32_t end) const {
    const bool pcm =
        ballot([&](int lane) { return lane < count_ && records_[lane].type == MbType::Pcm; }) != 0;
    const bool ends_slice = column_ + count_ == geometry_.columns && !in_slice(row_ + 1);
    once([&] {
      if (pcm) publish(k_.to.has_pcm, 1);
      if (ends_slice) k_.to.slice_ends[slice_] = end;
      if (ticket_ == 0) *k_.to.totals = *k_.totals;
    });
  }

  const ListBins& k_;
  Scratch& scratch_;
  const Geometry& geometry_;
  int ticket_;
  int row_;
  int column_;
  int count_;
  int slice_;
  bool has_above_;
  int parts_;
  const Macroblock* records_;
};

DEVICE void list_bins(const ListBins& k, Scratch& scratch, int /*item*/) {
  each_warp<kWarps>([&](int warp) {
    if (warp == 0) once([&] { scratch.ticket = static_cast<int>(atomic_add(k.progress, 1U)); });
  });
  Stretch(k, scratch).list();
}

}  // namespace

// Left to itself, nvcc aims at 32 registers and spills.
BOUNDED_KERNEL(ListBins, Scratch, kWarps, /*resident=*/32, list_bins)

}  // namespace cudah264
