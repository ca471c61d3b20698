#include "cuda/device/gpu_timer.h"

namespace cudah264 {

void GpuTimer::start(CUstream stream) {
  collect();
  if (spare_.empty()) {
    spare_.push_back({context_.make_event(CU_EVENT_DEFAULT), context_.make_event(CU_EVENT_DEFAULT)});
  }
  check(driver().cuEventRecord(spare_.front().start.get(), stream), "queue work on the GPU");
}

void GpuTimer::stop(CUstream stream) {
  check(driver().cuEventRecord(spare_.front().stop.get(), stream), "queue work on the GPU");
  pending_.splice(pending_.end(), spare_, spare_.begin());
}

// Stops at the first span that has not ended. A lost GPU is for the queues to report.
void GpuTimer::collect() {
  const Driver& cu = driver();
  while (!pending_.empty()) {
    const Span& span = pending_.front();
    float milliseconds = 0;
    if (cu.cuEventQuery(span.stop.get()) != CUDA_SUCCESS ||
        cu.cuEventElapsedTime(&milliseconds, span.start.get(), span.stop.get()) != CUDA_SUCCESS) {
      return;
    }
    ++samples_;
    sampled_microseconds_ += 1000.0 * milliseconds;
    spare_.splice(spare_.end(), pending_, pending_.begin());
  }
}

double GpuTimer::microseconds() {
  const std::lock_guard lock(mutex_);
  collect();
  if (samples_ == 0) return 0;
  return sampled_microseconds_ * static_cast<double>(launches_) / static_cast<double>(samples_);
}

}  // namespace cudah264
