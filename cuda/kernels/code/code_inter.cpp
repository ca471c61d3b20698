// A warp predicts one macroblock, quantises its residual with each transform, and keeps the cheaper, or
// neither.
#include "cuda/kernels/code/emit.h"
#include "cuda/kernels/code/inter_prediction.h"
#include "cuda/kernels/code/ready_list.h"
#include "cuda/kernels/code/residual_8x8.h"
#include "cuda/kernels/code/texture.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

struct Scratch {
  Samples source;
  Samples samples;  // The prediction, and then the reconstruction.
  Levels levels;
  Transposer transposer;
};

// LabelMotion names the true type.
constexpr h264::MbType kInter = h264::MbType::Inter16x16;

// Returns false where no residual pays for itself.
DEVICE bool code_residual(const CodeInter& k, const Place& unweighed, Scratch& scratch) {
  const ResidualCoding& coding = k.residual;
  read_source(k.picture, unweighed, scratch.source);
  const Place place =
      TextureWeight(coding.texture_weight, scratch.source, scratch.samples).cheapen_bits(unweighed);
  Residual4x4 small(coding, place, scratch.source, scratch.samples, false);
  const int other_gain =
      small.chroma().coded - small.chroma().dropped + place.cost_of(coding.prices.any_levels);
  Lanes<int> largest = per_lane([](int) { return 0; });
  bool use_8x8 = false;
  if (coding.transform_8x8) {
    auto rows = luma_rows(scratch.samples);
    const Residual8x8 large(coding, place, luma_rows(scratch.source), rows, scratch.transposer);
    const ResidualCost cost = large.total();
    use_8x8 = cost.coded < cost.dropped && cost.coded < small.luma().coded;
    if (use_8x8) {
      if (cost.coded - cost.dropped + other_gain >= 0) return false;
      largest = large.reconstruct(rows, scratch.transposer, [&](int lane) {
        return slot_of(scratch.levels, h264::kLumaSlot + lane / 8 * 4);
      });
      each_lane(
          [&](int lane) { store(&scratch.samples.luma[row_place(lane).y][row_place(lane).x], rows[lane]); });
    }
  }
  if (!use_8x8 && small.luma().coded - small.luma().dropped + other_gain >= 0) return false;
  const auto others = small.reconstruct(!use_8x8, scratch.samples, scratch.levels, scratch.samples);
  const bool overflows =
      ballot([&](int lane) { return greater(largest[lane], others[lane]) > kLargestResidual; }) != 0;
  Lanes<uint32_t> masks;
  if (!overflows && survey_levels(kInter, scratch.levels, masks)) {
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

DEVICE void code_inter(const CodeInter& k, Scratch& scratch, int macroblock) {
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
    emit_record(k.output, place, {kInter, false, 0, 0}, 0, 0);
  }
  if (samples_needed) write_samples(k.picture.geometry, k.output.unfiltered, place, scratch.samples);
  once([&] { k.output.done[macroblock] = kAllDcEdges; });
}

}  // namespace

WARP_KERNEL(CodeInter, Scratch, code_inter)

}  // namespace cudah264
