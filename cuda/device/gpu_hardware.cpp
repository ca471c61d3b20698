#include "cuda/device/gpu_hardware.h"

#include <array>
#include <map>
#include <string_view>

#include "cuda/device/gpu_launcher.h"
#include "cuda/device/pool.h"

namespace cudah264 {
namespace {

// A kernel's failure surfaces in whichever call comes next.
constexpr std::string_view kQueueWork = "queue work on the GPU";
constexpr std::string_view kFinishWork = "finish work on the GPU";
constexpr std::string_view kFollowInput = "follow the CUDA stream that writes the input";

using Current = GpuContext::Current;

CUdeviceptr address_of(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

class GpuFence final : public Fence {
 public:
  GpuFence(GpuContext& context, unsigned flags) : context_(&context), event_(context.make_event(flags)) {}

  void wait() override {
    const Current current(*context_);
    check(driver().cuEventSynchronize(event_.get()), kFinishWork);
  }

  bool passed() override {
    const Current current(*context_);
    const CUresult result = driver().cuEventQuery(event_.get());
    if (result == CUDA_ERROR_NOT_READY) return false;
    check(result, kFinishWork);
    return true;
  }

  double microseconds_since(Fence& earlier) override {
    const Current current(*context_);
    float milliseconds = 0;
    check(driver().cuEventElapsedTime(&milliseconds, handle_of(earlier), event_.get()), kFinishWork);
    return 1000.0 * milliseconds;
  }

  static CUevent handle_of(Fence& fence) { return static_cast<GpuFence&>(fence).event_.get(); }

 private:
  GpuContext* context_;  // Which the event keeps alive.
  std::shared_ptr<CUevent_st> event_;
};

class Fences {
 public:
  explicit Fences(GpuContext& context) : context_(context) {}

  std::shared_ptr<Fence> record(Fence::Use use, CUstream stream, std::string_view action) {
    // In the order of Fence::Use. cuEventSynchronize would spin without the second's flag.
    constexpr std::array<unsigned, 3> kFlags{
        CU_EVENT_DISABLE_TIMING, CU_EVENT_DISABLE_TIMING | CU_EVENT_BLOCKING_SYNC, CU_EVENT_DEFAULT};
    const auto index = static_cast<size_t>(use);
    std::shared_ptr<Fence> fence =
        pools_.at(index).take([&] { return GpuFence(context_, kFlags.at(index)); });
    check(driver().cuEventRecord(GpuFence::handle_of(*fence), stream), action);
    return fence;
  }

 private:
  GpuContext& context_;
  std::array<Pool<GpuFence>, 3> pools_;
};

class GpuChannel final : public Channel {
 public:
  GpuChannel(GpuContext& context, Launcher& launcher, Fences& fences)
      : launcher_(launcher), fences_(fences), stream_(context.make_stream()) {}

  // Each launch states its own, so that the priorities need no streams of their own.
  void set_priority(int priority) { priority_ = priority; }

  void launch(const KernelEntry& entry, std::span<const Launch> launches) override {
    launcher_.launch(entry, launches, stream_.get(), priority_);
  }

  void transfer(const Transfer& rows) override {
    const size_t bytes = rows.row_bytes * rows.rows;
    if (rows.from == nullptr) {
      check(driver().cuMemsetD8Async(address_of(rows.to), 0, bytes, stream_.get()), kQueueWork);
    } else if (rows.to_stride == rows.row_bytes && rows.from_stride == rows.row_bytes) {
      check(driver().cuMemcpyAsync(address_of(rows.to), address_of(rows.from), bytes, stream_.get()),
            kQueueWork);
    } else {
      // The driver's own call may refuse strides that it did not choose.
      check(cudaMemcpy2DAsync(rows.to, rows.to_stride, rows.from, rows.from_stride, rows.row_bytes, rows.rows,
                              cudaMemcpyDefault, stream_.get()),
            kQueueWork);
    }
  }

  void wait_for(Fence& fence) override {
    check(driver().cuStreamWaitEvent(stream_.get(), GpuFence::handle_of(fence), 0), kQueueWork);
  }

  std::shared_ptr<Fence> record(Fence::Use use) override {
    return fences_.record(use, stream_.get(), kQueueWork);
  }

  // For a batch that no fence follows, and whose memory is about to be used again.
  void drain() { cudaStreamSynchronize(stream_.get()); }

 private:
  Launcher& launcher_;
  Fences& fences_;
  std::shared_ptr<CUstream_st> stream_;
  int priority_ = 0;
};

class GpuHardware final : public Hardware {
 public:
  explicit GpuHardware(std::shared_ptr<GpuContext> context)
      : context_(std::move(context)), launcher_(*context_), fences_(*context_) {}

  void use_channel(int number, Priority priority, const std::function<void(Channel&)>& fill) override {
    const Current current(*context_);
    GpuChannel& channel = channels_.try_emplace(number, *context_, launcher_, fences_).first->second;
    channel.set_priority(context_->priority_of(static_cast<int>(priority)));
    try {
      fill(channel);
    } catch (...) {
      channel.drain();
      throw;
    }
  }

  std::shared_ptr<Fence> follow(void* cu_stream) override {
    const Current current(*context_);
    auto* const stream = static_cast<CUstream>(cu_stream);
    const CUresult state = driver().cuStreamQuery(stream);
    if (state == CUDA_SUCCESS) return nullptr;
    if (state != CUDA_ERROR_NOT_READY) fail(state, kFollowInput);
    return fences_.record(Fence::Use::Sleep, stream, kFollowInput);
  }

 private:
  std::shared_ptr<GpuContext> context_;
  Launcher launcher_;
  Fences fences_;
  std::map<int, GpuChannel> channels_;
};

}  // namespace

std::unique_ptr<Hardware> make_gpu_hardware(std::shared_ptr<GpuContext> context) {
  return std::make_unique<GpuHardware>(std::move(context));
}

}  // namespace cudah264
