// A warp predicts one macroblock, quantises its residual with each transform, and keeps the cheaper, or
// neither.
#include "cuda/kernels/code/emit.h"
#include "cuda/kernels/code/inter_prediction.h"
#include "cuda/kernels/code/ready_list.h"
#include "cuda/kernels/code/texture.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

template <class Mode>
struct Scratch {
  Planes<Mode> source;
  Planes<Mode> samples;  // The prediction, and then the reconstruction.
  ByPlane<Levels, Mode> levels;
  Transposer transposer;
};

// LabelMotion names the true type.
constexpr h264::MbType kInter = h264::MbType::Inter16x16;

template <class Mode>
DEVICE Lanes<int> reconstruct_8x8(const LargeBlocks<Mode>& blocks, int plane, Scratch<Mode>& scratch) {
  Samples& samples = scratch.samples[plane];
  auto rows = luma_rows(samples);
  const auto largest = blocks.reconstruct(rows, scratch.transposer, [&](int lane) {
    return slot_of(scratch.levels[plane], h264::kLumaSlot + lane / 8 * 4);
  });
  each_lane([&](int lane) { store(&samples.luma[row_place(lane).y][row_place(lane).x], rows[lane]); });
  return largest;
}

// Returns false where no residual pays for itself.
template <class Mode>
DEVICE bool code_residual(const CodeInter& k, const Place& unweighed, Scratch<Mode>& scratch) {
  const ResidualCoding& coding = k.residual;
  read_source(k.picture, unweighed, scratch.source);
  const Place place =
      TextureWeight(coding.texture_weight, scratch.source[0], scratch.samples[0]).cheapen_bits(unweighed);
  ResidualCost by_4x4{};
  ResidualCost by_8x8{};
  bool use_8x8 = false;
  bool overflows = false;
  NO_UNROLL for (PlaneStep<Mode> step{}; !step.done(); ++step.index) {
    const Place here = place.in_plane(step.plane());
    const Samples& source = scratch.source[step.plane()];
    Samples& samples = scratch.samples[step.plane()];
    SmallBlocks<Mode> small(coding, here, source, samples, false);
    if (step.prices()) by_4x4 += small.luma();
    const auto pays = [&](ResidualCost cost) {
      cost += small.chroma();
      return cost.coded + place.cost_of(coding.prices.any_levels) < cost.dropped;
    };
    Lanes<int> largest = per_lane([](int) { return 0; });
    if (step.prices() ? coding.transform_8x8 : use_8x8) {
      const LargeBlocks<Mode> large(coding, here, luma_rows(source), luma_rows(samples), scratch.transposer);
      if (step.prices()) by_8x8 += large.total();
      if (step.chooses()) use_8x8 = by_8x8.coded < by_8x8.dropped && by_8x8.coded < by_4x4.coded;
      if (use_8x8) {
        if (step.chooses() && !pays(by_8x8)) return false;
        largest = reconstruct_8x8(large, step.plane(), scratch);
      }
    }
    if (!step.codes()) continue;
    if (step.chooses() && !use_8x8 && !pays(by_4x4)) return false;
    const auto others = small.reconstruct(!use_8x8, samples, scratch.levels[step.plane()], samples);
    overflows |=
        ballot([&](int lane) { return greater(largest[lane], others[lane]) > kLargestResidual; }) != 0;
  }
  LevelMasks<Mode> masks;
  if (!overflows && survey_levels(coding, kInter, scratch.levels, masks)) {
    emit_levels(k.output, place, {kInter, use_8x8, 0, 0}, scratch.levels, masks);
  } else {
    emit_pcm(k.output, place, scratch.source, scratch.samples);
    emit_intra_motion(k.output, place);
  }
  return true;
}

DEVICE bool precedes_intra(const CodeInter& k, const Place& place) {
  return ballot([&](int lane) {
           return intra_neighbour(k.picture.geometry, k.decisions, place, kLater, lane) >= 0;
         }) != 0;
}

template <class Mode>
DEVICE void code_inter(const CodeInter& k, Scratch<Mode>& scratch, int macroblock) {
  const h264::MacroblockMotion& motion = k.output.motion[macroblock];
  const Place place(k.picture, macroblock);
  if (motion.intra()) {
    enrol_intra(k.ready, k.picture.geometry, k.decisions, place);
    return;
  }
  const bool skipped = k.decisions[macroblock].skipped();
  const bool samples_needed = !skipped || k.all_samples || precedes_intra(k, place);
  if (samples_needed) predict_inter(k.picture.geometry, k.references, place, motion, scratch.samples);
  if (skipped || !code_residual(k, place, scratch)) {
    emit_record(k.output, place, {kInter, false, 0, 0}, {}, 0);
  }
  if (samples_needed) write_samples(k.picture.geometry, k.output.unfiltered, place, scratch.samples);
  once([&] { k.output.done[macroblock] = kAllDcEdges; });
}

}  // namespace

CODING_KERNEL(CodeInter, Scratch, 1, /*resident=*/20, code_inter)

}  // namespace cudah264
