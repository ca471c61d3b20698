// A wavefront that waits only where a neighbour is intra too, since the inter macroblocks are done already.
#include "cuda/kernels/code/emit.h"
#include "cuda/kernels/code/intra_coder.h"
#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

using h264::MbType;

// Lanes 0 to 3 wait for the left neighbour and take its modes, 4 to 7 for the one above, 8 and 9 for the
// corners.
DEVICE void await_neighbours(const CodeIntra& k, const Place& place, bool top_right, IntraScratch& scratch) {
  each_index(top_right ? 10 : 9, [&](int i) {
    const int column = place.column + (i == 9 ? 1 : i / 4 == 1 ? 0 : -1);
    const bool there =
        column >= 0 && column < k.picture.geometry.columns && (i < 4 || k.picture.has_row_above(place.row));
    const uint32_t edges =
        there ? await(&k.output.done[(place.row - (i < 4 ? 0 : 1)) * k.picture.geometry.columns + column])
              : 0;
    if (i < 8) scratch.border_modes[i / 4][i % 4] = static_cast<int8_t>((edges >> (4 * i) & 15) - 1);
    acquire_fence();
  });
}

DEVICE uint32_t edge_modes(const h264::Macroblock::Intra& modes) {
  return sum(per_lane([&](int i) {
    if (i >= 8) return 0U;
    return (modes.mode[i < 4 ? h264::block_index(3, i) : h264::block_index(i - 4, 3)] + 1U) << (4 * i);
  }));
}

// Puts a split type's luma in place of the 16x16 one's.
DEVICE void adopt_luma(const IntraResult& split, IntraResult& unsplit) {
  each_lane([&](int lane) {
    store(&unsplit.samples.luma[lane / 2][8 * (lane % 2)],
          load<Bytes8>(&split.samples.luma[lane / 2][8 * (lane % 2)]));
    const int slot = h264::kLumaSlot + lane / 2;
    store(&unsplit.levels.slots[slot][8 * (lane % 2)],
          load<Bytes16>(&split.levels.slots[slot][8 * (lane % 2)]));
  });
}

DEVICE void code_macroblock(const CodeIntra& k, IntraScratch& scratch, int macroblock) {
  const CurrentPicture& picture = k.picture;
  const Place place(picture, macroblock);
  read_source(picture, place, scratch.source);
  // Between inter macroblocks the wavefront delays the next picture, so it tries only what was proposed.
  const bool all = k.proposals == nullptr;
  const MbType proposed = all ? MbType::Intra16x16 : static_cast<MbType>(k.proposals[macroblock].intra_type);
  const bool try_8x8 = all ? k.intra.try_8x8 : proposed == MbType::Intra8x8;
  const bool try_4x4 = all ? k.intra.try_4x4 : proposed == MbType::Intra4x4;
  await_neighbours(k, place, try_8x8 || try_4x4, scratch);
  read_surround(picture, k.output.unfiltered, place, try_8x8 || try_4x4, scratch.surround);

  IntraCoder coder(k.residual, k.intra, place, scratch);
  coder.predict_16x16();
  const IntraChoice choice = choose_intra(coder, coder.code_16x16(), try_8x8, try_4x4, kUnaffordable);
  const IntraResult& chosen = scratch.split[choice.type == MbType::Intra8x8 ? 0 : 1];
  if (choice.type != MbType::Intra16x16) adopt_luma(chosen, scratch.unsplit);
  Lanes<uint32_t> masks;
  const bool pcm = choice.cost.overflows || !survey_levels(choice.type, scratch.unsplit.levels, masks);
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
    emit_levels(k.output, place, {choice.type, false, coder.intra_16x16_mode(), coder.intra_chroma_mode()},
                scratch.unsplit.levels, masks);
  }
  if (has_modes) {
    each_index(16, [&](int i) {
      k.output.records[macroblock].intra.mode[i] = chosen.modes.mode[i];
      k.output.records[macroblock].intra.rem_mode[i] = chosen.modes.rem_mode[i];
    });
  }
  if (all) emit_intra_motion(k.output, place);
}

DEVICE void code_intra(const CodeIntra& k, IntraScratch& scratch, int) {
  for (;;) {
    const int ticket = take_ticket(&k.output.totals->intra_tickets);
    if (ticket >= k.picture.geometry.macroblocks()) return;
    const int macroblock = static_cast<int>(k.order[ticket]);
    if (k.output.done[macroblock] == 0) code_macroblock(k, scratch, macroblock);
  }
}

}  // namespace

WARP_KERNEL(CodeIntra, IntraScratch, code_intra)

}  // namespace cudah264
