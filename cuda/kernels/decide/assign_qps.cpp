// The lanes work out the QP that each macroblock of a row wants, to a fraction. One lane then walks along the
// row and chooses the whole numbers that are sent.
#include "common/control/rate/rate_control.h"
#include "common/h264/tables/transform.h"
#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/primitives/blocks.h"
#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kTypicalLogEnergy = 14 * 256 + 110;  // Adaptive quantisation leaves such a block alone.
constexpr int kLeastLogEnergy = 6 * 256;           // Flatter blocks gain nothing from a finer step.
constexpr int kHold = 560;  // How far, in 256ths, a QP may lie from the wanted one before it is changed.
constexpr int kSadPerBitAtQp12 = 11;  // In sixteenths.

struct Scratch {
  int16_t wanted[kMaxColumns];
  uint8_t chosen[kMaxColumns];
};

DEVICE int wanted_qp(const AssignQps& k, int column, int row) {
  const int macroblock = row * k.geometry.columns + column;
  const int energy = greater<int>(k.measures[macroblock].log_energy, kLeastLogEnergy);
  int qp = k.qp + ((energy - kTypicalLogEnergy) * k.energy_strength >> 8);
  if (k.importance != nullptr) {
    qp -= (log2_q8(k.importance[macroblock] + kOwnImportance) - log2_q8(kOwnImportance)) *
              k.importance_strength >>
          8;
  }
  for (int i = 0; i < k.region_count; ++i) {
    const AssignQps::Region& region = k.regions[i];
    if (column < region.left || column >= region.right || row < region.top || row >= region.bottom) continue;
    qp += 256 * region.delta_qp;
    break;
  }
  // Only rate control goes past the highest QP, to make bits dearer still.
  return clip3(256 * k.qp_min, clip3(256 * k.qp_max, kDropEverythingQp, k.qp), qp);
}

DEVICE void assign_qps(const AssignQps& k, Scratch& scratch, int row) {
  const int columns = k.geometry.columns;
  each_index(columns,
             [&](int column) { scratch.wanted[column] = static_cast<int16_t>(wanted_qp(k, column, row)); });
  // A change of QP costs bits, so the last one holds while it is near. The price of a bit makes up the rest.
  once([&] {
    const int hold = k.region_count > 0 ? 128 : kHold;  // A region gets just what it asked for.
    int qp = -100;
    uint32_t total = 0;
    for (int column = 0; column < columns; ++column) {
      const int wanted = scratch.wanted[column];
      if (magnitude(wanted - 256 * qp) > hold) qp = lesser((wanted + 128) >> 8, k.qp_max);
      scratch.chosen[column] = static_cast<uint8_t>(qp);
      total += qp;
    }
    atomic_add(&k.totals->qp_sum, total);
  });
  each_index(columns, [&](int column) {
    const int wanted = scratch.wanted[column];
    const int qp = scratch.chosen[column];
    k.qps[row * columns + column] = {
        static_cast<uint8_t>(qp), static_cast<uint8_t>(h264::chroma_qp(qp, k.chroma_qp_offset)),
        static_cast<uint16_t>(greater(4, scale_by_exp2_q8(kSadPerBitAtQp12, (wanted - 12 * 256) / 6))),
        scale_by_exp2_q8(k.bit_cost, lesser((wanted - 256 * qp) / 3, 6 * 256))};
  });
}

}  // namespace

WARP_KERNEL(AssignQps, Scratch, assign_qps)

}  // namespace cudah264
