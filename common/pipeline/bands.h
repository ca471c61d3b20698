// One picture's entropy coding on several threads, with the bytes that one thread would give.
#pragma once

#include <span>
#include <vector>

#include "common/h264/headers/access_unit.h"
#include "common/support/worker_pool.h"

namespace cudah264 {

// Codes bands of a slice side by side, and then joins them. CAVLC's are rows, and CABAC's are equal shares of
// the bins.
class Bands {
 public:
  Bands();
  ~Bands();
  Bands(const Bands&) = delete;
  Bands& operator=(const Bands&) = delete;

  // Gives what h264::write_access_unit() does, sooner and for more work, on up to `threads` threads.
  std::vector<uint8_t> write_access_unit(const h264::Sequence& sequence, const h264::AccessUnit& unit,
                                         const h264::CodedMacroblocks& macroblocks, h264::NalFormat format,
                                         WorkerPool& workers, int threads);

  // The memory is kept for the next picture, unless it is a great deal.
  [[nodiscard]] size_t bytes_held() const;

 private:
  struct OfRows;
  struct OfBins;

  void cut_rows(std::span<const h264::Slice> slices, int most);
  void cut_bins(std::span<const h264::Slice> slices, int most);
  void code_cavlc(WorkerPool& workers, int threads);
  void code_cabac(WorkerPool& workers, int threads);
  // These write the data of one of the slices that were cut, and return the number of bins.
  int64_t join_cavlc(const h264::Slice& slice, h264::BitWriter& out) const;
  int64_t join_cabac(const h264::Slice& slice, h264::BitWriter& out) const;

  // The first count_ of one or the other are in use.
  std::vector<OfRows> cavlc_;
  std::vector<OfBins> cabac_;
  size_t count_ = 0;
};

}  // namespace cudah264
