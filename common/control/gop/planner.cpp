#include "common/control/gop/planner.h"

#include <algorithm>
#include <utility>

#include "common/control/rate/rate_predictor.h"
#include "common/control/settings/channel.h"

namespace cudah264 {
namespace {

constexpr int64_t kSeiOverheadBytes = 16;
constexpr int64_t kTimingSeiBits = 128;
constexpr int kLongestScroll = 120;  // In pictures.
constexpr int kEndlessRefreshPeriod = 250;
constexpr int kMostRefreshSteps = 1 << h264::kLog2MaxFrameNum;  // D.2.8 bounds recovery_frame_cnt.

int64_t sei_bits(const h264::Sei& sei) {
  int64_t bytes = 0;
  for (const auto* messages : {&sei.captions, &sei.user_data}) {
    for (const std::vector<uint8_t>& message : *messages) bytes += std::ssize(message) + kSeiOverheadBytes;
  }
  return 8 * bytes;
}

// Without its weights.
Prediction prediction_of(const TypedPicture& picture) {
  const auto on_device = [](const FrameRef& frame) { return frame ? frame->picture : nullptr; };
  return {on_device(picture.frame), on_device(picture.past), on_device(picture.future), {}};
}

}  // namespace

void Planner::push(std::shared_ptr<SourceFrame> frame) {
  types_.push(std::move(frame));
  state_ = State::Planning;
}

// First every frame that can have a type gets one. Then windows leave, while enough lookahead stays behind
// them.
Planner::Step Planner::next() {
  const bool hurry = state_ == State::Hurrying;
  PictureTypes::Step step = types_.next(hurry);
  if (auto* question = std::get_if<Question>(&step)) return std::move(*question);
  if (const auto* window = std::get_if<Window>(&step)) return add_window(*window);
  if (!decided_.empty() && (hurry || std::ssize(decided_) - window_lengths_.front() >= settings_.lookahead)) {
    return release_window();
  }
  state_ = State::NeedsInput;
  return {};
}

Choice Planner::add_window(const Window& window) {
  // The n-th picture to be decoded has the time, and the targets, of the n-th to be shown.
  Window shown = window;
  std::ranges::sort(shown, {}, [](const TypedPicture& picture) { return picture.frame->display_index(); });
  for (size_t i = 0; i < window.size(); ++i) {
    const TypedPicture& picture = window[i];
    RatePicture rate{
        .type = picture.type(),
        .layer = picture.layer + picture.temporal_layer,
        .cut = picture.cut,
        .cost = picture.cost,
        .intra_cost = picture.frame->statistics.intra_cost,
        .pace = shown[i].frame->time.pace,
        .fixed_bits = sei_bits(picture.frame->sei) + (settings_.stream.sequence.hrd ? kTimingSeiBits : 0),
        .targets = shown[i].frame->rate};
    const int rank = quality_.place(rate);
    if (picture.frame->lost_from_ns && picture.past && !picture.cut) quality_.shrink_repair(rate);
    decided_.push_back({picture, rate, rank, shown[i].frame->time.dts_ns});
    references_.admit(picture, rank, decided_.back().plan, decided_.back().header);
  }
  propagated_qp_.reset();
  window_lengths_.push_back(static_cast<int>(window.size()));

  Choice choice{std::exchange(anchor_, shown.back().frame->picture), {}, types_.undecided()};
  std::ranges::transform(shown, std::back_inserter(choice.predictions), prediction_of);
  return choice;
}

// B pictures go first, from the deepest layer up, so that the backend can take each layer at once.
Propagation Planner::propagation() const {
  std::vector<const TypedPicture*> order;
  for (auto entry = decided_.rbegin(); entry != decided_.rend(); ++entry) order.push_back(&entry->picture);
  std::ranges::stable_sort(order, std::greater{}, &TypedPicture::layer);
  std::vector<Prediction> predictions;
  predictions.reserve(order.size());
  for (const TypedPicture* picture : order) predictions.push_back(prediction_of(*picture));
  // A bitrate's QP is known only later, after a time that depends on the threads.
  const RateTargets& targets = decided_.front().rate.targets;
  const bool by_bitrate =
      targets.mode == RateMode::ConstantBitrate || targets.mode == RateMode::VariableBitrate;
  return {std::move(predictions), (by_bitrate ? kDefaultQuantizer : targets.quantizer) * kQpOne};
}

// A band of intra rows moves down the picture once in each key interval, by at least a row a frame.
void Planner::refresh(const SourceFrame& frame, PlannedPicture& planned) {
  if (planned.unit.header.idr) {
    last_refresh_ = KeyPlace(frame);
    refresh_steps_ = 0;
    return;
  }
  const int rows = settings_.options.format.height_in_mbs();
  const int64_t since = frame.display_index() - last_refresh_.display_index;
  const bool endless = settings_.key_interval == 0 && settings_.key_interval_ns == 0;
  if (since >= refresh_steps_ &&
      (endless ? since >= kEndlessRefreshPeriod : last_refresh_.is_an_interval_before(frame, settings_))) {
    // The next interval is taken to have as many frames as the last.
    refresh_steps_ = static_cast<int>(std::min<int64_t>({since, rows, kMostRefreshSteps}));
    last_refresh_ = KeyPlace(frame);
    planned.unit.sei.recovery_frame_count = refresh_steps_ - 1;
  }
  const int64_t step = frame.display_index() - last_refresh_.display_index;
  if (step >= refresh_steps_) return;
  planned.plan.refresh_first_row = static_cast<int>(step * rows / refresh_steps_);
  planned.plan.refresh_end_row = static_cast<int>((step + 1) * rows / refresh_steps_);
}

Planner::Release Planner::release_window() {
  Release release;
  if (settings_.emphasis.importance_strength > 0) {
    // Importance comes from later pictures alone, so it holds until there are more, or the quality changes.
    Propagation wanted = propagation();
    if (std::exchange(propagated_qp_, wanted.qp) != wanted.qp) release.propagation = std::move(wanted);
  }
  auto outlook = std::make_shared<std::vector<RatePicture>>();
  for (const Entry& entry : decided_) outlook->push_back(entry.rate);

  const Options& options = settings_.options;
  for (int i = 0; i < window_lengths_.front(); ++i) {
    Entry& entry = decided_.front();
    const SourceFrame& frame = *entry.picture.frame;
    PlannedPicture& planned = release.pictures.emplace_back();
    planned.id = frame.id;
    planned.display_index = frame.display_index();
    planned.extremes = frame.statistics.extremes;
    planned.pts_ns = frame.time.pts_ns;
    planned.dts_ns = entry.dts_ns;
    planned.duration_ns = frame.time.duration_ns;
    planned.temporal_layer = entry.picture.temporal_layer;
    planned.repairs = frame.lost_from_ns.has_value();
    planned.outlook = outlook;
    planned.outlook_index = i;

    PicturePlan& plan = planned.plan = std::move(entry.plan);
    plan.picture = frame.picture;
    plan.type = entry.picture.type();
    plan.layer = entry.picture.layer;
    plan.rank = entry.rank;
    plan.cut = entry.picture.cut;
    plan.reference = entry.picture.reference;
    since_still_ = is_still(entry.rate) ? 0 : std::min(since_still_ + 1, kLongestScroll);
    plan.may_scroll = since_still_ < kLongestScroll;
    plan.qp_max = std::clamp(entry.rate.targets.qp_max, 0, 51);
    plan.qp_min = std::clamp(entry.rate.targets.qp_min, 0, plan.qp_max);
    plan.regions = frame.regions;

    h264::AccessUnit& unit = planned.unit;
    unit.header = std::move(entry.header);
    unit.hrd = hrd_for(settings_, frame.rate);
    unit.header.deblock = settings_.deblock;
    unit.sei = frame.sei;
    unit.slices = settings_.slices;
    unit.delimiter = options.delimiters;
    if (settings_.options.intra_refresh) refresh(frame, planned);
    // In either NAL format, since an RTP receiver has only the packets.
    unit.parameter_sets = unit.header.idr || unit.sei.recovery_frame_count.has_value();
    decided_.pop_front();
  }
  window_lengths_.pop_front();
  return release;
}

}  // namespace cudah264
