#include "cuda/device/gpu_device.h"

#include <cstdlib>
#include <mutex>
#include <string_view>

#include "cuda/device/launch_batch.h"

namespace cudah264 {
namespace {

// Pinning has a high fixed cost, so small allocations share slabs.
constexpr size_t kSlabBytes = size_t{2} << 20;
constexpr size_t kMostBytesFromSlab = kSlabBytes / 4;
constexpr size_t kAlignment = 256;

// A kernel's failure surfaces in whichever call comes next.
constexpr std::string_view kQueueWork = "queue work on the GPU";
constexpr std::string_view kFinishWork = "finish work on the GPU";

using Current = GpuContext::Current;

CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

bool serial_asked() {
  const char* value = std::getenv("CUDAH264_SERIAL");  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && std::string_view(value) == "1";
}

class GpuEvent final : public Event {
 public:
  explicit GpuEvent(GpuContext& context) : context_(context), event_(context.make_event(kSleepingEvent)) {}

  void wait() override {
    const Current current(context_);
    check(driver().cuEventSynchronize(event_.get()), kFinishWork);
  }

  bool passed() override {
    const Current current(context_);
    const CUresult result = driver().cuEventQuery(event_.get());
    if (result == CUDA_ERROR_NOT_READY) return false;
    check(result, kFinishWork);
    return true;
  }

  static CUevent handle_of(Event& event) { return static_cast<GpuEvent&>(event).event_.get(); }

 private:
  GpuContext& context_;  // Which the event keeps alive.
  std::shared_ptr<CUevent_st> event_;
};

// Launches are held back until something else has to follow them.
class GpuQueue final : public Queue {
 public:
  GpuQueue(std::shared_ptr<Launcher> launcher, const std::shared_ptr<CUstream_st>& stream)
      : launcher_(std::move(launcher)),
        batch_(*launcher_, stream.get()),
        stream_(launcher_->context().drained_on_release(stream)) {}

  void copy(void* to, const void* from, size_t bytes) override {
    if (bytes == 0) return;
    enqueue_copy([&] {
      check(driver().cuMemcpyAsync(address_of(to), address_of(from), bytes, stream_.get()), kQueueWork);
    });
  }

  void copy_rows(void* to, size_t to_stride, const void* from, size_t from_stride, size_t row_bytes,
                 size_t rows) override {
    if (rows == 0 || row_bytes == 0 || (to_stride == row_bytes && from_stride == row_bytes)) {
      copy(to, from, row_bytes * rows);
      return;
    }
    // The driver's own call may refuse strides that it did not choose.
    enqueue_copy([&] {
      check(cudaMemcpy2DAsync(to, to_stride, from, from_stride, row_bytes, rows, cudaMemcpyDefault,
                              stream_.get()),
            kQueueWork);
    });
  }

  void clear(void* memory, size_t bytes) override {
    if (bytes == 0) return;
    enqueue(
        [&] { check(driver().cuMemsetD8Async(address_of(memory), 0, bytes, stream_.get()), kQueueWork); });
  }

  void record(Event& event) override {
    enqueue([&] { check(driver().cuEventRecord(GpuEvent::handle_of(event), stream_.get()), kQueueWork); });
  }

  void wait_for(Event& event) override {
    if (event.passed()) return;  // Which keeps the batch whole.
    enqueue(
        [&] { check(driver().cuStreamWaitEvent(stream_.get(), GpuEvent::handle_of(event), 0), kQueueWork); });
  }

  void wait_for_stream(void* cu_stream) override {
    enqueue([&] {
      if (!produced_) produced_ = launcher_->context().make_event(CU_EVENT_DISABLE_TIMING);
      check(driver().cuEventRecord(produced_.get(), static_cast<CUstream>(cu_stream)),
            "follow the CUDA stream that writes the input");
      check(driver().cuStreamWaitEvent(stream_.get(), produced_.get(), 0), kQueueWork);
    });
  }

  void launch(const KernelEntry& entry, const void* kernel, int items) override {
    const std::lock_guard lock(mutex_);
    if (items > 0) batch_.add(entry, kernel, items);
  }

 private:
  template <class F>
  void enqueue(F work) {
    const Current current(launcher_->context());
    const std::lock_guard lock(mutex_);
    batch_.send();
    work();
  }

  template <class F>
  void enqueue_copy(F work) {
    enqueue([&] {
      GpuTimer& timer = launcher_->copies();
      if (launcher_->is_timed(timer.count())) {
        launcher_->measure(timer, stream_.get(), work);
      } else {
        work();
      }
    });
  }

  std::shared_ptr<Launcher> launcher_;
  std::mutex mutex_;
  LaunchBatch batch_;
  std::shared_ptr<CUevent_st> produced_;
  std::shared_ptr<CUstream_st> stream_;
};

class GpuDevice final : public Device {
 public:
  GpuDevice(const std::shared_ptr<GpuContext>& context, bool serial)
      : launcher_(std::make_shared<Launcher>(context, serial)),
        only_stream_(serial ? context->make_stream(false) : nullptr) {}

  std::unique_ptr<Queue> make_queue(Priority priority) override {
    GpuContext& context = launcher_->context();
    const auto stream = only_stream_ ? only_stream_ : context.make_stream(priority == Priority::Urgent);
    return std::make_unique<GpuQueue>(launcher_, stream);
  }

  std::unique_ptr<Event> make_event() override { return std::make_unique<GpuEvent>(launcher_->context()); }
  [[nodiscard]] std::vector<KernelTime> kernel_times() const override { return launcher_->times(); }

  std::shared_ptr<void> allocate_bytes(size_t bytes, bool pinned) override {
    GpuContext& context = launcher_->context();
    if (!pinned) return context.allocate(bytes);
    if (bytes > kMostBytesFromSlab) return context.allocate_pinned(bytes);

    const std::lock_guard lock(slab_mutex_);
    if (!slab_ || slab_used_ + bytes >= kSlabBytes) {
      slab_ = context.allocate_pinned(kSlabBytes);
      slab_used_ = 0;
    }
    uint8_t* memory = slab_.get() + slab_used_;
    slab_used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
    return {slab_, memory};
  }

 private:
  std::shared_ptr<Launcher> launcher_;
  std::shared_ptr<CUstream_st> only_stream_;
  std::mutex slab_mutex_;
  std::shared_ptr<uint8_t> slab_;
  size_t slab_used_ = 0;
};

}  // namespace

std::unique_ptr<Device> open_gpu_device(const std::shared_ptr<GpuContext>& context) {
  return std::make_unique<GpuDevice>(context, serial_asked());
}

}  // namespace cudah264
