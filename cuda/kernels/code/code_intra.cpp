// A wavefront that waits only where a neighbour is intra too, since the inter macroblocks are done already.
// A team codes one macroblock, and its warps try Intra 16x16 with chroma, 8x8 and 4x4 side by side.
#include "cuda/kernels/code/emit.h"
#include "cuda/kernels/code/intra_coder.h"
#include "cuda/kernels/code/ready_list.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

using h264::MbType;

constexpr int kWarps = 3;

// What the warps found. It answers choose_intra() as one coder would that tried the types in turn.
struct Trials {
  IntraCost unsplit;
  IntraCost shared;
  IntraCost split_luma[2];  // 8x8, then 4x4.
  int intra_16x16_mode;
  int intra_chroma_mode;

  [[nodiscard]] DEVICE IntraCost code_8x8(int limit) const { return within(split_luma[0], limit); }
  [[nodiscard]] DEVICE IntraCost code_4x4(int limit) const { return within(split_luma[1], limit); }
  [[nodiscard]] DEVICE IntraCost within(IntraCost luma, int limit) const {
    if (shared.cost + luma.cost >= limit) return {kUnaffordable, false};
    return {shared.cost + luma.cost, shared.overflows || luma.overflows};
  }
};

template <class Mode>
struct Scratch : IntraScratch<Mode> {
  Trials trials;
  int macroblock;  // Negative when none is left.
};

// Lanes 0 to 3 wait for the left neighbour and take its modes, 4 to 7 for the one above, 8 and 9 for the
// corners.
DEVICE void await_neighbours(const CodeIntra& k, const Place& place, bool top_right,
                             int8_t (&border_modes)[2][4]) {
  each_index(top_right ? 10 : 9, [&](int i) {
    const int column = place.column + (i == 9 ? 1 : i / 4 == 1 ? 0 : -1);
    const bool there =
        column >= 0 && column < k.picture.geometry.columns && (i < 4 || k.picture.has_row_above(place.row));
    const uint32_t edges =
        there ? await(&k.output.done[(place.row - (i < 4 ? 0 : 1)) * k.picture.geometry.columns + column])
              : 0;
    if (i < 8) border_modes[i / 4][i % 4] = static_cast<int8_t>((edges >> (4 * i) & 15) - 1);
    acquire_fence();
  });
}

DEVICE uint32_t edge_modes(const h264::Macroblock::Intra& modes) {
  return sum(per_lane([&](int i) {
    if (i >= 8) return 0U;
    return (modes.mode[i < 4 ? h264::block_index(3, i) : h264::block_index(i - 4, 3)] + 1U) << (4 * i);
  }));
}

// Puts a split type's full planes in place of the 16x16 one's.
template <class Mode>
DEVICE void adopt_planes(const IntraResult<Mode>& split, IntraResult<Mode>& unsplit) {
  each_lane([&](int lane) {
    const int row = lane / 2;
    const int x = 8 * (lane % 2);
    UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) {
      store(&unsplit.samples[plane].luma[row][x], load<Bytes8>(&split.samples[plane].luma[row][x]));
      store(&unsplit.levels[plane].slots[h264::kLumaSlot + row][x],
            load<Bytes16>(&split.levels[plane].slots[h264::kLumaSlot + row][x]));
    }
  });
}

template <class Mode>
DEVICE void try_type(const CodeIntra& k, const Place& place, const IntraChoices& tried, int warp,
                     Scratch<Mode>& scratch) {
  IntraCoder<Mode, IntraGoal::Levels> coder(k.residual, k.intra, place, scratch);
  Trials& trials = scratch.trials;
  if (warp == 0) {
    coder.predict_16x16();
    const IntraCost cost = coder.code_16x16();
    once([&] {
      trials.unsplit = cost;
      trials.shared = coder.shared_cost();
      trials.intra_16x16_mode = coder.intra_16x16_mode();
      trials.intra_chroma_mode = coder.intra_chroma_mode();
    });
  } else if (warp == 1 ? tried.try_8x8 : tried.try_4x4) {
    const IntraCost cost = warp == 1 ? coder.code_8x8(kUnaffordable) : coder.code_4x4(kUnaffordable);
    once([&] { trials.split_luma[warp - 1] = cost; });
  }
}

template <class Mode>
DEVICE void emit_best(const CodeIntra& k, const Place& place, const IntraChoices& tried,
                      Scratch<Mode>& scratch) {
  const CurrentPicture& picture = k.picture;
  const int macroblock = place.index;
  const Trials& trials = scratch.trials;
  const IntraChoice choice =
      choose_intra(trials, trials.unsplit, tried.try_8x8, tried.try_4x4, kUnaffordable);
  const IntraResult<Mode>& chosen = scratch.split[choice.type == MbType::Intra8x8 ? 0 : 1];
  if (choice.type != MbType::Intra16x16) adopt_planes(chosen, scratch.unsplit);
  LevelMasks<Mode> masks;
  const bool pcm =
      choice.cost.overflows || !survey_levels(k.residual, choice.type, scratch.unsplit.levels, masks);
  if (pcm) emit_pcm(k.output, place, scratch.source, scratch.unsplit.samples);
  const bool has_modes = !pcm && choice.type != MbType::Intra16x16;

  // The neighbours are let go before the levels are packed.
  const uint32_t edges = has_modes ? edge_modes(chosen.modes) : kAllDcEdges;
  write_samples(picture.geometry, k.output.unfiltered, place, scratch.unsplit.samples);
  once([&] {
    release_fence();
    publish(&k.output.done[macroblock], edges);
  });
  if (!pcm) {
    emit_levels(k.output, place, {choice.type, false, trials.intra_16x16_mode, trials.intra_chroma_mode},
                scratch.unsplit.levels, masks);
  }
  if (has_modes) {
    each_index(16, [&](int i) {
      k.output.records[macroblock].intra.mode[i] = chosen.modes.mode[i];
      k.output.records[macroblock].intra.rem_mode[i] = chosen.modes.rem_mode[i];
    });
  }
  if (k.proposals == nullptr) emit_intra_motion(k.output, place);
}

// Between inter macroblocks the wavefront delays the next picture, so it tries only what was proposed.
DEVICE IntraChoices types_to_try(const CodeIntra& k, int macroblock) {
  if (k.proposals == nullptr) return k.intra;
  const auto proposed = static_cast<MbType>(k.proposals[macroblock].intra_type);
  return {proposed == MbType::Intra8x8, proposed == MbType::Intra4x4, k.intra.header_price};
}

DEVICE int take_macroblock(const CodeIntra& k, int team) {
  uint32_t* tickets = &k.output.totals->intra_tickets;
  if (k.decisions != nullptr) return take_ready(k.ready, tickets, team < k.staying_teams);
  const int ticket = take_ticket(tickets);
  return ticket < k.picture.geometry.macroblocks() ? static_cast<int>(k.order[ticket]) : -1;
}

// Takes the next macroblock, and waits until all that it is predicted from is in the scratch.
template <class Mode>
DEVICE void fetch_next(const CodeIntra& k, int team, Scratch<Mode>& scratch) {
  const int macroblock = take_macroblock(k, team);
  once([&] { scratch.macroblock = macroblock; });
  if (macroblock < 0) return;
  const Place place(k.picture, macroblock);
  const IntraChoices tried = types_to_try(k, macroblock);
  read_source(k.picture, place, scratch.source);
  await_neighbours(k, place, tried.try_8x8 || tried.try_4x4, scratch.border_modes);
  read_surround(k.picture, k.output.unfiltered, place, tried.try_8x8 || tried.try_4x4, scratch.surround);
}

template <class Mode>
DEVICE void code_intra(const CodeIntra& k, Scratch<Mode>& scratch, int team) {
  for (;;) {
    each_warp<kWarps>([&](int warp) {
      if (warp == 0) fetch_next(k, team, scratch);
    });
    if (scratch.macroblock < 0) return;
    const Place place(k.picture, scratch.macroblock);
    const IntraChoices tried = types_to_try(k, place.index);
    each_warp<kWarps>([&](int warp) { try_type(k, place, tried, warp, scratch); });
    each_warp<kWarps>([&](int warp) {
      if (warp == 0) emit_best(k, place, tried, scratch);
      // Others get ready while the samples are written, and then wait for them as in an I picture.
      if (warp == 1 && k.decisions != nullptr) {
        unblock(k.ready, per_lane([&](int lane) {
                  return intra_neighbour(k.picture.geometry, k.decisions, place, kLater, lane);
                }));
      }
    });
  }
}

}  // namespace

CODING_KERNEL(CodeIntra, Scratch, kWarps, /*resident=*/16, code_intra)

}  // namespace cudah264
