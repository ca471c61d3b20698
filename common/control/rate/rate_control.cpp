#include "common/control/rate/rate_control.h"

#include <algorithm>
#include <deque>

#include "common/control/rate/rate_choice.h"

namespace cudah264 {
namespace {

constexpr int kUnlimitedDistance = 1024;  // More pictures than are ever in flight.
constexpr int kLongestDistance = 16;
constexpr int kDistancePercent = 40;  // Of the buffer's duration.

// What plans leave for the next one. It depends on no size, and a refusal rolls it back.
struct Trail {
  RateClock clock;
  RateHistory recent;
  int refined_qp = kCoarsestRealQp;
};

struct Plan {
  RatePicture picture;
  Trail before;
  RateClock clock;
  RateLimits limits;
  int qp = 0;
  int64_t bits = 0;  // Once it is settled.
};

}  // namespace

class RateControl::Model {
 public:
  explicit Model(int macroblocks) : predictor_(macroblocks) {}

  [[nodiscard]] int feedback_distance(const RatePicture& next) const {
    RateClock clock = trail_.clock;
    clock.tick(next.interval_ns);
    const RateLimits limits(next.targets, clock);
    if (!limits.any()) return kUnlimitedDistance;
    const int64_t span_ns = limits.peak_kbps > 0 ? limits.buffer_ns : limits.horizon_ns;
    // It grows from 1, since nothing is known of the stream at first.
    const int64_t pictures = std::min(span_ns * kDistancePercent / 100 / clock.usual_ns(), clock.ticks() / 2);
    return static_cast<int>(std::clamp<int64_t>(pictures, 1, kLongestDistance));
  }

  int plan(const RatePicture& next, std::span<const RatePicture> upcoming) {
    const int distance = feedback_distance(next);
    while (std::ssize(plans_) >= distance && settled_ > 0) learn_oldest();

    Plan plan{.picture = next, .before = trail_};
    trail_.clock.tick(next.interval_ns);
    plan.clock = trail_.clock;
    plan.limits = RateLimits(next.targets, plan.clock);
    trail_.recent.add(next, plan.limits, plan.clock);
    plan.qp = plan.limits.any() ? choose(plan, upcoming) : quality_qp(next);
    trail_.refined_qp = refined_qp_after(next, plan.qp, trail_.refined_qp);
    plans_.push_back(plan);
    return plan.qp;
  }

  bool settle(int64_t bits) {
    Plan& plan = plans_.at(settled_);
    RateAccount account = settled_account_;
    account.advance(plan.limits, plan.clock);
    if (refuses(plan.picture.targets, plan.limits, plan.clock, account, {plan.qp, bits}, refusals_)) {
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
    known_account_.advance(plan.limits, plan.clock);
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
      account.advance(earlier.limits, earlier.clock);
      account.spend(predictor_.bits(earlier.picture, earlier.qp, earlier.before.refined_qp));
    }
    account.advance(plan.limits, plan.clock);
    return limited_qp({plan.picture, upcoming, plan.before.refined_qp, plan.clock, plan.limits, trail_.recent,
                       predictor_, account},
                      plans_.empty() ? refusals_ : Refusals{});
  }

  RatePredictor predictor_;
  RateAccount known_account_;    // Up to the pictures that have been learnt from.
  RateAccount settled_account_;  // Up to those that are settled. Plans must not look at it.
  std::deque<Plan> plans_;       // Not yet learnt from.
  size_t settled_ = 0;           // How many of those are settled.
  Trail trail_;
  Refusals refusals_;  // Of the oldest picture that is not settled.
};

RateControl::RateControl(const h264::VideoFormat& format)
    : model_(std::make_unique<Model>(format.width_in_mbs() * format.height_in_mbs())) {}
RateControl::~RateControl() = default;

int RateControl::feedback_distance(const RatePicture& next) const { return model_->feedback_distance(next); }

int RateControl::plan(const RatePicture& next, std::span<const RatePicture> upcoming) {
  return model_->plan(next, upcoming);
}

bool RateControl::settle(int64_t bits) { return model_->settle(bits); }

}  // namespace cudah264
