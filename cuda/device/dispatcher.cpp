#include "cuda/device/dispatcher.h"

#include <pthread.h>

#include <algorithm>
#include <array>

#include "common/support/error.h"

namespace cudah264 {
namespace {

using State = Job::State;

// What each priority is entitled to.
struct Standing {
  int spared_channels;  // It and the priorities below it leave so many to those above.
  int handicap;         // So many later jobs of the highest priority go before it. Then its turn comes.
};
constexpr std::array<Standing, 4> kStandings{{{4, 96}, {3, 64}, {1, 32}, {0, 0}}};

// A job that goes ahead takes a channel by itself, and may leave it idle. So it does only while fewer are
// busy. Those of lower priorities do not count, or a stream's B pictures would put gaps in its anchors'
// chain.
constexpr int kMostChannelsForGoingAhead = 4;

const Standing& standing_of(Priority priority) { return kStandings.at(static_cast<size_t>(priority)); }

bool needs_are_done(const Job& job) {
  return std::ranges::all_of(job.needs,
                             [](const Job::Need& need) { return need.point.job->state == State::Done; });
}

bool is_ready(const Job& job) { return !job.gate && job.holds == 0 && needs_are_done(job); }

bool may_go_ahead(const Job& job) {
  return !job.gate && job.holds == 0 && std::ranges::all_of(job.needs, [](const Job::Need& need) {
    return need.point.job->state >= State::Running;
  });
}

bool gate_needs_watcher(const std::shared_ptr<Job>& job) {
  return job->gate && !job->gate_watched && needs_are_done(*job);
}

std::exception_ptr failure_of_needs(const Job& job) {
  for (const Job::Need& need : job.needs) {
    if (need.point.job->failure) return need.point.job->failure;
  }
  return nullptr;
}

void conclude(Job& job, const std::exception_ptr& failure) {
  if (!job.failure) job.failure = failure;
  job.state = State::Done;
  job.needs.clear();
  if (job.awaited) job.done.notify_all();
}

}  // namespace

Dispatcher::Dispatcher(std::unique_ptr<Hardware> hardware, bool serial)
    : hardware_(std::move(hardware)),
      serial_(serial),
      dropped_(std::make_exception_ptr(Error(Error::Kind::Cancelled, "the work was dropped"))),
      slots_(serial ? 1 : kChannels) {
  const Lock lock(mutex_);
  // One for each channel and one to send. More are needed only to wait for other people's streams.
  while (helpers_.size() <= slots_.size() && hire()) ++calls_;
  if (helpers_.empty()) throw Error(Error::Kind::OutOfMemory, "the system would not start a worker thread");
}

Dispatcher::~Dispatcher() {
  {
    const Lock lock(mutex_);
    ending_ = true;
  }
  bell_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Dispatcher::submit(std::shared_ptr<Job> job) {
  Job& added = *job;
  Jobs node{std::move(job)};
  Lock lock(mutex_);
  if (const std::exception_ptr failure = failure_of_needs(added)) {
    conclude(added, failure);
    return;
  }
  added.turn = submitted_++ + standing_of(added.priority).handicap;
  auto place = waiting_.end();
  while (place != waiting_.begin() && (*std::prev(place))->turn > added.turn) --place;
  waiting_.splice(place, node);
  move_on(lock);
}

void Dispatcher::hold(Job& job) {
  const Lock lock(mutex_);
  ++job.holds;
}

void Dispatcher::release(Job& job) {
  Lock lock(mutex_);
  --job.holds;
  move_on(lock);
}

void Dispatcher::wait(Job& job) {
  Lock lock(mutex_);
  sleep_until_done(job, lock);
  if (job.failure) std::rethrow_exception(job.failure);
}

bool Dispatcher::is_done(Job& job) {
  Lock lock(mutex_);
  if (job.state == State::Running) {
    Slot& slot = slots_[job.channel];
    if (slot.needs_watcher() && slot.batch.has_ended()) sleep_until_done(job, lock);
  }
  if (job.state != State::Done) return false;
  if (job.failure) std::rethrow_exception(job.failure);
  return true;
}

void Dispatcher::poll() {
  Lock lock(mutex_);
  for (Slot& slot : slots_) {
    if (slot.needs_watcher() && slot.batch.has_ended()) watch(slot, lock);
  }
  move_on(lock);
}

void Dispatcher::drop(const Queue& queue) noexcept {
  const auto is_own = [&](const std::shared_ptr<Job>& job) { return job->queue == &queue; };
  Lock lock(mutex_);
  const size_t dropped = std::erase_if(waiting_, [&](const std::shared_ptr<Job>& job) {
    if (is_own(job)) conclude(*job, dropped_);
    return is_own(job);
  });
  if (dropped > 0) fail_dependents();
  for (Slot& slot : slots_) {
    const auto own = std::ranges::find_if(slot.batch.jobs, is_own);
    if (own != slot.batch.jobs.end()) sleep_until_done(*std::shared_ptr(*own), lock);
  }
}

// A failure is seen by the jobs that need the failed one, and by no others.
void Dispatcher::fail_dependents() {
  const auto fails = [](const std::shared_ptr<Job>& job) {
    const std::exception_ptr failure = failure_of_needs(*job);
    if (failure) conclude(*job, failure);
    return failure != nullptr;
  };
  while (std::erase_if(waiting_, fails) > 0) {
  }
}

int Dispatcher::busy_channels(Priority lowest, Priority highest) const {
  return static_cast<int>(std::ranges::count_if(slots_, [&](const Slot& slot) {
    if (slot.is_free()) return false;
    const Priority priority = slot.batch.jobs.front()->priority;
    return lowest <= priority && priority <= highest;
  }));
}

bool Dispatcher::has_channel_for(Priority priority) const {
  const int channels = static_cast<int>(slots_.size());
  for (auto level = static_cast<size_t>(priority); level < kStandings.size(); ++level) {
    const int taken = busy_channels(Priority::Normal, static_cast<Priority>(level));
    if (taken >= std::max(1, channels - kStandings.at(level).spared_channels)) return false;
  }
  return true;
}

Dispatcher::Jobs::iterator Dispatcher::next_job() {
  if (sending_ || waiting_.empty() || std::ranges::none_of(slots_, &Slot::is_free)) return waiting_.end();
  std::array<bool, kStandings.size()> open{};
  for (size_t level = 0; level < open.size(); ++level)
    open.at(level) = has_channel_for(static_cast<Priority>(level));
  const auto first_that = [&](const auto& condition) {
    return std::ranges::find_if(waiting_, [&](const std::shared_ptr<Job>& job) {
      return open.at(static_cast<size_t>(job->priority)) && condition(*job);
    });
  };
  if (const auto ready = first_that(is_ready); ready != waiting_.end()) return ready;
  for (size_t level = 0; level < open.size(); ++level) {
    if (busy_channels(static_cast<Priority>(level), Priority::Live) >= kMostChannelsForGoingAhead)
      open.at(level) = false;
  }
  return first_that(may_go_ahead);
}

void Dispatcher::gather(JobBatch& batch, Jobs::iterator first) {
  const Job& model = **first;
  auto next = std::next(first);
  batch.jobs.splice(batch.jobs.end(), waiting_, first);
  if (!is_ready(model)) {
    for (const Job::Need& need : model.needs) {
      const Job& needed = *need.point.job;
      if (needed.state == State::Done) continue;
      batch.waits.push_back({need.step, slots_[needed.channel].batch.fence_after(need.point.steps)});
    }
    return;
  }
  const int capacity = serial_ ? 1 : JobBatch::capacity(model);
  while (next != waiting_.end() && std::ssize(batch.jobs) < capacity) {
    const auto job = next++;
    if (is_ready(**job) && JobBatch::alike(model, **job)) batch.jobs.splice(batch.jobs.end(), waiting_, job);
  }
}

bool Dispatcher::send_next(Lock& lock) {
  const auto first = next_job();
  if (first == waiting_.end()) return false;
  const auto channel = static_cast<int>(std::ranges::find_if(slots_, &Slot::is_free) - slots_.begin());
  JobBatch& batch = slots_[channel].batch;
  try {
    gather(batch, first);
  } catch (const std::bad_alloc&) {
    batch.failures.fill(std::current_exception());
    batch.waits.clear();
  }
  for (const std::shared_ptr<Job>& job : batch.jobs) {
    job->state = State::Sending;
    job->channel = channel;
  }

  sending_ = true;
  lock.unlock();
  batch.send(*hardware_, channel, serial_);
  lock.lock();
  sending_ = false;

  bool failed = false;
  auto* failure = batch.failures.data();
  for (const std::shared_ptr<Job>& job : batch.jobs) {
    job->state = State::Running;
    job->failure = *failure++;
    if (!job->failure) job->failure = failure_of_needs(*job);
    failed = failed || job->failure;
    job->needs.clear();
  }
  if (failed) fail_dependents();
  return true;
}

void Dispatcher::watch(Slot& slot, Lock& lock) {
  JobBatch& batch = slot.batch;
  slot.watched = true;
  call_helpers(0);
  lock.unlock();
  batch.finish();
  lock.lock();
  bool failed = false;
  auto* failure = batch.failures.data();
  for (const std::shared_ptr<Job>& job : batch.jobs) {
    conclude(*job, *failure++);
    failed = failed || job->failure;
  }
  batch.jobs.clear();
  batch.clear();
  slot.watched = false;
  if (failed) fail_dependents();
}

// A job takes no channel while it waits for someone else's stream, which may be busy for any time.
void Dispatcher::watch_gate(Job& job, Lock& lock) {
  job.gate_watched = true;
  call_helpers(0);
  lock.unlock();
  std::exception_ptr failure;
  try {
    job.gate->wait();
  } catch (...) {
    failure = std::current_exception();
  }
  lock.lock();
  job.gate.reset();
  if (!failure || job.state == State::Done) return;
  conclude(job, failure);
  std::erase_if(waiting_, [&](const std::shared_ptr<Job>& other) { return other.get() == &job; });
  fail_dependents();
}

void Dispatcher::sleep_until_done(Job& job, Lock& lock) {
  if (job.state == State::Done) return;
  if (job.state == State::Running && slots_[job.channel].needs_watcher()) {
    watch(slots_[job.channel], lock);
    move_on(lock);
    return;
  }
  job.awaited = true;
  call_helpers(0);
  job.done.wait(lock, [&] { return job.state == State::Done; });
}

// Whether a helper has to see this batch end.
bool Dispatcher::is_wanted(const Slot& slot) const {
  return slot.needs_watcher() &&
         (!waiting_.empty() ||
          std::ranges::any_of(slot.batch.jobs, [](const auto& job) { return job->awaited; }));
}

// A caller sends one batch at most, so that other streams' work never keeps it.
void Dispatcher::move_on(Lock& lock) {
  send_next(lock);
  call_helpers(0);
}

void Dispatcher::call_helpers(int own_share) {
  const auto chores = std::ranges::count_if(slots_, [&](const Slot& slot) { return is_wanted(slot); }) +
                      std::ranges::count_if(waiting_, gate_needs_watcher) +
                      (next_job() != waiting_.end() ? 1 : 0);
  for (; calls_ + own_share < chores; ++calls_) {
    if (helpers_asleep_ > 0) {
      --helpers_asleep_;
      ++rings_;
      bell_.notify_one();
    } else if (!hire()) {
      return;
    }
  }
}

// One helper gets all the work done in time, so a refusal is no error.
bool Dispatcher::hire() {
  try {
    helpers_.emplace_back([this] { help(); });
    pthread_setname_np(helpers_.back().native_handle(), "cudah264-gpu");
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void Dispatcher::help() {
  Lock lock(mutex_);
  --calls_;
  while (!ending_) {
    if (send_next(lock)) {
      call_helpers(1);
    } else if (const auto slot = std::ranges::find_if(slots_, [&](const Slot& s) { return is_wanted(s); });
               slot != slots_.end()) {
      watch(*slot, lock);
    } else if (const auto gated = std::ranges::find_if(waiting_, gate_needs_watcher);
               gated != waiting_.end()) {
      watch_gate(*std::shared_ptr(*gated), lock);
    } else {
      ++helpers_asleep_;
      bell_.wait(lock, [&] { return rings_ > 0 || ending_; });
      --rings_;
      --calls_;
    }
  }
}

}  // namespace cudah264
