// One picture's entropy coding on several threads, with the bytes that one thread would give.
#pragma once

#include <span>
#include <vector>

#include "common/h264/entropy/slice_data.h"
#include "common/support/worker_pool.h"

namespace cudah264::h264 {

// Codes bands of a few rows side by side, and then joins them.
class Bands {
 public:
  Bands();
  ~Bands();
  Bands(const Bands&) = delete;
  Bands& operator=(const Bands&) = delete;

  void code(std::span<const Slice> slices, bool cabac, WorkerPool& workers, int threads);

  // As in slice_data.h, for one of the very slices that were last coded.
  void write_cavlc_slice_data(const Slice& slice, BitWriter& out) const;
  int64_t write_cabac_slice_data(const Slice& slice, BitWriter& out) const;

  // Once the slices are written. Keeps the memory for the next picture, unless that is a great deal.
  void finish();
  [[nodiscard]] size_t bytes_held() const;

 private:
  struct Band;

  void cut(std::span<const Slice> slices, int most);
  void code_cabac(WorkerPool& workers, int threads);

  std::vector<Band> bands_;  // The first count_ are in use.
  size_t count_ = 0;
};

}  // namespace cudah264::h264
