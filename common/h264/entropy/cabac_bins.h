// Binarises macroblocks (9.3.2) and chooses each bin's context (9.3.3.1).
#pragma once

#include <span>

#include "common/h264/entropy/cabac_bin.h"
#include "common/h264/entropy/slice_data.h"

namespace cudah264::h264 {

class BinSink {
 public:
  virtual ~BinSink() = default;
  virtual void bins(std::span<const Bin> bins) = 0;  // Which do not outlive the call.
  virtual void pcm(std::span<const uint8_t> samples) = 0;
};

// Contexts are chosen by the records alone, so this can start at any row. It leaves out the slice's last bin.
void binarise(const Slice& slice, Rows rows, BinSink& sink);

}  // namespace cudah264::h264
