#include "common/pipeline/stream.h"

#include <algorithm>
#include <utility>

#include "common/support/error.h"

namespace cudah264 {
namespace {

constexpr int kIdrPicIds = 65536;

[[noreturn]] void out_of_turn(const std::string& cause) { throw Error(Error::Kind::OutOfTurn, cause); }

[[noreturn]] void was_cancelled() { throw Error(Error::Kind::Cancelled, "the encoder was cancelled"); }

}  // namespace

Stream::Turn::Turn(Stream& stream, Role role) : stream_(stream), roles_(static_cast<int>(role)) {
  const std::lock_guard lock(stream_.mutex_);
  if ((stream_.roles_taken_ & roles_) != 0)
    out_of_turn("another thread is in the middle of a call that this one must not overlap");
  stream_.roles_taken_ |= roles_;
}

Stream::Turn::~Turn() {
  const std::lock_guard lock(stream_.mutex_);
  stream_.roles_taken_ &= ~roles_;
}

void Stream::open(Settings settings, const ExpectedInput& input,
                  const std::shared_ptr<DeviceContext>& context, const std::string& recon_path) {
  std::unique_lock lock(mutex_);
  if (in_flight_ > 0) {
    out_of_turn("the encoder cannot be opened again while " + std::to_string(in_flight_) +
                " frames are in flight: drain it and receive their packets, or stop it");
  }
  const bool goes_on = timeline_ && !finished_;
  if (!goes_on) {
    key_requests_.restart();
    latest_pts_ns_ = lost_from_ns_ = std::nullopt;
  }
  lock.unlock();

  if (recon_path.empty()) {
    reconstruction_.reset();
  } else if (!reconstruction_ || reconstruction_->path() != recon_path) {
    reconstruction_ = ReconstructionFile(recon_path);
  }
  if (reconstruction_) reconstruction_->restart();
  if (!goes_on) {
    rate_ = {};
  } else if (encoder_) {
    rate_ = encoder_->rate_memory();
  }
  end_encoder();  // First, so that two are never on the device at once.

  settings_ = std::move(settings);
  settings_.options.first_idr_pic_id = next_idr_pic_id_;
  auto encoder = std::make_unique<Encoder>(settings_, make_backend(context, settings_, input), rate_);

  context_ = context.get();
  lock.lock();
  encoder_ = std::move(encoder);
  if (goes_on && timeline_) {
    timeline_->follow(settings_.stream.sequence, settings_.lookahead);
  } else {
    timeline_.emplace(settings_.stream.sequence, settings_.lookahead);
  }
  statistics_.on_gpu = context->is_gpu();
  finished_ = cancelled_ = false;
}

void Stream::end_encoder() {
  std::unique_lock lock(mutex_);
  const std::unique_ptr<Encoder> ending = std::move(encoder_);
  in_flight_ = 0;
  receive_failure_ = nullptr;
  if (!ending) return;
  try {
    statistics_.stage_times = ending->stage_times();
  } catch (const std::exception&) {
    statistics_.stage_times.clear();  // They are not worth failing a stop for.
  }
  lock.unlock();
}

void Stream::stop() {
  end_encoder();
  const std::lock_guard lock(mutex_);
  timeline_.reset();
  key_requests_.clear();
}

void Stream::reset() {
  stop();
  reconstruction_.reset();
  next_idr_pic_id_ = 0;
  const std::lock_guard lock(mutex_);
  statistics_ = {};
}

Encoder& Stream::running() {
  const std::lock_guard lock(mutex_);
  if (!encoder_) out_of_turn("the encoder is not open");
  if (cancelled_) was_cancelled();
  return *encoder_;
}

bool Stream::wait_for_room(Deadline deadline) {
  Encoder& encoder = running();
  if (finished_) out_of_turn("the stream is finished: open the encoder again for another");
  return encoder.wait_for_room(deadline);
}

void Stream::send(Frame frame, const StatedTime& time, int64_t least_key_interval_ns) {
  Encoder& encoder = running();
  const auto memory = static_cast<size_t>(frame.image.memory);
  if (frame.image.memory == MemoryKind::Device && !context_->reaches(frame.image.planes[0])) {
    throw Error(
        Error::Kind::Input,
        "the frame is said to be in GPU memory, but the encoder cannot read it on the " + context_->name());
  }

  std::unique_lock lock(mutex_);
  if (!timeline_) out_of_turn("the encoder is not open");
  frame.time = Timeline(*timeline_).place(time);
  lock.unlock();
  frame.force_idr = frame.force_idr || frame.time.starts_over;
  frame.rate.mode = settings_.options.rate.mode;
  frame.rate.nal_hrd = settings_.options.rate.nal_hrd;
  // HRD parameters promise a cap, which therefore stays.
  if (settings_.stream.sequence.hrd && peak_bitrate_kbps(frame.rate) == 0)
    frame.rate = settings_.options.rate;
  std::shared_ptr<SourceFrame> source = encoder.take_in(std::move(frame));
  if (!source) was_cancelled();

  // Nothing has changed up to here, so a frame that is refused leaves no trace.
  lock.lock();
  latest_pts_ns_ = timeline_->place(time).pts_ns;
  if (source->time.starts_over) key_requests_.restart();
  key_requests_.hand_to(*source, settings_.fixed_gops);
  source->least_key_interval_ns = least_key_interval_ns;
  source->lost_from_ns = std::exchange(lost_from_ns_, std::nullopt);
  encoder.enqueue(std::move(source));
  ++in_flight_;
  ++statistics_.frames_sent.at(memory);
}

void Stream::drain() {
  Encoder& encoder = running();
  const std::lock_guard lock(mutex_);
  if (timeline_) timeline_->drain();
  encoder.release_held_frames();
}

void Stream::finish() {
  if (!encoder_) out_of_turn("the encoder is not open");
  const std::lock_guard lock(mutex_);
  if (!finished_) encoder_->finish();
  finished_ = true;
}

std::optional<Stream::Delivery> Stream::receive(Deadline deadline) {
  if (receive_failure_) std::rethrow_exception(receive_failure_);
  std::optional<Packet> packet = running().receive(deadline);
  if (!packet) {
    running();  // Throws where a cancellation is the reason.
    return std::nullopt;
  }
  try {
    return deliver(std::move(*packet));
  } catch (...) {
    receive_failure_ = std::current_exception();  // A packet is lost, so none may follow it.
    throw;
  }
}

Stream::Delivery Stream::deliver(Packet packet) {
  if (packet.idr) next_idr_pic_id_ = (next_idr_pic_id_ + 1) % kIdrPicIds;
  if (reconstruction_) reconstruction_->add(packet.display_index, std::move(packet.reconstruction));
  const std::lock_guard lock(mutex_);
  std::vector<uint64_t> served = packet.idr ? key_requests_.serve(packet.pts_ns) : std::vector<uint64_t>();
  if (timeline_) packet.dts_ns = timeline_->final_dts(packet.dts_ns);
  --in_flight_;
  ++statistics_.frames;
  statistics_.bytes += packet.data.size();
  statistics_.qp_sum += packet.mean_qp;
  return {std::move(packet), std::move(served)};
}

bool Stream::has_ended() const {
  const std::lock_guard lock(mutex_);
  return finished_ && in_flight_ == 0;
}

void Stream::request_key_frame(std::optional<int64_t> time_ns, uint64_t id) {
  const std::lock_guard lock(mutex_);
  key_requests_.add(time_ns, id);
}

// A receiver's times have been rounded on their way.
void Stream::invalidate(int64_t first_lost_ns) {
  const int64_t from_ns = std::max(first_lost_ns, INT64_MIN + kSameTimeNs) - kSameTimeNs;
  const std::lock_guard lock(mutex_);
  if (latest_pts_ns_ >= from_ns) lost_from_ns_ = std::min(from_ns, lost_from_ns_.value_or(INT64_MAX));
}

void Stream::cancel() {
  const std::lock_guard lock(mutex_);
  if (!encoder_) return;
  cancelled_ = true;
  encoder_->cancel();
}

Stream::Statistics Stream::statistics() const {
  const std::lock_guard lock(mutex_);
  Statistics statistics = statistics_;
  if (encoder_) statistics.stage_times = encoder_->stage_times();
  return statistics;
}

}  // namespace cudah264
