// Estimates the GPU time of one kind of work from a sample of its launches, without ever waiting.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "cuda/device/gpu_context.h"

namespace cudah264 {

// Callers have made the context current.
class GpuTimer {
 public:
  explicit GpuTimer(GpuContext& context) : context_(context) {}

  // Counts a launch, timed or not, and returns how many came before it.
  int64_t count() { return launches_++; }

  // Calls `enqueue`, which puts one launch into `stream`.
  template <class F>
  void measure(CUstream stream, F enqueue) {
    const std::lock_guard lock(mutex_);
    start(stream);
    enqueue();
    stop(stream);
  }

  // Of all launches so far.
  double microseconds();

 private:
  struct Span {
    std::shared_ptr<CUevent_st> start;
    std::shared_ptr<CUevent_st> stop;
  };

  void start(CUstream stream);
  void stop(CUstream stream);
  void collect();

  GpuContext& context_;
  std::atomic<int64_t> launches_ = 0;
  std::mutex mutex_;
  std::list<Span> pending_;
  std::list<Span> spare_;
  int64_t samples_ = 0;
  double sampled_microseconds_ = 0;
};

}  // namespace cudah264
