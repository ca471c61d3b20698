// A frame passes through four hands. The caller's thread starts its upload. The control thread plans
// pictures, starts them on the device, and settles their sizes with rate control, in order. The collector
// sleeps until the device has finished each one, and the worker pool writes its access unit. Waking a
// thread takes time, so a receiver that waits for the only frame in the encoder collects and writes it, and a
// writer settles its own frame while the control thread sleeps.
#include "common/pipeline/encoder.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "common/control/gop/planner.h"
#include "common/pipeline/backend.h"
#include "common/pipeline/packet_writer.h"
#include "common/pipeline/source_frames.h"
#include "common/support/error.h"
#include "common/support/worker_pool.h"

namespace cudah264 {
namespace {

struct Job {
  PlannedPicture planned;
  bool may_repeat = false;  // Rate control may yet refuse it or one before it, so it keeps its pictures.
  std::unique_ptr<Coding> coding;
  std::optional<Packet> packet;
};

template <class Condition>
bool wait(std::condition_variable& signal, std::unique_lock<std::mutex>& lock, Deadline deadline,
          Condition condition) {
  if (deadline) return signal.wait_until(lock, *deadline, condition);
  signal.wait(lock, condition);
  return true;
}

}  // namespace

class Encoder::Pipeline {
 public:
  Pipeline(Settings settings, std::unique_ptr<Backend> backend, const RateMemory& rate)
      : settings_(std::move(settings)),
        backend_(std::move(backend)),
        writer_(settings_),
        planner_(settings_, *backend_),
        rate_(settings_.stream.sequence, settings_.ceiling, rate),
        workers_(settings_.options.threads) {
    try {
      control_ = std::thread([this] { guarded([this] { control(); }); });
      collector_ = std::thread([this] { guarded([this] { collect(); }); });
    } catch (...) {
      stop();
      throw;
    }
  }
  ~Pipeline() { stop(); }
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  bool wait_for_room(Deadline deadline) {
    std::unique_lock lock(mutex_);
    return wait(room_, lock, deadline, [&] { return has_room(); });
  }

  bool submit(Frame&& frame) {
    if (intake_failure_) std::rethrow_exception(intake_failure_);
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] { return has_room(); });
    if (cancelled_) return false;
    if (failure_) std::rethrow_exception(failure_);
    const int64_t index = submitted_;
    lock.unlock();

    try {
      std::shared_ptr<SourceFrame> source = describe_source(frame, settings_.options.format);
      source->picture = backend_->prepare(frame.image, frame.filters, index);
      lock.lock();
      inbox_.push_back(std::move(source));
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::Input) fail();  // A bad image spoils nothing else.
      throw;
    } catch (...) {
      intake_failure_ = std::current_exception();  // Earlier frames still come out.
      throw;
    }
    ++submitted_;
    work_.notify_one();
    return true;
  }

  void release_held_frames() {
    const std::lock_guard lock(mutex_);
    inbox_.push_back(nullptr);
    work_.notify_one();
  }

  void finish() {
    release_held_frames();
    const std::lock_guard lock(mutex_);
    finished_ = true;
    output_.notify_one();
  }

  std::optional<Packet> receive(Deadline deadline) {
    std::unique_lock lock(mutex_);
    while (!has_output()) {
      if (deadline && std::chrono::steady_clock::now() >= *deadline) return std::nullopt;
      receiver_ = Receiver::Waiting;
      wait(output_, lock, deadline, [&] { return has_output() || receiver_ == Receiver::Collecting; });
      if (receiver_ == Receiver::Collecting && !stopped()) {
        guarded([&] { collect_oldest(std::move(lock)); });
        lock = Lock(mutex_);
      }
      receiver_ = Receiver::Away;
    }
    if (cancelled_) return std::nullopt;
    if (packets_.empty() && failure_) std::rethrow_exception(failure_);
    if (packets_.empty()) return std::nullopt;
    Packet packet = std::move(packets_.front());
    packets_.pop_front();
    ++received_;
    room_.notify_one();
    return packet;
  }

  [[nodiscard]] RateMemory rate_memory() const {
    const std::lock_guard lock(mutex_);
    return rate_.memory();
  }

  void cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    wake_all();
  }

  [[nodiscard]] std::vector<StageTime> stage_times() const {
    std::unique_lock lock(mutex_);
    const int64_t frames = std::max<int64_t>(collected_, 1);
    const std::chrono::duration<double, std::micro> entropy = entropy_time_;
    lock.unlock();
    std::vector<StageTime> times = backend_->stage_times(frames);
    times.push_back({"entropy", entropy.count() / static_cast<double>(frames)});
    return times;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  enum class Receiver { Away, Waiting, Collecting };  // The last: the oldest job on the device is left to it.

  [[nodiscard]] bool stopped() const { return cancelled_ || failure_; }
  [[nodiscard]] bool has_room() const {
    return stopped() || (submitted_ - received_ < settings_.stream.max_frames_in_flight &&
                         submitted_ - collected_ < settings_.uncoded_pictures);
  }
  [[nodiscard]] bool has_output() const {
    return stopped() || !packets_.empty() || (finished_ && received_ == submitted_);
  }
  [[nodiscard]] bool holds_one_frame() const { return submitted_ - received_ == 1; }

  void wake_all() {
    for (std::condition_variable* waiters : {&room_, &work_, &started_, &output_}) waiters->notify_all();
  }

  void stop() {
    cancel();
    if (control_.joinable()) control_.join();
    if (collector_.joinable()) collector_.join();
  }

  // While an exception is being handled.
  void fail() {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    wake_all();
  }

  template <class F>
  void guarded(F body) {
    try {
      body();
    } catch (...) {
      fail();
    }
  }

  void control() {
    Lock lock(mutex_);
    while (!stopped()) {
      if (refused_) {
        start_over(lock);
      } else if (!running_.empty() && running_.front()->packet) {
        std::shared_ptr<Job> job = running_.front();
        settle();
        lock.unlock();
        job.reset();
        lock.lock();
      } else if (!waiting_.empty() && std::ssize(on_device_) < settings_.pictures_on_device &&
                 std::ssize(running_) < rate_.feedback_distance(waiting_.front().rate())) {
        start(lock);
      } else if (!inbox_.empty()) {
        plan(lock);
      } else {
        control_asleep_ = true;
        work_.wait(lock);
        control_asleep_ = false;
      }
    }
  }

  void plan(Lock& lock) {
    std::shared_ptr<SourceFrame> frame = std::move(inbox_.front());
    inbox_.pop_front();
    lock.unlock();
    for (PlannedPicture& planned : frame ? planner_.push(std::move(frame)) : planner_.hurry()) {
      waiting_.push_back(std::move(planned));
    }
    lock.lock();
  }

  void start(Lock& lock) {
    lock.unlock();
    auto job = std::make_shared<Job>();
    job->planned = std::move(waiting_.front());
    waiting_.pop_front();
    PlannedPicture& planned = job->planned;
    job->may_repeat =
        rate_.may_refuse(planned.rate()) || std::ranges::any_of(running_, [&](const auto& other) {
          return rate_.may_refuse(other->planned.rate());
        });
    planned.plan.qp = rate_.plan(planned.rate(), planned.upcoming());
    job->coding = backend_->code(planned.plan);
    if (!job->may_repeat) planned.plan = {};
    running_.push_back(job);
    lock.lock();
    on_device_.push_back(std::move(job));
    if (holds_one_frame() && receiver_ == Receiver::Waiting) {
      receiver_ = Receiver::Collecting;
      output_.notify_one();
    } else {
      started_.notify_one();
    }
  }

  // Once the oldest running job has its packet.
  void settle() {
    std::optional<Packet>& packet = running_.front()->packet;
    refused_ = !packet || !rate_.settle(8 * std::ssize(packet->data));
    if (refused_) return;
    packets_.push_back(std::move(*packet));
    output_.notify_one();
    running_.pop_front();
  }

  void start_over(Lock& lock) {
    work_.wait(lock, [&] {
      return stopped() ||
             std::ranges::all_of(running_, [](const auto& job) { return job->packet.has_value(); });
    });
    if (stopped()) return;
    refused_ = false;
    collected_ -= std::ssize(running_);
    for (; !running_.empty(); running_.pop_back()) waiting_.push_front(std::move(running_.back()->planned));
  }

  void collect() {
    for (;;) {
      Lock lock(mutex_);
      started_.wait(lock,
                    [&] { return stopped() || (!on_device_.empty() && receiver_ != Receiver::Collecting); });
      if (stopped()) return;
      collect_oldest(std::move(lock));
    }
  }

  // Takes the lock away, since the job may end here.
  void collect_oldest(Lock lock) {
    const std::shared_ptr<Job> job = on_device_.front();
    lock.unlock();
    const CodedPicture coded = job->coding->finish();
    lock.lock();
    if (cancelled_) return;
    on_device_.pop_front();
    ++collected_;
    if (receiver_ == Receiver::Collecting) receiver_ = Receiver::Away;
    const bool alone = holds_one_frame();
    if (!alone) {
      for (std::condition_variable* waiters : {&room_, &work_, &started_}) waiters->notify_one();
    }
    lock.unlock();
    const auto task = [this, job, coded] { guarded([&] { write(*job, coded); }); };
    if (!alone || !workers_.try_here(task)) workers_.post(task);
  }

  void write(Job& job, const CodedPicture& coded) {
    const auto begin = std::chrono::steady_clock::now();
    Packet packet = writer_.write(job.planned, coded, workers_);
    job.coding.reset();
    const std::lock_guard lock(mutex_);
    entropy_time_ += std::chrono::steady_clock::now() - begin;
    job.packet = std::move(packet);
    if (control_asleep_ && !refused_ && running_.front().get() == &job) settle();
    if (!control_asleep_ || !running_.empty() || !waiting_.empty()) work_.notify_one();
  }

  const Settings settings_;
  const std::unique_ptr<Backend> backend_;
  const PacketWriter writer_;

  // The submitting thread's.
  std::exception_ptr intake_failure_;  // A frame is half taken in, so none may follow it.

  // The control thread's, or while that is asleep, whichever holds the mutex's.
  Planner planner_;
  RateControl rate_;
  std::deque<PlannedPicture> waiting_;
  std::deque<std::shared_ptr<Job>> running_;  // Started and not settled.

  // The mutex guards these, and the jobs' packets.
  mutable std::mutex mutex_;
  std::condition_variable room_;
  std::condition_variable work_;
  std::condition_variable started_;
  std::condition_variable output_;
  std::deque<std::shared_ptr<SourceFrame>> inbox_;  // Null asks for the held frames.
  std::deque<std::shared_ptr<Job>> on_device_;
  std::deque<Packet> packets_;
  int64_t submitted_ = 0;
  int64_t collected_ = 0;
  int64_t received_ = 0;
  std::chrono::steady_clock::duration entropy_time_{};
  bool control_asleep_ = false;
  Receiver receiver_ = Receiver::Away;
  bool refused_ = false;  // Rate control has refused the oldest running job.
  bool finished_ = false;
  bool cancelled_ = false;
  std::exception_ptr failure_;

  WorkerPool workers_;  // Its jobs use all of the above, so it ends before them.
  std::thread control_;
  std::thread collector_;
};

Encoder::Encoder(const Settings& settings, std::unique_ptr<Backend> backend, const RateMemory& rate)
    : pipeline_(std::make_unique<Pipeline>(settings, std::move(backend), rate)) {}
Encoder::~Encoder() = default;

bool Encoder::submit(Frame frame) { return pipeline_->submit(std::move(frame)); }
void Encoder::release_held_frames() { pipeline_->release_held_frames(); }
bool Encoder::wait_for_room(Deadline deadline) { return pipeline_->wait_for_room(deadline); }
void Encoder::finish() { pipeline_->finish(); }
std::optional<Packet> Encoder::receive(Deadline deadline) { return pipeline_->receive(deadline); }
RateMemory Encoder::rate_memory() const { return pipeline_->rate_memory(); }
void Encoder::cancel() { pipeline_->cancel(); }
std::vector<StageTime> Encoder::stage_times() const { return pipeline_->stage_times(); }

}  // namespace cudah264
