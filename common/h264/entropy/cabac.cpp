#include "common/h264/entropy/cabac_bins.h"
#include "common/h264/entropy/cabac_engine.h"
#include "common/h264/entropy/slice_data.h"

namespace cudah264::h264 {
namespace {

class CodingSink final : public BinSink {
 public:
  explicit CodingSink(CabacEngine& engine) : engine_(engine) {}

  void bins(std::span<const Bin> bins) override { engine_.encode(bins); }
  void pcm(std::span<const uint8_t> samples) override { engine_.encode_pcm(samples); }

 private:
  CabacEngine& engine_;
};

}  // namespace

int64_t write_cabac_slice_data(const Slice& slice, BitWriter& out) {
  out.align_with_ones();  // cabac_alignment_one_bit
  CabacEngine engine(initial_states(slice.type, slice.qp, slice.full_chroma), out);
  CodingSink sink(engine);
  binarise(slice, {0, slice.rows()}, sink);
  engine.terminate();
  return engine.bins();
}

}  // namespace cudah264::h264
