#include "common/control/gop/picture_types.h"

#include <algorithm>

#include "common/control/gop/fades.h"
#include "common/control/gop/references.h"
#include "common/control/settings/channel.h"
#include "common/control/settings/resilience.h"

namespace cudah264 {
namespace {

constexpr int kNone = -1;
constexpr int kLongestKeyInterval = 1 << 30;  // 8.2.1 keeps picture order counts within 32 bits.

// Novelty is the share, in percent, of a frame's intra cost that the frame before it does not save.
constexpr int kCutNovelty = 70;
constexpr int kCutJump = 20;          // Noise and turmoil are novel all the time, and no cut.
constexpr int kLeastSceneLength = 4;  // A flash gets no second key frame.
constexpr int kFadeGainPercent = 2;

// What a B picture's cost counts for against a P picture's, in percent. B pictures are cheap because they
// inherit from well-coded anchors. Where the anchors have little in common, there is little to inherit.
constexpr int kLeastBWeight = 70;
constexpr int kMostBWeight = 92;
// The weight rises between these novelties of one anchor after the other.
constexpr int kAlikeNovelty = 50;
constexpr int kUnlikeNovelty = 75;

int b_weight(const TypedPicture& anchor) {
  if (anchor.faded) return kLeastBWeight;  // A fade is not new content.
  const int64_t novelty = 100 * anchor.cost / anchor.frame->statistics.intra_cost;
  const int excess =
      static_cast<int>(std::clamp<int64_t>(novelty, kAlikeNovelty, kUnlikeNovelty)) - kAlikeNovelty;
  return kLeastBWeight + (kMostBWeight - kLeastBWeight) * excess / (kUnlikeNovelty - kAlikeNovelty);
}

}  // namespace

bool KeyPlace::is_an_interval_before(const SourceFrame& frame, const Settings& settings) const {
  if (settings.key_interval > 0) return frame.display_index() - display_index >= settings.key_interval;
  // The frame that is nearest to the time.
  return settings.key_interval_ns > 0 &&
         frame.time.pts_ns - pts_ns >= settings.key_interval_ns - frame.time.pace.usual_ns / 2;
}

bool PictureTypes::key_is_due(int place) const {
  const SourceFrame& frame = *at(place);
  const bool wanted = frame.key_wanted_ns && *frame.key_wanted_ns > last_key_.pts_ns + kSameTimeNs &&
                      frame.time.pts_ns - last_key_.pts_ns >= frame.least_key_interval_ns;
  const bool periodic = !settings_.options.intra_refresh && last_key_.is_an_interval_before(frame, settings_);
  const bool beyond_repair = frame.lost_from_ns && !references_.link(frame).past;
  const bool new_channel = hrd_for(settings_, frame.rate) != hrd_for(settings_, at(place - 1)->rate);
  return frame.force_idr || wanted || periodic || beyond_repair || new_channel ||
         frame.display_index() - last_key_.display_index >= kLongestKeyInterval;
}

PictureTypes::Key PictureTypes::key_of(int place, int past, int future) const {
  return {at(place)->display_index(), at(past)->display_index(),
          future == kNone ? kNone : at(future)->display_index()};
}

int PictureTypes::novelty(int place) const {
  if (place == 0) return anchor_novelty_;
  return static_cast<int>(100 * prices_.at(key_of(place, place - 1, kNone)).cost /
                          at(place)->statistics.intra_cost);
}

bool PictureTypes::is_cut(int place) const {
  // After a blank picture, whose novelty means nothing, a cut shows in the cost itself.
  const bool jumps = novelty(place) - novelty(place - 1) >= kCutJump ||
                     at(place)->statistics.intra_cost > 3 * at(place - 1)->statistics.intra_cost;
  return novelty(place) >= kCutNovelty && jumps;
}

h264::Weights PictureTypes::weights(const SourceFrame& frame, const SourceFrame& reference,
                                    h264::SliceType type) const {
  if (!settings_.stream.sequence.weighted_pred) return {};
  return fade_weights(frame.statistics, reference.statistics, type);
}

void PictureTypes::want(int place, int past, int future, std::map<Key, Prediction>& wanted) const {
  const Key key = key_of(place, past, future);
  if (prices_.contains(key)) return;
  Prediction prediction{at(place)->picture, at(past)->picture, nullptr, {}};
  if (future != kNone) {
    prediction.future = at(future)->picture;
    prediction.weights = {weights(*at(place), *at(past), h264::SliceType::B),
                          weights(*at(place), *at(future), h264::SliceType::B)};
  } else {
    prediction.weights[0] = weights(*at(place), *at(past));
  }
  wanted.emplace(key, prediction);
}

// Halving a range again and again meets every frame as a P picture after its neighbour, too.
void PictureTypes::want_range(int first, int last, std::map<Key, Prediction>& wanted) const {
  want(last, first, kNone, wanted);
  if (last - first < 2) return;
  const int middle = (first + last) / 2;
  want(middle, first, last, wanted);
  want_range(first, middle, wanted);
  want_range(middle, last, wanted);
}

// The latest frame that has been priced after its neighbour, since motion tends to go on.
PictureRef PictureTypes::motion_hint() const {
  int place = 0;
  while (place < std::ssize(pending_) && prices_.contains(key_of(place + 1, place, kNone))) ++place;
  return at(place)->picture;
}

// With B pictures, frames are measured together once their window is complete. Without, a frame needs just
// one price, and asking for that along with the statistics saves a wait for the device.
Question PictureTypes::question_about_new_frame() const {
  const PictureRef& picture = arrived_->picture;
  Question question{.new_picture = picture};
  if (settings_.bframes > 0) return question;
  question.unmeasured = {picture};
  if (!anchor_) return question;
  question.predictions = {{picture, anchor_->picture, nullptr, {}}};
  question.motion_hint = motion_hint();
  if (settings_.stream.sequence.weighted_pred) question.fades_from = anchor_->statistics;
  if (const FrameRef past = references_.link(*arrived_).past; past && past != anchor_)
    question.predictions.push_back({picture, past->picture, nullptr, {}});
  return question;
}

std::optional<Question> PictureTypes::question_about_statistics() const {
  if (unmeasured_.empty()) return std::nullopt;
  Question question;
  for (const auto& frame : unmeasured_) question.unmeasured.push_back(frame->picture);
  return question;
}

// Empty where every way to code the next `length` frames has its price.
std::optional<Question> PictureTypes::question_about_prices(int length) const {
  if (auto question = question_about_statistics()) return question;
  std::map<Key, Prediction> wanted;
  want_range(0, length, wanted);
  if (wanted.empty()) return std::nullopt;
  Question question{.motion_hint = motion_hint()};
  question.predictions.reserve(wanted.size());
  for (auto& entry : wanted) question.predictions.push_back(std::move(entry.second));
  return question;
}

void PictureTypes::tell(const Question& question, const Answer& answer) {
  if (question.new_picture) {
    unmeasured_.push_back(arrived_);
    pending_.push_back(std::move(arrived_));
  }
  for (size_t i = 0; i < question.unmeasured.size(); ++i)
    unmeasured_.at(i)->statistics = answer.statistics.at(i);
  if (!question.unmeasured.empty()) unmeasured_.clear();
  for (size_t i = 0; i < question.predictions.size(); ++i) {
    const Prediction& prediction = question.predictions[i];
    bool weighted = prediction.weighted();
    if (question.new_picture) {
      weighted = weights(*at(1), i == 0 ? *anchor_ : *references_.link(*at(1)).past) != h264::Weights{};
      // The device has found weights for the first alone, so next() asks for the second again.
      if (weighted && i > 0) continue;
    }
    const PredictionCost& found = answer.costs.at(i);
    const bool faded = weighted && 100 * found.cost < (100 - kFadeGainPercent) * found.unweighted_cost;
    const Key key{prediction.picture->display_index(), prediction.past->display_index(),
                  prediction.future ? prediction.future->display_index() : kNone};
    prices_[key] = {weighted && !faded ? found.unweighted_cost : found.cost, faded};
  }
}

std::vector<PictureRef> PictureTypes::undecided() const {
  std::vector<PictureRef> pictures;
  for (const FrameRef& frame : pending_) pictures.push_back(frame->picture);
  return pictures;
}

TypedPicture PictureTypes::typed(int place, int past, int future) const {
  const Price& price = prices_.at(key_of(place, past, future));
  return {.frame = at(place),
          .past = at(past),
          .future = future == kNone ? nullptr : at(future),
          .faded = price.faded,
          .cost = price.cost};
}

void PictureTypes::add_pyramid(int first, int last, int layer, Plan& plan) const {
  if (last - first < 2) return;
  const int middle = (first + last) / 2;
  TypedPicture picture = typed(middle, first, last);
  picture.layer = layer;
  picture.reference = last - first > 2;
  plan.cost += picture.cost * b_weight(plan.pictures.front()) / 100;
  plan.pictures.push_back(std::move(picture));
  add_pyramid(first, middle, layer + 1, plan);
  add_pyramid(middle, last, layer + 1, plan);
}

// One pyramid over the whole range, or the best of each half.
PictureTypes::Plan PictureTypes::cheapest(int first, int last) const {
  Plan whole{{typed(last, first, kNone)}, 0};
  whole.cost = whole.pictures[0].cost;
  if (last - first < 2) return whole;
  add_pyramid(first, last, 1, whole);
  Plan halves = cheapest(first, (first + last) / 2);
  const Plan later = cheapest((first + last) / 2, last);
  halves.cost += later.cost;
  if (whole.cost <= halves.cost) return whole;
  halves.pictures.insert(halves.pictures.end(), later.pictures.begin(), later.pictures.end());
  return halves;
}

// The next frame as a P picture of a stream with layers or a recovery window.
PictureTypes::Step PictureTypes::link_to_past() {
  const FrameRef& frame = at(1);
  const References::Link link = references_.link(*frame);
  const auto price = prices_.find({frame->display_index(), link.past->display_index(), kNone});
  if (price == prices_.end()) {
    return Question{
        .predictions = {{frame->picture, link.past->picture, nullptr, weights(*frame, *link.past)}},
        .motion_hint = motion_hint()};
  }
  if (is_cut(1)) last_cut_index_ = frame->display_index();
  return close({{.frame = frame,
                 .past = link.past,
                 .future = {},
                 .temporal_layer = link.temporal_layer,
                 .reference = link.reference,
                 .cut = link.past->display_index() < last_cut_index_,
                 .faded = price->second.faded,
                 .cost = price->second.cost}});
}

Window PictureTypes::close(Window window) {
  const auto length = static_cast<int>(window.size());
  anchor_novelty_ = anchor_ ? novelty(length) : 0;
  anchor_ = at(length);
  if (!window[0].past) last_key_ = KeyPlace(*anchor_);
  pending_.erase(pending_.begin(), pending_.begin() + length);
  prices_.erase(prices_.begin(), prices_.lower_bound({anchor_->display_index() + 1, kNone, kNone}));
  return window;
}

PictureTypes::Step PictureTypes::next(bool hurry) {
  if (arrived_) return question_about_new_frame();
  if (pending_.empty()) return {};
  const auto key_frame = [&](bool cut) {
    return close(
        {{.frame = at(1), .past = {}, .future = {}, .cut = cut, .cost = at(1)->statistics.intra_cost}});
  };
  if (!anchor_) {
    if (auto question = question_about_statistics()) return *std::move(question);
    return key_frame(true);
  }
  if (key_is_due(1)) {
    if (auto question = question_about_prices(1)) return *std::move(question);
    return key_frame(is_cut(1));
  }

  // A window ends before a key frame or a cut, so that nothing is predicted across one.
  const int available = std::min(static_cast<int>(pending_.size()), settings_.bframes + 1);
  int length = 1;
  while (length < available && !key_is_due(length + 1)) ++length;
  if (length == available && length <= settings_.bframes && !hurry) return {};
  if (auto question = question_about_prices(length)) return *std::move(question);
  if (is_cut(1) && settings_.scenecut &&
      at(1)->display_index() - last_key_.display_index >= kLeastSceneLength)
    return key_frame(true);
  if (is_resilient(settings_)) return link_to_past();
  if (is_cut(1)) {
    TypedPicture picture = typed(1, 0, kNone);
    picture.cut = true;
    return close({picture});
  }
  int scene = 1;
  while (scene < length && !is_cut(scene + 1)) ++scene;
  if (auto question = question_about_prices(scene)) return *std::move(question);
  return close(cheapest(0, scene).pictures);
}

}  // namespace cudah264
