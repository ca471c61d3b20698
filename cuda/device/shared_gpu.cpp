#include "cuda/device/shared_gpu.h"

#include <cstdlib>
#include <mutex>
#include <string_view>

#include "common/support/error.h"
#include "cuda/device/dispatched_device.h"
#include "cuda/device/gpu_hardware.h"

namespace cudah264 {
namespace {

// Enough for a 1080p file, or several smaller ones.
constexpr size_t kUsualCapMib = 640;
constexpr long kMostCapMib = 1 << 20;

// Pinning has a high fixed cost, so small allocations share slabs.
constexpr size_t kSlabBytes = size_t{2} << 20;
constexpr size_t kMostBytesFromSlab = kSlabBytes / 4;
constexpr size_t kAlignment = 256;

bool serial_asked() {
  const char* value = std::getenv("CUDAH264_SERIAL");  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace

size_t kept_bytes_cap() {
  const char* text = std::getenv("CUDAH264_KEEP_MIB");  // NOLINT(concurrency-mt-unsafe)
  if (text == nullptr || *text == '\0') return kUsualCapMib << 20;
  char* end = nullptr;
  const long mib = std::strtol(text, &end, 10);
  if (*end != '\0' || mib < 0 || mib > kMostCapMib) {
    throw Error(Error::Kind::Settings, "CUDAH264_KEEP_MIB must be from 0 to " + std::to_string(kMostCapMib));
  }
  return static_cast<size_t>(mib) << 20;
}

class SharedGpu::GpuDevice final : public DispatchedDevice {
 public:
  explicit GpuDevice(std::shared_ptr<SharedGpu> gpu)
      : DispatchedDevice(gpu->dispatcher_), gpu_(std::move(gpu)) {}

  bool make_room(size_t bytes) override { return gpu_->make_room(bytes); }

  std::shared_ptr<void> allocate_bytes(size_t bytes, bool pinned) override {
    if (!pinned) return gpu_->device_memory_->take(bytes);
    if (bytes > kMostBytesFromSlab) return gpu_->allocate_pinned(bytes);

    const std::lock_guard lock(slab_mutex_);
    if (!slab_ || slab_used_ + bytes >= kSlabBytes) {
      slab_ = gpu_->allocate_pinned(kSlabBytes);
      slab_used_ = 0;
    }
    uint8_t* memory = slab_.get() + slab_used_;
    slab_used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
    return {slab_, memory};
  }

 private:
  std::shared_ptr<SharedGpu> gpu_;
  std::mutex slab_mutex_;
  std::shared_ptr<uint8_t> slab_;
  size_t slab_used_ = 0;
};

SharedGpu::SharedGpu(std::shared_ptr<GpuContext> context)
    : context_(std::move(context)),
      device_memory_(std::make_shared<MemoryCache>(
          [gpu = context_](size_t bytes) { return gpu->allocate(bytes); }, kept_bytes_cap())),
      pinned_memory_(std::make_shared<MemoryCache>(
          [gpu = context_](size_t bytes) { return gpu->allocate_pinned(bytes); }, kept_bytes_cap() / 2)),
      dispatcher_(std::make_shared<Dispatcher>(make_gpu_hardware(context_), serial_asked())) {}

std::shared_ptr<uint8_t> SharedGpu::allocate_pinned(size_t bytes) {
  return std::static_pointer_cast<uint8_t>(pinned_memory_->take(bytes));
}

std::unique_ptr<Device> SharedGpu::open(int /*threads*/) {
  return std::make_unique<GpuDevice>(shared_from_this());
}

void SharedGpu::free_kept_memory() {
  device_memory_->empty();
  pinned_memory_->empty();
}

bool SharedGpu::make_room(size_t bytes) {
  if (context_->free_bytes() >= bytes) return true;
  device_memory_->empty();
  return context_->free_bytes() >= bytes;
}

}  // namespace cudah264
