#include "common/support/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "common/support/cpu_quota.h"
#include "common/support/error.h"
#include "common/support/process_wide.h"

namespace cudah264 {
namespace {

// A loop's last calls mostly end sooner than a sleeping thread wakes, so its caller stays up this long.
constexpr std::chrono::microseconds kLinger{30};

// More than any host has use for, and few enough that callers may multiply it.
constexpr int kMostThreads = 1024;

template <class Condition>
bool linger(const Condition& condition) {
  const auto bedtime = std::chrono::steady_clock::now() + kLinger;
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= bedtime) return false;
  }
  return true;
}

// One call of for_each(), on its caller's stack.
struct Loop {
  const std::function<void(int)>& body;
  const int count;
  int vacancies;  // For more helpers.
  std::atomic<int> next = 0;
  std::atomic<int> helpers = 0;
  std::condition_variable deserted{};
  Loop* later = nullptr;

  void work() {
    for (int index = next++; index < count; index = next++) body(index);
  }
};

// One share's posted jobs.
struct Jobs {
  int limit = 0;
  int running = 0;
  std::deque<std::function<void()>> waiting;

  [[nodiscard]] bool can_start() const { return !waiting.empty() && running < limit; }
};

// Each has its own bell: signalling a shared one can wait for the threads that were signalled before.
struct Worker {
  std::thread thread;
  std::condition_variable bell;
  bool called = false;
  Worker* next_asleep = nullptr;
};

// The threads of a loop end at the same moment, and none holds the lock for as long as a sleep would take.
void lock_soon(std::unique_lock<std::mutex>& lock) {
  if (!linger([&] { return lock.try_lock(); })) lock.lock();
}

// The process's threads. They start when there is work for them.
class Crew {
 public:
  Crew() {
    const std::lock_guard lock(mutex_);
    if (!hire()) throw Error(Error::Kind::OutOfMemory, "the system would not start a worker thread");
  }

  ~Crew() {
    {
      const std::lock_guard lock(mutex_);
      ending_ = true;
    }
    for (Worker& worker : workers_) worker.bell.notify_one();
    for (Worker& worker : workers_) worker.thread.join();
  }

  [[nodiscard]] int cpus() const { return cpus_; }

  void join(Jobs& jobs) {
    const std::lock_guard lock(mutex_);
    shares_.push_back(&jobs);
    // Shares add up as far as there are CPUs, and one that asks for more gets them.
    most_threads_ = std::max({most_threads_, jobs.limit, std::min(cpus_, most_threads_ + jobs.limit)});
  }

  void leave(Jobs& jobs) {
    std::unique_lock lock(mutex_);
    share_idle_.wait(lock, [&] { return jobs.waiting.empty() && jobs.running == 0; });
    shares_.remove(&jobs);
  }

  void post(Jobs& jobs, std::function<void()> job) {
    std::unique_lock lock(mutex_);
    jobs.waiting.push_back(std::move(job));
    if (jobs.running + std::ssize(jobs.waiting) <= jobs.limit) summon(1, lock);
  }

  bool try_here(Jobs& jobs, const std::function<void()>& job) {
    std::unique_lock lock(mutex_);
    if (!jobs.waiting.empty() || jobs.running >= jobs.limit) return false;
    ++jobs.running;
    lock.unlock();
    job();
    lock.lock();
    --jobs.running;
    if (jobs.can_start()) summon(1, lock);
    return true;
  }

  void run(Loop& loop) {
    std::unique_lock lock(mutex_);
    *link_to(nullptr) = &loop;
    summon(loop.vacancies, lock);
    loop.work();

    linger([&] { return loop.helpers == 0; });
    lock_soon(lock);
    *link_to(&loop) = loop.later;
    loop.deserted.wait(lock, [&] { return loop.helpers == 0; });
  }

 private:
  // Without another thread the work only takes longer, so a refusal is no error.
  bool hire() {
    try {
      std::list<Worker> hired(1);
      Worker& worker = hired.front();
      worker.thread = std::thread([this, &worker] { serve(worker); });
      pthread_setname_np(worker.thread.native_handle(), "cudah264-worker");
      workers_.splice(workers_.end(), hired);
    } catch (const std::system_error&) {
      return false;
    } catch (const std::bad_alloc&) {
      return false;
    }
    return true;
  }

  // Sets `count` more threads going, as far as there may be any, and unlocks.
  void summon(int count, std::unique_lock<std::mutex>& lock) {
    std::array<Worker*, kMostThreads> called;
    int calls = 0;
    for (; calls < count && asleep_ != nullptr; ++calls) {
      asleep_->called = true;
      called.at(calls) = std::exchange(asleep_, asleep_->next_asleep);
    }
    for (int i = calls; i < count && std::ssize(workers_) < most_threads_; ++i) {
      if (!hire()) break;
    }
    lock.unlock();
    for (int i = 0; i < calls; ++i) called.at(i)->bell.notify_one();
  }

  Loop** link_to(const Loop* loop) {
    Loop** link = &loops_;
    while (*link != loop) link = &(*link)->later;
    return link;
  }

  bool help_a_loop(std::unique_lock<std::mutex>& lock) {
    Loop* loop = loops_;
    while (loop != nullptr && (loop->vacancies == 0 || loop->next >= loop->count)) loop = loop->later;
    if (loop == nullptr) return false;
    --loop->vacancies;
    ++loop->helpers;
    lock.unlock();
    loop->work();
    lock_soon(lock);
    if (--loop->helpers == 0) loop->deserted.notify_one();
    return true;
  }

  bool run_a_job(std::unique_lock<std::mutex>& lock) {
    const auto turn = std::ranges::find_if(shares_, &Jobs::can_start);
    if (turn == shares_.end()) return false;
    Jobs& jobs = **turn;
    shares_.splice(shares_.end(), shares_, turn);  // Shares take turns.
    std::function<void()> job = std::move(jobs.waiting.front());
    jobs.waiting.pop_front();
    ++jobs.running;
    lock.unlock();
    job();
    job = nullptr;  // What it captured goes before its share may.
    lock.lock();
    if (--jobs.running == 0 && jobs.waiting.empty()) share_idle_.notify_all();
    return true;
  }

  void serve(Worker& self) {
    std::unique_lock lock(mutex_);
    while (!ending_) {
      if (help_a_loop(lock) || run_a_job(lock)) continue;
      self.called = false;
      self.next_asleep = std::exchange(asleep_, &self);
      self.bell.wait(lock, [&] { return self.called || ending_; });
    }
  }

  const int cpus_ = usable_cpus();
  std::mutex mutex_;
  std::condition_variable share_idle_;
  std::list<Jobs*> shares_;
  Loop* loops_ = nullptr;  // Oldest first.
  int most_threads_ = 0;
  Worker* asleep_ = nullptr;  // The last to work is the first to be called, since its caches are warmest.
  bool ending_ = false;
  std::list<Worker> workers_;
};

}  // namespace

class WorkerPool::Share {
 public:
  std::shared_ptr<Crew> crew = process_wide<Crew>();
  Jobs jobs;
};

WorkerPool::WorkerPool(int threads) : share_(std::make_unique<Share>()) {
  share_->jobs.limit = std::min(threads > 0 ? threads : share_->crew->cpus(), kMostThreads);
  share_->crew->join(share_->jobs);
}

WorkerPool::~WorkerPool() { share_->crew->leave(share_->jobs); }

int WorkerPool::threads() const { return share_->jobs.limit; }

void WorkerPool::post(std::function<void()> job) { share_->crew->post(share_->jobs, std::move(job)); }

bool WorkerPool::try_here(const std::function<void()>& job) {
  return share_->crew->try_here(share_->jobs, job);
}

void WorkerPool::for_each(int count, const std::function<void(int)>& body) {
  Loop loop{body, count, std::min(count, threads()) - 1};
  if (loop.vacancies > 0) {
    share_->crew->run(loop);
  } else {
    loop.work();
  }
}

}  // namespace cudah264
