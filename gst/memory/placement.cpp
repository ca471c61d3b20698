#include "gst/memory/placement.h"

#include <utility>

#include "gst/messages.h"

namespace cudah264::gst {
namespace {

ChosenDevice device_in(const CudaContext& context) {
  cudah264_device* device = nullptr;
  check(cudah264_device_share(
      context.handle, [](void* object) { delete static_cast<std::shared_ptr<void>*>(object); },
      new std::shared_ptr<void>(context.object), &device));
  return {.handle = {device, cudah264_device_close}, .shared = context};
}

bool is_on(const CudaContext& context, int device_id) {
  return device_id < 0 || context.device_id == device_id;
}

bool may_use_gpu(const PropertySnapshot& properties) {
  int32_t count = 0;
  return properties.backend != BackendChoice::Cpu && cudah264_count_gpus(&count) == CUDAH264_OK && count > 0;
}

}  // namespace

void Placement::supply(DeviceHandle device) {
  const std::lock_guard lock(mutex_);
  supplied_ = std::move(device);
}

ChosenDevice Placement::choose(const PropertySnapshot& properties, cudah264_encoder* encoder) const {
  if (const std::lock_guard lock(mutex_); supplied_) return {supplied_};
  if (may_use_gpu(properties) && cuda_memory_usable()) {
    const std::optional<CudaContext> given = request_cuda_context(element_);
    try {
      if (given && is_on(*given, properties.device_id)) return device_in(*given);
    } catch (const Failure& failure) {
      GST_WARNING_OBJECT(element_, "the pipeline's CUDA context is of no use: %s", failure.what());
    }
  }
  properties.apply(encoder);
  cudah264_device* device = nullptr;
  check(cudah264_device_open(encoder, &device));
  ChosenDevice chosen{{device, cudah264_device_close}};
  post_notices(element_, encoder);
  return chosen;
}

void Placement::adopt(ChosenDevice device) {
  const cudah264_device_info info = describe(*device.handle);
  GST_INFO_OBJECT(element_, "encoding on %s", info.name);
  device.is_gpu = info.is_gpu != 0;
  const std::lock_guard lock(mutex_);
  chosen_ = std::move(device);
  description_ = info;
}

void Placement::open(const PropertySnapshot& properties, cudah264_encoder* encoder) {
  // Choosing posts messages, whose handlers may call back, so it runs without the lock.
  adopt(choose(properties, encoder));
  const std::lock_guard lock(mutex_);
  device_id_ = properties.device_id;
}

void Placement::close() {
  const std::lock_guard lock(mutex_);
  chosen_ = {};
}

ChosenDevice Placement::current() const {
  const std::lock_guard lock(mutex_);
  return chosen_;
}

std::optional<cudah264_device_info> Placement::description() const {
  const std::lock_guard lock(mutex_);
  return description_;
}

bool Placement::takes_cuda_memory(const PropertySnapshot& properties) const {
  if (!built_with_cuda_memory()) return false;
  const ChosenDevice device = current();
  return (device.handle ? device.is_gpu : may_use_gpu(properties)) && cuda_memory_usable();
}

bool Placement::may_use(const CudaContext& context) const {
  const std::lock_guard lock(mutex_);
  return !supplied_ && chosen_.is_gpu && is_on(context, device_id_);
}

void Placement::move_to(const CudaContext& context) { adopt(device_in(context)); }

}  // namespace cudah264::gst
