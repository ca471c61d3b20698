#include "common/worker_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "common/cpu_quota.h"
#include "common/error.h"
#include "common/process_wide.h"

namespace cudah264 {
namespace {

// A loop's last calls mostly end sooner than a sleeping thread wakes, so its caller stays up this long.
constexpr std::chrono::microseconds kLinger{30};

// More than any host has use for, and few enough that callers may multiply it.
constexpr int kMostThreads = 1024;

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
    work_.notify_all();
    for (std::thread& thread : threads_) thread.join();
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

    const auto bedtime = std::chrono::steady_clock::now() + kLinger;
    while (loop.helpers > 0 && std::chrono::steady_clock::now() < bedtime) {
    }
    lock.lock();
    *link_to(&loop) = loop.later;
    loop.deserted.wait(lock, [&] { return loop.helpers == 0; });
  }

 private:
  // Without another thread the work only takes longer, so a refusal is no error.
  bool hire() {
    try {
      threads_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {
      return false;
    } catch (const std::bad_alloc&) {
      return false;
    }
    pthread_setname_np(threads_.back().native_handle(), "cudah264-worker");
    return true;
  }

  // Sets `count` more threads going, as far as there may be any, and unlocks.
  void summon(int count, std::unique_lock<std::mutex>& lock) {
    const int woken = std::min(count, asleep_);
    asleep_ -= woken;
    calls_ += woken;
    for (int i = woken; i < count && std::ssize(threads_) < most_threads_; ++i) {
      if (!hire()) break;
    }
    lock.unlock();
    for (int i = 0; i < woken; ++i) work_.notify_one();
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
    lock.lock();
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

  void serve() {
    std::unique_lock lock(mutex_);
    while (!ending_) {
      if (help_a_loop(lock) || run_a_job(lock)) continue;
      ++asleep_;
      work_.wait(lock, [&] { return calls_ > 0 || ending_; });
      --calls_;
    }
  }

  const int cpus_ = usable_cpus();
  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable share_idle_;
  std::list<Jobs*> shares_;
  Loop* loops_ = nullptr;  // Oldest first.
  int most_threads_ = 0;
  int asleep_ = 0;  // And not yet called.
  int calls_ = 0;   // That no sleeper has answered yet.
  bool ending_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace

class WorkerPool::Share {
 public:
  std::shared_ptr<Crew> crew = process_wide<Crew>();
  Jobs jobs;
};

WorkerPool::WorkerPool(int threads) : share_(std::make_unique<Share>()) {
  share_->jobs.limit = threads > 0 ? std::min(threads, kMostThreads) : share_->crew->cpus();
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
