// The GPU's part of device_context.h: one SharedGpu for each CUDA context, and which of them are kept.
#include <map>
#include <mutex>
#include <vector>

#include "common/support/error.h"
#include "common/support/process_wide.h"
#include "cuda/device/shared_gpu.h"

namespace cudah264 {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<CUcontext, std::weak_ptr<SharedGpu>> in_use;
  // By device. Only primary contexts are kept, since anyone else's has to be given back when they ask.
  std::map<int, std::shared_ptr<SharedGpu>> kept;
};

// Keeps a context's owner for as long as its user needs it.
struct Share {
  std::shared_ptr<void> owner;
  std::shared_ptr<SharedGpu> gpu;
};

std::shared_ptr<SharedGpu> find_or_make(CUcontext handle, std::shared_ptr<void> owner) {
  auto& registry = per_process<Registry>();
  std::shared_ptr<SharedGpu> found;  // Letting go of it may call its owner, so that happens without the lock.
  const std::lock_guard lock(registry.mutex);
  std::erase_if(registry.in_use, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<SharedGpu>& entry = registry.in_use[handle];
  found = entry.lock();
  std::shared_ptr<SharedGpu> gpu = found;
  if (!gpu || !gpu->context().is_intact())
    entry = gpu = std::make_shared<SharedGpu>(std::make_shared<GpuContext>(handle, owner));
  const auto share = std::make_shared<Share>(Share{std::move(owner), gpu});
  return {share, gpu.get()};
}

std::shared_ptr<SharedGpu> exchange_kept(int device_id, std::shared_ptr<SharedGpu> gpu) {
  auto& registry = per_process<Registry>();
  const std::lock_guard lock(registry.mutex);
  return std::exchange(registry.kept[device_id], std::move(gpu));
}

std::shared_ptr<SharedGpu> kept_for(int device_id) {
  auto& registry = per_process<Registry>();
  const std::lock_guard lock(registry.mutex);
  return registry.kept[device_id];
}

}  // namespace

int usable_gpus() {
  try {
    int count = 0;
    return driver().cuDeviceGetCount(&count) == CUDA_SUCCESS ? count : 0;
  } catch (const Error&) {
    return 0;
  }
}

std::shared_ptr<DeviceContext> retain_gpu(int device_id) {
  const Driver& cu = driver();
  const int count = usable_gpus();
  if (device_id < 0 || device_id >= count) {
    throw Error(Error::Kind::NoDevice, "no usable GPU: there is no CUDA device " + std::to_string(device_id) +
                                           " (the driver offers " + std::to_string(count) + ")");
  }
  if (std::shared_ptr<SharedGpu> kept = kept_for(device_id); kept && kept->context().is_intact()) return kept;
  exchange_kept(device_id, nullptr);  // A context that has failed starts afresh once nobody holds it.

  CUdevice device = 0;
  check(cu.cuDeviceGet(&device, device_id), "find the GPU");
  CUcontext handle = nullptr;
  check(cu.cuDevicePrimaryCtxRetain(&handle, device), "open CUDA device " + std::to_string(device_id));
  const auto release = [device](CUcontext) {
    if (!driver_is_inherited()) driver().cuDevicePrimaryCtxRelease(device);
  };
  std::shared_ptr<SharedGpu> gpu = find_or_make(handle, {handle, release});
  if (kept_bytes_cap() > 0) exchange_kept(device_id, gpu);
  return gpu;
}

std::shared_ptr<DeviceContext> share_gpu(void* cu_context, std::shared_ptr<void> owner) {
  return find_or_make(static_cast<CUcontext>(cu_context), std::move(owner));
}

void free_kept() {
  auto& registry = per_process<Registry>();
  std::map<int, std::shared_ptr<SharedGpu>> kept;
  std::vector<std::shared_ptr<SharedGpu>> in_use;
  {
    const std::lock_guard lock(registry.mutex);
    kept.swap(registry.kept);
    for (const auto& entry : registry.in_use) in_use.push_back(entry.second.lock());
  }
  for (const std::shared_ptr<SharedGpu>& gpu : in_use) {
    if (!gpu) continue;
    static_cast<void>(gpu->context().is_intact());  // So that nothing is freed that a reset has taken.
    gpu->free_kept_memory();
  }
}

}  // namespace cudah264
