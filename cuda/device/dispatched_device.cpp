#include "cuda/device/dispatched_device.h"

#include <mutex>
#include <utility>

namespace cudah264 {
namespace {

// Enough for a picture, so that a job's lists seldom have to grow.
constexpr size_t kUsualSteps = 20;

class DispatchedEvent final : public Event {
 public:
  explicit DispatchedEvent(std::shared_ptr<Dispatcher> dispatcher) : dispatcher_(std::move(dispatcher)) {}

  // The host sees a mark pass when its whole job has ended.
  void wait() override {
    if (const Point now = point(); now.job) dispatcher_->wait(*now.job);
  }
  bool passed() override {
    const Point now = point();
    return !now.job || dispatcher_->is_done(*now.job);
  }

  Point point() {
    const std::lock_guard lock(mutex_);
    return point_;
  }
  void move_to(Point point) {
    const std::lock_guard lock(mutex_);
    point_ = std::move(point);
  }

 private:
  std::shared_ptr<Dispatcher> dispatcher_;
  std::mutex mutex_;
  Point point_;
};

DispatchedEvent& own(Event& event) { return static_cast<DispatchedEvent&>(event); }

class DispatchedQueue final : public Queue {
 public:
  DispatchedQueue(std::shared_ptr<Dispatcher> dispatcher, std::shared_ptr<TimeAccount> account,
                  Priority priority)
      : dispatcher_(std::move(dispatcher)), account_(std::move(account)), priority_(priority) {}
  ~DispatchedQueue() override { dispatcher_->drop(*this); }
  DispatchedQueue(const DispatchedQueue&) = delete;
  DispatchedQueue& operator=(const DispatchedQueue&) = delete;

  void launch(const KernelEntry& entry, const void* kernel, int items) override {
    if (items <= 0) return;
    const std::lock_guard lock(mutex_);
    Job& job = open_job();
    const size_t offset = job.arguments.size();
    const auto* bytes = static_cast<const std::byte*>(kernel);
    job.arguments.insert(job.arguments.end(), bytes, bytes + entry.argument_bytes);
    job.steps.push_back({Step::Kind::Launch, &entry, offset, items});
  }

  void copy(void* to, const void* from, size_t bytes) override {
    copy_rows(to, bytes, from, bytes, bytes, 1);
  }
  void copy_rows(void* to, size_t to_stride, const void* from, size_t from_stride, size_t row_bytes,
                 size_t rows) override {
    add(Step::Kind::Copy, {to, to_stride, from, from_stride, row_bytes, rows});
  }
  void clear(void* memory, size_t bytes) override {
    add(Step::Kind::Clear, {memory, bytes, nullptr, bytes, bytes, 1});
  }

  void mark(Event& event) override {
    const std::lock_guard lock(mutex_);
    Job& job = open_job();
    job.steps.push_back({Step::Kind::Mark});
    marks_.emplace_back(&own(event), job.steps.size());
  }

  void record(Event& event) override {
    const std::lock_guard lock(mutex_);
    close_job();
    own(event).move_to(end_);
  }

  void wait_for(Event& event) override {
    Point point = own(event).point();
    if (!point.job) return;
    const std::lock_guard lock(mutex_);
    Job& job = open_job();
    job.needs.push_back({std::move(point), job.steps.size()});
  }

  void wait_for_stream(void* cu_stream) override {
    std::shared_ptr<Fence> gate = dispatcher_->hardware().follow(cu_stream);
    if (!gate) return;
    const std::lock_guard lock(mutex_);
    if (open_ && open_->gate) close_job();
    open_job().gate = std::move(gate);
  }

  void wait_for_host(WorkerPool& workers, const std::function<void()>& work) override {
    const std::lock_guard lock(mutex_);
    dispatcher_->hold(open_job());
    try {
      workers.post([dispatcher = dispatcher_, job = open_, work] {
        work();
        dispatcher->release(*job);
      });
    } catch (...) {
      dispatcher_->release(*open_);
      throw;
    }
  }

 private:
  Job& open_job() {
    if (open_) return *open_;
    auto job = std::make_shared<Job>();
    job->queue = this;
    job->priority = priority_;
    job->account = account_;
    job->steps.reserve(kUsualSteps);
    if (end_.job) job->needs.push_back({end_, 0});
    open_ = std::move(job);
    return *open_;
  }

  void add(Step::Kind kind, const Transfer& transfer) {
    if (transfer.row_bytes == 0 || transfer.rows == 0) return;
    const std::lock_guard lock(mutex_);
    open_job().steps.push_back({.kind = kind, .transfer = transfer});
  }

  void close_job() {
    if (!open_) return;
    const std::shared_ptr<Job> job = std::move(open_);
    const auto marks = std::exchange(marks_, {});
    job->timed = account_->count(*job);
    dispatcher_->submit(job);
    // One step beyond any mark, since the job may end with a wait.
    end_ = {job, job->steps.size() + 1};
    for (const auto& [event, steps] : marks) event->move_to({job, steps});
  }

  std::shared_ptr<Dispatcher> dispatcher_;
  std::shared_ptr<TimeAccount> account_;
  const Priority priority_;
  std::mutex mutex_;
  std::shared_ptr<Job> open_;
  std::vector<std::pair<DispatchedEvent*, size_t>> marks_;  // In the open job.
  Point end_;                                               // Of the latest job that was closed.
};

}  // namespace

std::unique_ptr<Queue> DispatchedDevice::make_queue(Priority priority) {
  return std::make_unique<DispatchedQueue>(dispatcher_, account_, priority);
}

std::unique_ptr<Event> DispatchedDevice::make_event() {
  return std::make_unique<DispatchedEvent>(dispatcher_);
}

std::vector<KernelTime> DispatchedDevice::kernel_times() const {
  dispatcher_->poll();
  return account_->times();
}

}  // namespace cudah264
