// What the stages of one picture count together.
#pragma once

#include "common/support/portable.h"

namespace cudah264 {

// These start at zero for each picture, and go to the host with it.
struct alignas(16) PictureTotals {
  unsigned long long squared_errors[3];
  uint32_t qp_sum;
  uint32_t payload_words;
  uint32_t commit_tickets;
  uint32_t intra_tickets;

  // The slice header carries the mean of the macroblocks' QPs.
  [[nodiscard]] PORTABLE int slice_qp(int macroblocks) const {
    return static_cast<int>(qp_sum + macroblocks / 2) / macroblocks;
  }
};

}  // namespace cudah264
