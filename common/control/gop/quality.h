// Shares quality out among pictures: those that others lean on get more.
#pragma once

#include "common/control/rate/rate_picture.h"
#include "common/control/settings/settings.h"

namespace cudah264 {

// Pictures' QPs are raised by as much as importance usually lowers their macroblocks'.
inline constexpr int kUsualImportanceDoublings = 3;

class Quality {
 public:
  explicit Quality(const Settings& settings) : settings_(settings) {}

  // Takes pictures in decoding order, and fills in their offsets. Returns a rank: 0 for the pictures most
  // worth keeping as references.
  int place(RatePicture& picture);

  // After place(), for a P picture that repairs a loss. It crosses a link that has just lost packets, so it
  // is made coarse enough to take under a third of a key frame's bits.
  void shrink_repair(RatePicture& picture) const;

 private:
  [[nodiscard]] int key_offset(RateMode mode) const;

  const Settings& settings_;
  int64_t since_fresh_ = 0;  // Pictures since a key frame or a cut.
};

}  // namespace cudah264
