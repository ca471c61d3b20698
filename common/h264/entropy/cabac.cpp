#include <algorithm>

#include "common/h264/entropy/cabac_engine.h"
#include "common/h264/entropy/slice_data.h"

namespace cudah264::h264 {

std::vector<BinRun> bin_runs(const Slice& slice) {
  const size_t sample_bytes = pcm_bytes(slice.full_chroma);
  std::vector<BinRun> runs;
  std::span<const Bin> rest = slice.bins;
  while (slice.may_have_pcm) {
    const size_t bins = std::ranges::find(rest, kPcmBin) - rest.begin();
    if (bins == rest.size()) break;
    runs.push_back({rest.first(bins), {reinterpret_cast<const uint8_t*>(&rest[bins + 1]), sample_bytes}});
    rest = rest.subspan(bins + 1 + sample_bytes / sizeof(Bin));
  }
  runs.push_back({rest, {}});
  return runs;
}

int64_t write_cabac_slice_data(const Slice& slice, BitWriter& out) {
  out.align_with_ones();  // cabac_alignment_one_bit
  CabacEngine engine(initial_states(slice.type, slice.qp, slice.full_chroma), out);
  for (const BinRun& run : bin_runs(slice)) engine.encode(run);
  engine.terminate();
  return engine.bins();
}

}  // namespace cudah264::h264
