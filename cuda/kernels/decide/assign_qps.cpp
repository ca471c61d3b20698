// The lanes work out the QP that each macroblock of a row wants, to a fraction. They then walk along the row,
// and find the cheapest whole numbers to send.
#include "common/control/rate/rate_control.h"
#include "common/h264/tables/transform.h"
#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/lookahead/inheritance.h"
#include "cuda/kernels/primitives/blocks.h"
#include "cuda/warp/atomics.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kSadPerBitAtQp12 = 11;  // In sixteenths.
constexpr int kChangesPerStep = 12;   // A change costs as much again if it is by this many QPs.
// Of each picture's 256 shares, this many are taken to be lost to what cannot be foreseen.
constexpr int kUnforeseen = 16;
constexpr int kUsualPersistence = 2 * 256;  // In 256ths of a doubling. It leaves the QP alone.
// Without distortion, only the searches need to know what a bit is worth. Any cost will do for the rest.
constexpr uint16_t kLosslessSadPerBit = 16;
constexpr int kLosslessBitCost = 64;

struct Scratch {
  int16_t wanted[kMaxColumns];
  uint8_t chosen[kMaxColumns];  // First the best path's QP at each column, and then the final one.
  uint32_t held[kMaxColumns];   // Bit i: the path to the i-th QP had it in the column before, too.
};

DEVICE int wanted_qp(const AssignQps& k, int column, int row) {
  const int macroblock = row * k.geometry.columns + column;
  const BlockMeasure measure = k.measures[macroblock];
  int qp = k.qp + qp_offset(k.emphasis, measure, k.importance != nullptr ? k.importance[macroblock] : 0);
  if (k.links != nullptr) {
    // If each later picture inherits the same share, importance is the sum of a geometric series.
    const int lost = 256 + kUnforeseen - inherited_share(k.links[macroblock], measure, qp);
    const int doublings = log2_q8(256 + kUnforeseen) - log2_q8(lost);
    qp -= (doublings - kUsualPersistence) * k.emphasis.persistence_strength >> 8;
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

// A change of QP costs bits, and so does a QP that is off the wanted one, by the square of the distance. Lane
// i follows the cheapest path that ends in the i-th QP from the row's lowest. The price of a bit makes up the
// rest.
DEVICE void choose_path(const AssignQps& k, Scratch& scratch) {
  const int columns = k.geometry.columns;
  const int lowest = minimum(per_lane([&](int lane) {
    int least = k.qp_max;
    for (int column = lane; column < columns; column += kLanes)
      least = lesser(least, scratch.wanted[column] >> 8);
    return least;
  }));
  auto costs = per_lane([](int) { return 0; });
  auto best = Ranked<kLanes>::of(0, 0);
  for (int column = 0; column < columns; ++column) {
    const auto changed = [&](int lane) {
      return k.change_cost + k.change_cost / kChangesPerStep * magnitude(lane - best.index());
    };
    const uint32_t held = ballot([&](int lane) { return costs[lane] - best.cost() <= changed(lane); });
    costs = per_lane([&](int lane) {
      const int off = 256 * (lowest + lane) - scratch.wanted[column];
      return lowest + lane > k.qp_max ? 1 << 24
                                      : lesser(costs[lane] - best.cost(), changed(lane)) + (off * off >> 8);
    });
    best = cheapest(per_lane([&](int lane) { return Ranked<kLanes>::of(costs[lane], lane); }));
    once([&] {
      scratch.chosen[column] = static_cast<uint8_t>(best.index());
      scratch.held[column] = held;
    });
  }
  once([&] {
    int index = 0;
    for (int column = columns - 1; column >= 0; --column) {
      if (column + 1 == columns || (scratch.held[column + 1] >> index & 1) == 0)
        index = scratch.chosen[column];
      scratch.chosen[column] = static_cast<uint8_t>(lowest + index);
    }
  });
}

DEVICE void assign_qps(const AssignQps& k, Scratch& scratch, int row) {
  const int columns = k.geometry.columns;
  if (k.lossless) {
    each_index(columns, [&](int column) {
      k.qps[row * columns + column] = {0, 0, kLosslessSadPerBit, kLosslessBitCost};
    });
    return;
  }
  each_index(columns,
             [&](int column) { scratch.wanted[column] = static_cast<int16_t>(wanted_qp(k, column, row)); });
  if (k.region_count == 0) {
    choose_path(k, scratch);
  } else {  // A region gets just what it asked for.
    each_index(columns, [&](int column) {
      scratch.chosen[column] = static_cast<uint8_t>(lesser((scratch.wanted[column] + 128) >> 8, k.qp_max));
    });
  }
  const uint32_t total = sum(per_lane([&](int lane) {
    uint32_t own = 0;
    for (int column = lane; column < columns; column += kLanes) own += scratch.chosen[column];
    return own;
  }));
  once([&] { atomic_add(&k.totals->qp_sum, total); });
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
