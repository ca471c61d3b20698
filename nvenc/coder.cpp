#include "nvenc/coder.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>

#include "nvenc/checks.h"

namespace cudah264::nvenc {
namespace {

constexpr size_t kRememberedFrames = 1024;
// How long a thread that wants a held frame waits for another thread to submit more, before it flushes.
constexpr std::chrono::seconds kPatience{1};
constexpr std::array<uint8_t, 5> kDelimiterStart{0, 0, 0, 1, 9};

Options without_live_ones(Options options) {
  auto option = CUDAH264_INIT(cudah264_option_info);
  for (int32_t index = 0; cudah264_option_at(index, &option) == CUDAH264_OK; ++index) {
    if (option.live != 0) options.erase(option.name);
  }
  return options;
}

bool can_follow(const Setup& before, const Setup& after) {
  // HRD parameters state the rate, so a new one needs a new SPS.
  if (after.options.contains("nal-hrd") && before.options != after.options) return false;
  cudah264_format format = after.format;
  format.frame_rate = before.format.frame_rate;  // Rate control goes by the times that we give the frames.
  Options fixed = without_live_ones(after.options);
  // The client counts this window in frames, so it moves with the frame rate alone.
  const std::string window = "recovery-window";
  if (before.frame_ns != after.frame_ns && before.options.contains(window) && fixed.contains(window))
    fixed[window] = before.options.at(window);
  return std::memcmp(&format, &before.format, sizeof format) == 0 &&
         without_live_ones(before.options) == fixed;
}

}  // namespace

std::vector<uint8_t> parameter_sets_of(const Setup& setup) {
  return {setup.stream.parameter_sets, setup.stream.parameter_sets + setup.stream.parameter_sets_size};
}

Coder::Coder(const cudah264_device* device) : encoder_(make_encoder({})) {
  check(cudah264_use_device(encoder_.get(), device));
}

void Coder::configure(Setup setup, bool restart) {
  const std::lock_guard sending(sending_);
  needs_opening_ = needs_opening_ || restart || sent_ == 0 || !can_follow(setup_, setup);
  if (!needs_opening_) setup.stream = setup_.stream;
  for (const auto& option : setup_.options)
    check(cudah264_set_option(encoder_.get(), option.first.c_str(), nullptr));
  for (const auto& [name, value] : setup.options)
    check(cudah264_set_option(encoder_.get(), name.c_str(), value.c_str()));
  setup_ = std::move(setup);
}

void Coder::open_early() {
  const std::lock_guard sending(sending_);
  if (sent_ == 0) open();
}

std::vector<uint8_t> Coder::announce_parameter_sets() {
  const std::lock_guard sending(sending_);
  const std::lock_guard lock(mutex_);
  return announced_sets_ = parameter_sets_of(setup_);
}

void Coder::open() {
  drain();
  collect(sent_, CUDAH264_WAIT);
  const std::lock_guard receiving(receiving_);
  if (sent_ == 0) check(cudah264_reset(encoder_.get()));  // An opening that had no frame leaves no trace.
  check(cudah264_open(encoder_.get(), &setup_.format, &setup_.stream));
  needs_opening_ = false;
  const std::lock_guard lock(mutex_);
  parameter_sets_ = parameter_sets_of(setup_);
  omits_parameter_sets_ = setup_.omits_parameter_sets;
}

Coder::Submission Coder::submit(cudah264_frame frame, const Label& label) {
  const std::lock_guard sending(sending_);
  if (needs_opening_) open();
  // NVENC's API has no way to warn.
  cudah264_notice_kind kind{};
  for (const char* text = nullptr; cudah264_next_notice(encoder_.get(), &kind, &text) == CUDAH264_OK;) {
    if (kind != CUDAH264_NOTICE_NOTE) static_cast<void>(std::fprintf(stderr, "cudah264-nvenc: %s\n", text));
  }
  const uint64_t room = setup_.stream.most_in_flight;
  if (sent_ - received_ >= room) collect(sent_ - room + 1, CUDAH264_WAIT);

  if (setup_.gbr_planes) std::ranges::rotate(frame.planes, frame.planes + 2);  // They have one pitch.
  frame.duration = setup_.frame_ns;
  frame.pts = next_pts_ns_;
  frame.id = sent_;
  require(frame.duration <= INT64_MAX - frame.pts, Status::InvalidParameter, "the frame rate is too low");
  check(cudah264_send(encoder_.get(), &frame, CUDAH264_WAIT));
  next_pts_ns_ += frame.duration;

  recent_times_.emplace_back(label.timestamp, frame.pts);
  if (recent_times_.size() > kRememberedFrames) recent_times_.pop_front();

  auto answer = std::make_shared<Answer>(Answer{.number = sent_++});
  const uint64_t held = setup_.stream.held_frames;
  // A drain that the client has not asked for does not tell it to take its buffers back.
  const bool promised = sent_ - std::min(drained_, told_) > held;
  if (promised) told_ = sent_;
  {
    const std::lock_guard lock(mutex_);
    labels_[frame.id] = label;
    unanswered_.push_back(answer);
    sender_ = std::this_thread::get_id();
    if (promised) {
      certain_ = std::max(certain_, sent_ - held);
      promised_ = sent_;
    }
  }
  progress_.notify_all();
  // Without lookahead a client may ask for all its answers at once, so each run of B-frames is closed here.
  // With it, clients leave the newest frames alone, and await() flushes for one that does not.
  if (promised && held > 0 && !setup_.looks_ahead) drain();
  return {std::move(answer), promised};
}

void Coder::invalidate(uint64_t timestamp) {
  const std::lock_guard sending(sending_);
  const auto found = std::ranges::find(recent_times_, timestamp, &std::pair<uint64_t, int64_t>::first);
  check(cudah264_invalidate(encoder_.get(), found != recent_times_.end() ? found->second : CUDAH264_NO_TIME));
}

void Coder::drain() {
  if (drained_ == sent_) return;
  check(cudah264_drain(encoder_.get()));
  drained_ = sent_;
  const std::lock_guard lock(mutex_);
  certain_ = promised_ = sent_;
  progress_.notify_all();
}

void Coder::flush() {
  const std::lock_guard sending(sending_);
  drain();
  told_ = sent_;
}

void Coder::flush_for(const Answer& answer) {
  const std::lock_guard sending(sending_);
  std::unique_lock lock(mutex_);
  if (answer.number < certain_) return;
  lock.unlock();
  drain();
}

void Coder::await(const Answer& answer) {
  std::unique_lock lock(mutex_);
  while (answer.number >= certain_) {
    if (sender_ != std::this_thread::get_id()) {
      const size_t before = received_ + unanswered_.size();
      const auto has_moved = [&] {
        return answer.number < certain_ || received_ + unanswered_.size() != before;
      };
      if (progress_.wait_for(lock, kPatience, has_moved)) continue;
    }
    lock.unlock();
    flush_for(answer);
    lock.lock();
  }
  lock.unlock();
  collect(answer.number + 1, CUDAH264_WAIT);
}

bool Coder::poll(const Answer& answer) {
  std::unique_lock lock(mutex_);
  if (answer.number >= promised_) return false;
  const bool held = answer.number >= certain_;
  lock.unlock();
  if (held) flush_for(answer);
  return collect(answer.number + 1, CUDAH264_NO_WAIT);
}

bool Coder::collect(uint64_t count, int32_t wait_ms) {
  if (received_ >= count) return true;
  const std::lock_guard receiving(receiving_);
  while (received_ < count) {
    auto packet = CUDAH264_INIT(cudah264_packet);
    if (check(cudah264_receive(encoder_.get(), &packet, wait_ms)) != CUDAH264_OK) return false;
    const std::lock_guard lock(mutex_);
    Answer& answer = *unanswered_.front();
    answer.bytes.assign(packet.data, packet.data + packet.data_size);
    answer.label = labels_.extract(packet.id).mapped();
    answer.type = packet.type == CUDAH264_PICTURE_I   ? PictureType::Idr
                  : packet.type == CUDAH264_PICTURE_P ? PictureType::P
                                                      : PictureType::B;
    answer.mean_qp = static_cast<uint32_t>(std::lround(packet.mean_qp));
    answer.temporal_layer = packet.temporal_layer;
    place_parameter_sets(answer, packet.key != 0);
    unanswered_.pop_front();
    ++received_;
  }
  return true;
}

// The library puts them in every key frame. They stay there if they are not the ones that the client has.
void Coder::place_parameter_sets(Answer& answer, bool key) const {
  std::vector<uint8_t>& bytes = answer.bytes;
  if (answer.label.wants_parameter_sets) {
    if (key) return;
    const bool delimited = std::ranges::mismatch(kDelimiterStart, bytes).in1 == kDelimiterStart.end();
    bytes.insert(bytes.begin() + (delimited ? std::ssize(kDelimiterStart) + 1 : 0), parameter_sets_.begin(),
                 parameter_sets_.end());
  } else if (key && omits_parameter_sets_) {
    const auto found = std::ranges::search(bytes, announced_sets_);
    bytes.erase(found.begin(), found.end());
  }
}

}  // namespace cudah264::nvenc
