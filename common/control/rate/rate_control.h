// Chooses each picture's QP.
//
// Sizes are known only some pictures after their QP was needed. So that the stream never depends on timing,
// a plan uses only the sizes that lie feedback_distance() or more behind it, however early others arrive.
// A picture that would still empty the decoder's buffer is refused, and coded again with all that follow it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "common/control/rate/hrd_schedule.h"
#include "common/control/rate/rate_account.h"
#include "common/control/rate/rate_predictor.h"
#include "common/h264/headers/syntax.h"

namespace cudah264 {

// What a stream's next encoder takes over, after a change of size or settings.
struct RateMemory {
  RateAccount account;
  RatePredictor predictor;
  HrdSchedule schedule{};
};

class RateControl {
 public:
  RateControl(const h264::Sequence& sequence, const RateCeiling& ceiling, const RateMemory& memory);
  ~RateControl();
  RateControl(const RateControl&) = delete;
  RateControl& operator=(const RateControl&) = delete;

  // plan(next) may be called once fewer than this many planned pictures are not settled. At least 1.
  [[nodiscard]] int feedback_distance(const RatePicture& next) const;

  // The QP of the next picture in decoding order, its qp_offset included. `upcoming` follow it.
  int plan(const RatePicture& next, std::span<const RatePicture> upcoming);

  // Takes the size of the oldest picture that is not settled. False refuses it: every plan that is not
  // settled is forgotten, and planning resumes at that picture. No picture is refused for ever.
  // It may take `most_bits` at most, beside the limits of its targets.
  bool settle(int64_t bits, int64_t most_bits = INT64_MAX);

  // Whether settle() may refuse a picture with these targets.
  [[nodiscard]] bool may_refuse(const RatePicture& picture) const;

  // Once every picture is settled.
  [[nodiscard]] RateMemory memory() const;

 private:
  class Model;
  std::unique_ptr<Model> model_;
};

}  // namespace cudah264
