// slice_data() in CAVLC, a few rows at a time.
#pragma once

#include "common/h264/entropy/slice_data.h"

namespace cudah264::h264 {

// Rows that are coded before those above them have been.
class CavlcBand {
 public:
  // `slice` has to last until the band is written.
  void record(const Slice& slice, Rows rows);
  // `skip_run` counts the skipped macroblocks just before the band, and then those at its end.
  void write(unsigned& skip_run, BitWriter& out) const;

  [[nodiscard]] size_t bytes_held() const { return storage_.capacity; }

 private:
  const Slice* slice_ = nullptr;
  Rows rows_{};
  bool has_pcm_ = false;  // Which aligns to a byte of the whole slice, so the band waits for its turn.
  unsigned first_skips_ = 0;
  unsigned last_skips_ = 0;
  RbspStorage storage_;
  size_t bits_ = 0;
};

void end_cavlc_slice_data(unsigned skip_run, BitWriter& out);

}  // namespace cudah264::h264
