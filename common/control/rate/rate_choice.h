// One picture's choice of QP, under an average rate, a peak rate or both.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "common/control/rate/rate_account.h"
#include "common/control/rate/rate_history.h"
#include "common/control/rate/rate_predictor.h"

namespace cudah264 {

// All that the choice depends on. The account is as the pictures in flight are expected to leave it.
struct RateSituation {
  const RatePicture& picture;
  std::span<const RatePicture> upcoming;
  int refined_qp;
  const Pace& pace;
  const RateLimits& limits;
  const RateHistory& recent;
  const RatePredictor& predictor;
  const RateAccount& account;
};

// The refusals of one picture.
struct Refusals {
  struct Attempt {
    int qp;
    int64_t bits;
  };
  int count = 0;
  std::optional<Attempt> too_large;
  std::optional<Attempt> too_small;
};

// The QP of constant QP or constant quality, where no rate limits it.
int quality_qp(const RatePicture& picture);

int limited_qp(const RateSituation& situation, const Refusals& refusals);

// Records a refusal and returns true where a picture has to be coded again. `account` has reached its time.
bool refuses(const RateTargets& targets, const RateLimits& limits, const Pace& pace,
             const RateAccount& account, Refusals::Attempt attempt, Refusals& refusals);

}  // namespace cudah264
