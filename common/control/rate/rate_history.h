// The recent pictures, which stand in for those that lie beyond the lookahead.
#pragma once

#include <array>
#include <cstdint>

#include "common/control/rate/rate_account.h"
#include "common/control/rate/rate_predictor.h"

namespace cudah264 {

class RateHistory {
 public:
  void add(const RatePicture& picture, const RateLimits& limits, const Pace& pace);

  // The mean size of such pictures at a base QP that holds still. Only after add().
  [[nodiscard]] int64_t mean_bits(const RatePredictor& predictor, int base_qp) const;

  // How far the offsets alone put the last picture below its references' QP.
  [[nodiscard]] int refinement() const { return refinement_; }

  // These are of the last picture.
  [[nodiscard]] bool is_still() const { return still_pictures_ > 0; }
  [[nodiscard]] int still_pictures() const { return still_pictures_; }  // How many in a row have been.
  // Whether it changed a scene that had been still. On a screen, the next is then likely to be still again.
  [[nodiscard]] bool is_sudden() const { return pictures_since_sudden_ == 0; }
  [[nodiscard]] int64_t pictures_since_sudden() const { return pictures_since_sudden_; }

 private:
  [[nodiscard]] bool would_be_sudden(const RatePicture& next) const;

  // Sums that fade, for one kind of picture.
  struct Sums {
    int64_t weight = 0;
    int64_t cost = 0;
    int64_t intra_cost = 0;
    int64_t qp_offset = 0;
    int64_t refinement = 0;
  };

  std::array<Sums, kPictureKinds> kinds_{};
  int last_kind_ = -1;
  int refined_offset_ = 0;
  int refinement_ = 0;
  int64_t peak_cost_ = INT32_MAX;  // The highest of late. It halves with each picture.
  int64_t pictures_since_sudden_ = INT32_MAX;
  int still_pictures_ = 0;
};

}  // namespace cudah264
