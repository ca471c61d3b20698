// Lane 16d + 4e + i takes the piece of edge e in direction d that borders 4x4 block i along it.
#include "common/h264/tables/transform.h"
#include "cuda/kernels/code/qp_chain.h"
#include "cuda/kernels/loop_filter/loop_filter.h"
#include "cuda/kernels/primitives/blocks.h"
#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

DEVICE int effective_qp(const DeriveEdgeStrengths& k, int column, int row) {
  const Geometry& geometry = k.layout.geometry;
  if (k.records[row * geometry.columns + column].type == h264::MbType::Pcm) return 0;
  return QpChain{k.layout, k.records, k.last_qps, k.totals->slice_qp(geometry.macroblocks())}.after(
      row, column + 1);
}

DEVICE bool has_levels(const h264::Macroblock& record, int block) {
  const uint32_t luma = record.coded_slots >> h264::kLumaSlot;
  return (record.transform_8x8 ? luma >> (block & ~3) & 15 : luma >> block & 1) != 0;
}

// No picture stands twice in the lists, so indices compare as pictures do.
DEVICE bool moves_apart(Motion a, Motion b) {
  return a.ref() != b.ref() || magnitude(a.x() - b.x()) >= 4 || magnitude(a.y() - b.y()) >= 4;
}

DEVICE int edge_strength(const DeriveEdgeStrengths& k, int column, int row, int lane) {
  const bool horizontal = lane >= 16;
  const int edge = lane / 4 % 4;
  if (edge == 0 && (horizontal ? row : column) == 0) return 0;
  const int q_index = row * k.layout.geometry.columns + column;
  const int p_index = q_index - (edge > 0 ? 0 : horizontal ? k.layout.geometry.columns : 1);
  const h264::Macroblock& q = k.records[q_index];
  const h264::Macroblock& p = k.records[p_index];
  if (edge % 2 != 0 && q.transform_8x8) return 0;
  if (h264::is_intra(p.type) || h264::is_intra(q.type)) return edge == 0 ? 4 : 3;
  const auto block_at = [&](int across) {
    return horizontal ? h264::block_index(lane % 4, across) : h264::block_index(across, lane % 4);
  };
  const int p_block = block_at((edge + 3) % 4);
  const int q_block = block_at(edge);
  if (has_levels(p, p_block) || has_levels(q, q_block)) return 2;
  const auto apart = [&](int list) {
    return moves_apart(k.motion[p_index].lists[list][p_block / 4],
                       k.motion[q_index].lists[list][q_block / 4]);
  };
  return apart(0) || apart(1) ? 1 : 0;
}

DEVICE void derive_edge_strengths(const DeriveEdgeStrengths& k, NoScratch&, int macroblock) {
  const int column = k.layout.geometry.column_of(macroblock);
  const int row = k.layout.geometry.row_of(macroblock);
  const int qp = effective_qp(k, column, row);
  const uint32_t still =
      ballot([&](int lane) { return lane < 4 && h264::is_still(k.motion[macroblock], lane); });
  EdgeStrengths& edges = k.edges[macroblock];
  each_lane([&](int lane) {
    edges.strengths[lane / 16][lane / 4 % 4][lane % 4] =
        static_cast<uint8_t>(edge_strength(k, column, row, lane));
    if (lane != 0) return;
    edges.qps[0] = static_cast<uint16_t>(qp);
    edges.qps[1] = static_cast<uint16_t>(h264::chroma_qp(qp, k.chroma_qp_offset));
    k.still[macroblock] = static_cast<uint8_t>(still);
  });
}

}  // namespace

WARP_KERNEL(DeriveEdgeStrengths, NoScratch, derive_edge_strengths)

}  // namespace cudah264
