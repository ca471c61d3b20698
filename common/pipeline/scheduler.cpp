#include "common/pipeline/scheduler.h"

#include <optional>
#include <variant>

namespace cudah264 {
namespace {

// Pictures that may be with the entropy coders, for each of their threads. More would only wait there, each
// in pinned memory of its own.
constexpr int kUnwrittenPerThread = 2;

// No exception leaves a thread or a job: it stops the stream, and reaches the callers from there.
template <class Step>
void guarded(StreamState& stream, const Step& step) {
  try {
    step();
  } catch (...) {
    stream.fail();
  }
}

}  // namespace

Scheduler::Scheduler(const Settings& settings, Backend& backend, StreamState& stream)
    : settings_(settings),
      backend_(backend),
      stream_(stream),
      writer_(settings),
      workers_(settings.options.threads) {
  try {
    const auto thread_for = [this](Duty duty) {
      return std::thread([this, duty] { guarded(stream_, [&] { run_launcher(duty); }); });
    };
    const bool live = settings.stream.held_frames == 0;
    planner_ = thread_for(live ? Duty::Both : Duty::Plan);
    if (!live) launcher_ = thread_for(Duty::Start);
    collector_ = std::thread([this] { run_collector(); });
  } catch (...) {
    stop();
    throw;
  }
}

Scheduler::~Scheduler() { stop(); }

void Scheduler::stop() {
  {
    const Monitor::Lock lock(stream_.monitor);
    stream_.cancelled = true;
  }
  if (planner_.joinable()) planner_.join();
  if (launcher_.joinable()) launcher_.join();
  if (collector_.joinable()) collector_.join();
}

// With no picture under way, no memory is going to come back.
bool Scheduler::may_start() const {
  const CodingQueue& coding = stream_.coding;
  return coding.on_device() < settings_.pictures_on_device && coding.can_start() &&
         unwritten_ < kUnwrittenPerThread * workers_.threads() &&
         (!coding.has_attempts() || backend_.has_room_to_code(coding.next_plan()));
}

// Starting a picture goes before planning more, so that the device does not run dry.
void Scheduler::run_launcher(Duty duty) {
  Planner& planner = stream_.planner;
  const bool plans = duty != Duty::Start;
  const auto starts = [&] { return duty != Duty::Plan && may_start(); };
  for (;;) {
    std::optional<CodingQueue::Start> next;
    {
      Monitor::Lock lock(stream_.monitor);
      const bool planning = plans && !planner.needs_input();
      lock.wait(
          [&] { return stream_.stopped() || starts() || planning || (plans && !stream_.inbox.empty()); });
      if (stream_.stopped()) return;
      if (starts()) {
        next.emplace(stream_.coding.start());
      } else if (!planning) {
        std::shared_ptr<SourceFrame> frame = std::move(stream_.inbox.front());
        stream_.inbox.pop_front();
        frame ? planner.push(std::move(frame)) : planner.hurry();
      }
    }
    next ? start(*next) : plan();
  }
}

bool Scheduler::is_for_receiver() const {
  return stream_.receiver_waits && stream_.holds_one_frame() && stream_.coding.can_collect();
}

void Scheduler::run_collector() {
  for (;;) {
    CodingQueue::Picture* picture = nullptr;
    {
      Monitor::Lock lock(stream_.monitor);
      lock.wait([&] { return stream_.stopped() || (stream_.coding.can_collect() && !is_for_receiver()); });
      if (stream_.stopped()) return;
      picture = &stream_.coding.begin_collecting();
    }
    collect(*picture);
  }
}

// Takes the planner one step further.
void Scheduler::plan() {
  Planner::Step step = stream_.planner.next();
  if (const auto* question = std::get_if<Question>(&step)) {
    backend_.ask(*question);
    stream_.planner.tell(*question, backend_.wait_for_answer(*question));
  } else if (const auto* choice = std::get_if<Choice>(&step)) {
    backend_.choose(*choice);
  } else if (auto* release = std::get_if<Planner::Release>(&step)) {
    if (release->propagation) backend_.propagate(*release->propagation);
    release->propagation.reset();  // It must not keep pictures' memory once they have been coded.
    const Monitor::Lock lock(stream_.monitor);
    for (PlannedPicture& planned : release->pictures) stream_.coding.add(std::move(planned));
  }
}

void Scheduler::start(const CodingQueue::Start& start) {
  std::unique_ptr<Coding> coding = backend_.code(start.plan);
  const Monitor::Lock lock(stream_.monitor);
  start.picture.coding = std::move(coding);
}

void Scheduler::collect(CodingQueue::Picture& picture) {
  guarded(stream_, [&] {
    const CodedPicture coded = picture.coding->finish();
    bool alone = false;
    bool awaited = false;
    {
      const Monitor::Lock lock(stream_.monitor);
      if (stream_.cancelled) return;
      stream_.coding.end_collecting();
      ++unwritten_;
      alone = stream_.holds_one_frame();
      // The device has nothing left to do, or rate control needs a size before it gets more.
      const CodingQueue& coding = stream_.coding;
      awaited = coding.on_device() == 0 || (coding.has_unstarted() && !coding.can_start());
    }
    // With no other picture to wait for, this thread is free to write the packet, and is already awake.
    const auto job = [this, &picture, coded, awaited] {
      guarded(stream_, [&] { write(picture, coded, awaited); });
    };
    if (!alone || !workers_.try_here(job)) workers_.post(job);
  });
}

void Scheduler::write(CodingQueue::Picture& picture, const CodedPicture& coded, bool awaited) {
  const auto begin = std::chrono::steady_clock::now();
  Packet packet = writer_.write(picture.planned, coded, workers_, awaited);
  picture.coding.reset();
  const auto spent = std::chrono::steady_clock::now() - begin;

  const Monitor::Lock lock(stream_.monitor);
  stream_.entropy_time += spent;
  --unwritten_;
  if (stream_.stopped()) return;
  try {
    stream_.coding.settle(picture, std::move(packet));
  } catch (...) {
    // The stream has to stop before the monitor is free, or another writer would settle the same size again.
    stream_.failure = std::current_exception();
  }
}

}  // namespace cudah264
