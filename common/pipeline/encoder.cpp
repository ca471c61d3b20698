// The callers' side of a stream: frames go into its inbox, and packets come out of its coding queue. What
// happens between the two is in scheduler.cpp.
#include "common/pipeline/encoder.h"

#include <algorithm>

#include "common/pipeline/scheduler.h"
#include "common/pipeline/source_frames.h"
#include "common/pipeline/stream_state.h"
#include "common/support/error.h"

namespace cudah264 {

// Each member uses those above it, and so ends before them.
struct Encoder::Pipeline {
  Pipeline(Settings resolved, std::unique_ptr<Backend> device, const RateMemory& rate)
      : settings(std::move(resolved)),
        backend(std::move(device)),
        stream(settings, rate),
        scheduler(settings, *backend, stream) {}

  // A stream that has stopped takes nothing more, but nobody need wait to learn that.
  [[nodiscard]] bool has_room() const {
    if (stream.stopped()) return true;
    // Waiting for memory is of use only while some picture is on its way to giving its own back.
    const bool can_wait = stream.submitted - stream.coding.accepted() > settings.stream.held_frames;
    return stream.submitted - stream.coding.received() < settings.stream.max_frames_in_flight &&
           stream.submitted - stream.coding.collected() <
               uncoded_pictures(settings, settings.pictures_on_device) &&
           (!can_wait || backend->has_room_to_prepare());
  }

  // Whether there is a packet, or will never be one.
  [[nodiscard]] bool has_output() const {
    return stream.stopped() || stream.coding.has_packet() ||
           (stream.finished && stream.coding.received() == stream.submitted);
  }

  const Settings settings;
  const std::unique_ptr<Backend> backend;
  StreamState stream;
  Scheduler scheduler;
  // The submitting thread's. A frame is half taken in, so none may follow it, but earlier ones still come
  // out.
  std::exception_ptr intake_failure;
};

Encoder::Encoder(const Settings& settings, std::unique_ptr<Backend> backend, const RateMemory& rate)
    : pipeline_(std::make_unique<Pipeline>(settings, std::move(backend), rate)) {}

Encoder::~Encoder() = default;

bool Encoder::wait_for_room(Deadline deadline) {
  Monitor::Lock lock(pipeline_->stream.monitor);
  return lock.wait([&] { return pipeline_->has_room(); }, deadline);
}

bool Encoder::submit(Frame frame) {
  std::shared_ptr<SourceFrame> source = take_in(std::move(frame));
  if (!source) return false;
  enqueue(std::move(source));
  return true;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the caller gives up its hold on the image.
std::shared_ptr<SourceFrame> Encoder::take_in(Frame frame) {
  StreamState& stream = pipeline_->stream;
  if (pipeline_->intake_failure) std::rethrow_exception(pipeline_->intake_failure);
  int64_t display_index = 0;
  {
    Monitor::Lock lock(stream.monitor);
    lock.wait([&] { return pipeline_->has_room(); });
    if (stream.cancelled) return nullptr;
    if (stream.failure) std::rethrow_exception(stream.failure);
    display_index = stream.submitted;
  }

  const Options& options = pipeline_->settings.options;
  if (options.lossless) frame.rate = options.rate;
  // A live frame is in soonest where several threads copy it at once.
  if (pipeline_->settings.stream.held_frames == 0) frame.image.loan.reset();
  try {
    std::shared_ptr<SourceFrame> source = describe_source(frame, options.format);
    source->picture = pipeline_->backend->prepare(frame.image, frame.filters, display_index);
    return source;
  } catch (const Error& error) {
    if (error.kind() != Error::Kind::Input) stream.fail();  // A bad image spoils nothing else.
    throw;
  } catch (...) {
    pipeline_->intake_failure = std::current_exception();
    throw;
  }
}

void Encoder::enqueue(std::shared_ptr<SourceFrame> source) {
  StreamState& stream = pipeline_->stream;
  try {
    const Monitor::Lock lock(stream.monitor);
    // A null entry has the frames before the pause coded by themselves.
    if (source->time.follows_long_pause) stream.inbox.push_back(nullptr);
    stream.inbox.push_back(std::move(source));
    ++stream.submitted;
  } catch (...) {
    pipeline_->intake_failure = std::current_exception();
    throw;
  }
}

void Encoder::release_held_frames() {
  const Monitor::Lock lock(pipeline_->stream.monitor);
  pipeline_->stream.inbox.push_back(nullptr);
}

void Encoder::finish() {
  release_held_frames();
  const Monitor::Lock lock(pipeline_->stream.monitor);
  pipeline_->stream.finished = true;
}

std::optional<Packet> Encoder::receive(Deadline deadline) {
  StreamState& stream = pipeline_->stream;
  Scheduler& scheduler = pipeline_->scheduler;
  for (;;) {
    CodingQueue::Picture* picture = nullptr;
    {
      Monitor::Lock lock(stream.monitor);
      if (!deadline || std::chrono::steady_clock::now() < *deadline) {
        stream.receiver_waits = true;
        lock.wait([&] { return pipeline_->has_output() || scheduler.is_for_receiver(); }, deadline);
      }
      const bool collects = scheduler.is_for_receiver();
      stream.receiver_waits = false;

      if (stream.cancelled) return std::nullopt;
      if (stream.coding.has_packet()) return stream.coding.take_packet();
      if (stream.failure) std::rethrow_exception(stream.failure);
      if (!collects) return std::nullopt;
      picture = &stream.coding.begin_collecting();
    }
    scheduler.collect(*picture);
  }
}

RateMemory Encoder::rate_memory() const {
  const Monitor::Lock lock(pipeline_->stream.monitor);
  return pipeline_->stream.coding.rate_memory();
}

void Encoder::cancel() {
  const Monitor::Lock lock(pipeline_->stream.monitor);
  pipeline_->stream.cancelled = true;
}

std::vector<StageTime> Encoder::stage_times() const {
  int64_t frames = 0;
  std::chrono::duration<double, std::micro> entropy{};
  {
    const Monitor::Lock lock(pipeline_->stream.monitor);
    frames = std::max<int64_t>(pipeline_->stream.coding.collected(), 1);
    entropy = pipeline_->stream.entropy_time;
  }
  std::vector<StageTime> times = pipeline_->backend->stage_times(frames);
  times.push_back({"entropy", entropy.count() / static_cast<double>(frames)});
  return times;
}

}  // namespace cudah264
