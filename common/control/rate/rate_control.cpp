#include "common/control/rate/rate_control.h"

#include <algorithm>
#include <deque>

#include "common/control/rate/rate_choice.h"
#include "common/h264/tables/levels.h"

namespace cudah264 {
namespace {

constexpr int kUnlimitedDistance = 1024;  // More pictures than are ever in flight.
constexpr int kLongestDistance = 16;
constexpr int kDistancePercent = 40;  // Of the buffer's duration.

// What plans leave for the next one. It depends on no size, and a refusal rolls it back.
struct Trail {
  int64_t pictures = 0;
  RateHistory recent;
  int refined_qp = kCoarsestRealQp;
  Patch patch;
};

struct Plan {
  RatePicture picture;
  Trail before;
  RateLimits limits;
  int qp = 0;
  int64_t bits = 0;  // Once it is settled.
};

}  // namespace

class RateControl::Model {
 public:
  Model(const h264::Sequence& sequence, const RateCeiling& ceiling, const RateMemory& memory)
      : format_(sequence.format),
        profile_(sequence.profile),
        level_(h264::level_of(sequence.level_idc)),
        ceiling_(ceiling),
        predictor_(memory.predictor),
        known_account_(memory.account),
        settled_account_(memory.account) {
    predictor_.resize(format_.width_in_mbs() * format_.height_in_mbs());
  }

  [[nodiscard]] RateLimits limits_of(const RatePicture& next) const {
    RateLimits limits(next.targets, ceiling_, next.pace);
    limits.most_picture_bits =
        8 * h264::most_access_unit_bytes(level_, profile_, format_,
                                         trail_.pictures > 0 ? next.pace.interval_ns : 0);
    return limits;
  }

  // The sizes that no plan has used yet are all in, so this does not depend on timing.
  [[nodiscard]] RateMemory memory() const {
    RateMemory memory{settled_account_, predictor_};
    for (const Plan& plan : plans_) {
      memory.predictor.learn(plan.picture, plan.qp, plan.before.refined_qp, plan.bits);
    }
    return memory;
  }

  [[nodiscard]] int feedback_distance(const RatePicture& next) const {
    const RateLimits limits = limits_of(next);
    if (!limits.any()) return kUnlimitedDistance;
    const int64_t span_ns = limits.peak_kbps > 0 ? limits.buffer_ns : limits.horizon_ns;
    // It grows from 1, since nothing is known of the stream at first.
    // The same holds after a sudden change.
    const int64_t known = std::min(trail_.pictures, trail_.recent.pictures_since_sudden());
    const int64_t pictures = std::min(span_ns * kDistancePercent / 100 / next.pace.usual_ns, (known + 1) / 2);
    return static_cast<int>(std::clamp<int64_t>(pictures, 1, kLongestDistance));
  }

  int plan(const RatePicture& next, std::span<const RatePicture> upcoming) {
    const int distance = feedback_distance(next);
    while (std::ssize(plans_) >= distance && settled_ > 0) learn_oldest();

    Plan plan{.picture = next, .before = trail_, .limits = limits_of(next)};
    if (is_still(next)) plan.picture.patch = trail_.patch;
    ++trail_.pictures;
    trail_.recent.add(next, plan.limits, next.pace);
    plan.qp = plan.limits.any() ? choose(plan, upcoming) : quality_qp(next);
    trail_.patch = patch_after(plan.picture, plan.qp, trail_.refined_qp, trail_.recent.is_sudden());
    trail_.refined_qp = refined_qp_after(next, plan.qp, trail_.refined_qp);
    plans_.push_back(plan);
    return plan.qp;
  }

  bool settle(int64_t bits, int64_t most_bits) {
    Plan& plan = plans_.at(settled_);
    plan.limits.most_picture_bits = std::min(plan.limits.most_picture_bits, most_bits);
    RateAccount account = settled_account_;
    account.advance(plan.limits, plan.picture.pace);
    if (refuses(plan.picture.targets, plan.limits, plan.picture.pace, account, {plan.qp, bits}, refusals_)) {
      refuse(bits);
      return false;
    }
    account.spend(bits);
    settled_account_ = account;
    plan.bits = bits;
    ++settled_;
    refusals_ = {};
    return true;
  }

 private:
  void learn_oldest() {
    const Plan& plan = plans_.front();
    predictor_.learn(plan.picture, plan.qp, plan.before.refined_qp, plan.bits);
    known_account_.advance(plan.limits, plan.picture.pace);
    known_account_.spend(plan.bits);
    plans_.pop_front();
    --settled_;
  }

  // Whatever the timing, all earlier sizes are in by now, so they may be used.
  void refuse(int64_t bits) {
    while (settled_ > 0) learn_oldest();
    const Plan& plan = plans_.front();
    predictor_.learn(plan.picture, plan.qp, plan.before.refined_qp, bits);
    trail_ = plan.before;
    plans_.clear();
  }

  [[nodiscard]] int choose(const Plan& plan, std::span<const RatePicture> upcoming) const {
    RateAccount account = known_account_;
    for (const Plan& earlier : plans_) {
      account.advance(earlier.limits, earlier.picture.pace);
      account.spend(predictor_.bits(earlier.picture, earlier.qp, earlier.before.refined_qp));
    }
    account.advance(plan.limits, plan.picture.pace);
    return limited_qp({plan.picture, upcoming, plan.before.refined_qp, plan.picture.pace, plan.limits,
                       trail_.recent, predictor_, account},
                      plans_.empty() ? refusals_ : Refusals{});
  }

  const h264::VideoFormat format_;
  const h264::Profile profile_;
  const h264::Level& level_;
  const RateCeiling ceiling_;
  RatePredictor predictor_;
  RateAccount known_account_;    // Up to the pictures that have been learnt from.
  RateAccount settled_account_;  // Up to those that are settled. Plans must not look at it.
  std::deque<Plan> plans_;       // Not yet learnt from.
  size_t settled_ = 0;           // How many of those are settled.
  Trail trail_;
  Refusals refusals_;  // Of the oldest picture that is not settled.
};

RateControl::RateControl(const h264::Sequence& sequence, const RateCeiling& ceiling, const RateMemory& memory)
    : model_(std::make_unique<Model>(sequence, ceiling, memory)) {}
RateControl::~RateControl() = default;

int RateControl::feedback_distance(const RatePicture& next) const { return model_->feedback_distance(next); }

int RateControl::plan(const RatePicture& next, std::span<const RatePicture> upcoming) {
  return model_->plan(next, upcoming);
}

bool RateControl::settle(int64_t bits, int64_t most_bits) { return model_->settle(bits, most_bits); }

bool RateControl::may_refuse(const RatePicture& picture) const { return model_->limits_of(picture).any(); }

RateMemory RateControl::memory() const { return model_->memory(); }

}  // namespace cudah264
