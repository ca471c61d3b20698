#include "common/control/rate/rate_choice.h"

#include <algorithm>

namespace cudah264 {
namespace {

constexpr int kHighestPlannedQp = 62 * kQpOne;  // Only a refusal goes beyond it.

// Shares of the buffer, in percent.
constexpr int kCappedBacklog = 60;  // Up to here, a cap costs no quality.
// What plans leave of the buffer for wrong predictions. Intra pictures' are better, and they need the room.
constexpr int kReserve = 25;
constexpr int kIntraReserve = 15;
constexpr int kSuddenReserve = 2;
constexpr int kBurstReserve = 12;  // Within a burst, a picture that would touch this is coded again.

// Once the reserve is touched, a picture takes this share of what the channel carries in its time.
constexpr int kRecoveringPicture = 70;
// Pictures that come this many times faster than usual are a burst.
constexpr int kBurstFactor = 4;
// At a constant rate, bits are free while the backlog is under this share of its due. Sizes are overestimated
// for as long as a scene grows easier, and the channel would idle.
constexpr int kHeldBacklog = 80;
// A variable rate keeps this share of a horizon's bits in hand, since key frames and cuts only ever take.
constexpr int kVariableSavings = 8;

// In one step, a P picture may be this much finer than its references, whatever its predicted size.
constexpr int kLargestRefinement = 3 * kQpOne;
// A still picture that is this sharp is refined only while the backlog falls, by this share of what the
// channel carries, and then while the channel would idle. That leaves the buffer to whatever happens next.
constexpr int kSharpQp = 26 * kQpOne;
constexpr int kDrainingShare = 50;
// With no bits saved, refining may take this share of a picture's, or this one where a still picture is not
// yet sharp.
constexpr int kOwingRefinement = 4;  // In twelfths.
constexpr int kBlurredRefinement = 9;
// A repair aims at this share of the last key frame, since it may take up to twice what is predicted. That
// key frame may have been blank, so the repair's QP rises only so far.
constexpr int kRepairShare = 16;
constexpr int kLargestRepairStep = 6 * kQpOne;
// After this many refusals a picture is no longer too small, and after this many it is as small as can be.
constexpr int kRefusalsForSmallness = 3;
constexpr int kMostRefusals = 6;

constexpr int64_t percent(int64_t value, int share) { return value * share / 100; }

// With a buffer of one picture: the share of it to plan for, and the share below which a picture is coded
// again. Both rise as the stream falls short of its rate, at the price of more pictures coded twice.
struct OnePictureShares {
  int aim;
  int least;

  explicit OnePictureShares(const RateAccount& account) {
    const int shortfall = std::clamp(82 - account.used_percent(), 0, 7);
    aim = 84 + shortfall;
    least = 55 + 7 * shortfall / 2;
  }
};

// The lowest QP from `low` to `high` that fits, or `high`.
template <class Fits>
int lowest_qp(int low, int high, const Fits& fits) {
  constexpr int kPrecision = kQpOne / 32;
  if (low >= high || fits(low)) return std::min(low, high);
  while (high - low > kPrecision) {
    const int middle = low + (high - low) / 2;
    (fits(middle) ? high : low) = middle;
  }
  return high;
}

int finest_qp(const RateTargets& targets) {
  return kQpOne * std::clamp(std::min(targets.qp_min, targets.qp_max), 0, 51);
}
// Below 51, qp_max is the user's word, and counts for more than the buffer.
int coarsest_qp(const RateTargets& targets) {
  return targets.qp_max < 51 ? kQpOne * std::max(targets.qp_max, 0) : kDropEverythingQp;
}

class Choice : RateSituation {
 public:
  explicit Choice(const RateSituation& situation) : RateSituation(situation) {}

  [[nodiscard]] int qp() const {
    int finest = finest_qp(picture.targets);
    if (limits.average_kbps == 0) {
      finest = std::max(finest, quality_qp(picture));
    } else if (kind_of(picture) != kIntraKind) {
      finest = std::max(finest, finest_refinement());
    }
    const int coarsest = std::min(coarsest_qp(picture.targets), kHighestPlannedQp);

    int qp = lowest_qp(finest, coarsest, [&](int qp) { return keeps_average(qp) && keeps_peak(qp); });
    if (limits.average_kbps > 0 && picture.type == h264::SliceType::P && upcoming.empty() &&
        !takes_the_buffer()) {
      qp = lowest_qp(qp, coarsest, [&](int qp) { return bits(qp) <= largest_burst(); });
    }
    if (limits.peak_kbps == 0) return as_repair(qp, coarsest);
    if (limits.constant()) {
      const int64_t free_bits =
          picture_bits(limits.peak_kbps) + percent(account.due_backlog(), kHeldBacklog) - account.backlog();
      const int reach = limits.one_picture ? 0 : 2 * kLargestRefinement;
      qp = lowest_qp(std::max(finest_qp(picture.targets), finest - reach), qp,
                     [&](int qp) { return bits(qp) <= free_bits; });
    }
    if (recent.is_still() && refined_qp <= kSharpQp && qp < refined_qp && !limits.one_picture) {
      qp = lowest_qp(qp, refined_qp, [&](int qp) { return bits(qp) <= polishing_bits(); });
    }
    return lowest_qp(as_repair(qp, coarsest), coarsest, [&](int qp) { return bits(qp) <= safe_bits(); });
  }

  // For a picture that was refused: its true sizes say more than any prediction.
  [[nodiscard]] int qp_after(const Refusals& refusals) const {
    const int coarsest = coarsest_qp(picture.targets);
    if (refusals.count >= kMostRefusals) return coarsest;
    const auto& [count, large, small] = refusals;
    const int64_t aim = safe_bits();
    if (large && small && large->qp < small->qp) {
      const int64_t share = 100 * (large->bits - aim) / std::max<int64_t>(large->bits - small->bits, 1);
      const int eased =
          count > kRefusalsForSmallness ? 100 : static_cast<int>(std::clamp<int64_t>(share - 10, 15, 85));
      return large->qp + static_cast<int>(percent(small->qp - large->qp, eased));
    }
    const Refusals::Attempt known = large.value_or(small.value_or(Refusals::Attempt{}));
    const int64_t factor = 1024 * known.bits / bits(known.qp);
    const auto fits = [&](int qp) { return bits(qp) * factor / 1024 <= aim; };
    // Each attempt takes a longer step than the last.
    if (large) return lowest_qp(known.qp + (kQpOne / 8 << count), coarsest, fits);
    return lowest_qp(std::max(finest_qp(picture.targets), known.qp - (kLargestRefinement << (count - 1))),
                     known.qp, fits);
  }

 private:
  struct Forecast {
    int64_t bits = 0;
    int64_t highest_backlog = 0;  // After any picture of the lookahead.
  };

  [[nodiscard]] int64_t bits(int qp) const { return predictor.bits(picture, qp, refined_qp); }

  [[nodiscard]] int64_t picture_bits(int kbps) const { return bits_in(kbps, pace.usual_ns); }

  // Pictures that follow a sudden change are likely to keep whatever quality it gets.
  [[nodiscard]] bool takes_the_buffer() const {
    return recent.is_sudden() && limits.peak_kbps > 0 && !limits.filled;
  }

  // The size to aim at where the buffer is the limit.
  [[nodiscard]] int64_t safe_bits() const {
    const int64_t carried = picture_bits(limits.peak_kbps);
    if (limits.one_picture) return std::min(percent(account.room(), OnePictureShares(account).aim), carried);
    const int reserve = takes_the_buffer()               ? kSuddenReserve
                        : kind_of(picture) == kIntraKind ? kIntraReserve
                                                         : kReserve;
    const int64_t unreserved = percent(limits.buffer_bits(), 100 - reserve) - account.backlog();
    // Within a burst the channel carries next to nothing, and the reserve has to last until the burst's end.
    const int64_t refill = std::min(carried, bits_in(limits.peak_kbps, kBurstFactor * pace.interval_ns));
    return std::max(std::min(unreserved, percent(account.room(), 100 - reserve)),
                    percent(std::min(account.room(), refill), kRecoveringPicture));
  }

  // A rate squeezes key frames, so a repair's offset from their usual QP may not make it small enough. It
  // need not be smaller than the channel carries in its time.
  [[nodiscard]] int as_repair(int qp, int coarsest) const {
    if (!picture.repair || predictor.key_bits() == 0) return qp;
    const int64_t most = std::max(percent(predictor.key_bits(), kRepairShare),
                                  picture_bits(std::max(limits.average_kbps, limits.peak_kbps)));
    return lowest_qp(qp, std::min(qp + kLargestRepairStep, coarsest),
                     [&](int qp) { return bits(qp) <= most; });
  }

  // What a still picture that is already sharp may take.
  [[nodiscard]] int64_t polishing_bits() const {
    const int64_t carried = picture_bits(limits.peak_kbps);
    const int64_t allowed_backlog = percent(limits.buffer_bits(), 100 - kReserve) -
                                    percent(carried, kDrainingShare) * recent.still_pictures();
    return carried + std::max<int64_t>(allowed_backlog, 0) - account.backlog();
  }

  // With no view ahead, one burst may be the first of many. Together they stay within a bounded debt.
  [[nodiscard]] int64_t largest_burst() const {
    const int64_t debt_ns =
        std::max(limits.horizon_ns / 4, limits.constant() ? percent(limits.buffer_ns, 40) : 0);
    return std::max(account.balance() + bits_in(limits.average_kbps, debt_ns),
                    2 * picture_bits(limits.average_kbps));
  }

  // A still scene could spend the whole horizon's bits at once, and leave nothing for whatever moves next.
  [[nodiscard]] int finest_refinement() const {
    if (limits.one_picture || picture.type == h264::SliceType::B) return refined_qp - kLargestRefinement;
    const int64_t spare = account.balance();
    const int due_qp = refined_qp - std::min(recent.refinement(), kLargestRefinement);
    const int share = recent.is_still() && refined_qp > kSharpQp ? kBlurredRefinement : kOwingRefinement;
    const int64_t most = std::max(spare, bits(due_qp) + picture_bits(limits.average_kbps) * share / 12);
    return lowest_qp(refined_qp - kLargestRefinement, due_qp, [&](int qp) { return bits(qp) <= most; });
  }

  // This picture at `qp`, and the rest of the horizon at the same base QP.
  [[nodiscard]] Forecast forecast(int qp, int64_t horizon_ns) const {
    const int base_qp = qp - picture.qp_offset;
    const int64_t usual_ns = pace.usual_ns;
    Forecast forecast{bits(qp)};
    int64_t backlog = account.backlog() + forecast.bits;
    int later_refined_qp = refined_qp_after(picture, qp, refined_qp);
    int64_t left_ns = horizon_ns - usual_ns;
    for (const RatePicture& later : upcoming) {
      if (left_ns < usual_ns) break;
      left_ns -= usual_ns;
      const int64_t later_bits = predictor.bits(later, base_qp + later.qp_offset, later_refined_qp);
      later_refined_qp = refined_qp_after(later, base_qp + later.qp_offset, later_refined_qp);
      forecast.bits += later_bits;
      backlog = std::max<int64_t>(backlog - picture_bits(limits.peak_kbps), 0) + later_bits;
      forecast.highest_backlog = std::max(forecast.highest_backlog, backlog);
    }
    const int64_t sixteenths = std::min<int64_t>(16 * left_ns / usual_ns, 1 << 20);
    forecast.bits += recent.mean_bits(predictor, base_qp) * sixteenths / 16;
    return forecast;
  }

  [[nodiscard]] bool keeps_average(int qp) const {
    if (limits.average_kbps == 0) return true;
    if (takes_the_buffer() && limits.constant() && upcoming.empty())
      return bits(qp) <= limits.buffer_bits() + account.balance();
    const int64_t earned = bits_in(limits.average_kbps, limits.horizon_ns - pace.usual_ns);
    const int64_t kept = limits.constant() ? 0 : percent(earned, kVariableSavings);
    return forecast(qp, limits.horizon_ns).bits <= std::max(earned - kept + account.balance(), earned / 3);
  }

  [[nodiscard]] bool keeps_peak(int qp) const {
    if (limits.peak_kbps == 0 || limits.one_picture || (takes_the_buffer() && upcoming.empty())) return true;
    const int64_t usual_ns = pace.usual_ns;
    const int64_t horizon_ns = std::max(limits.buffer_ns, 2 * usual_ns);
    const Forecast ahead = forecast(qp, horizon_ns);
    const int64_t backlog = account.backlog() + ahead.bits - bits_in(limits.peak_kbps, horizon_ns);
    return backlog <= percent(limits.buffer_bits(), kCappedBacklog) &&
           ahead.highest_backlog <= percent(limits.buffer_bits(), 100 - kIntraReserve);
  }
};

}  // namespace

int quality_qp(const RatePicture& picture) {
  const RateTargets& targets = picture.targets;
  const int offset = targets.mode == RateMode::ConstantQuality ? picture.quality_offset : 0;
  return std::clamp(targets.quantizer * kQpOne + offset + picture.qp_offset, finest_qp(targets),
                    std::min(coarsest_qp(targets), kCoarsestRealQp));
}

int limited_qp(const RateSituation& situation, const Refusals& refusals) {
  const Choice choice(situation);
  return refusals.count > 0 ? choice.qp_after(refusals) : choice.qp();
}

bool refuses(const RateTargets& targets, const RateLimits& limits, const Pace& pace,
             const RateAccount& account, Refusals::Attempt attempt, Refusals& refusals) {
  // More pictures may follow at once, and even those without any residual need some room.
  const bool in_burst = !limits.one_picture && kBurstFactor * pace.interval_ns < pace.usual_ns;
  const int64_t kept = in_burst ? percent(limits.buffer_bits(), kBurstReserve) : 0;
  const int64_t most_bits = std::min(account.room(), limits.buffer_bits() - account.backlog() - kept);
  const bool too_large =
      limits.peak_kbps > 0 && attempt.bits > most_bits && attempt.qp < coarsest_qp(targets);
  // What a picture leaves of a one-picture buffer is lost for good.
  const int64_t carried =
      bits_in(limits.peak_kbps, std::min({limits.buffer_ns, pace.interval_ns, pace.usual_ns}));
  const bool too_small = limits.one_picture && limits.constant() &&
                         attempt.bits < percent(carried, OnePictureShares(account).least) &&
                         attempt.qp > finest_qp(targets) && refusals.count < kRefusalsForSmallness;
  if (!too_large && !too_small) return false;
  (too_large ? refusals.too_large : refusals.too_small) = attempt;
  ++refusals.count;
  return true;
}

}  // namespace cudah264
