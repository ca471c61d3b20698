#include "gst/memory/placement.h"

#include <algorithm>
#include <string>
#include <utility>

#include "common/support/error.h"
#include "gst/messages.h"

namespace cudah264::gst {
namespace {

Place place_in(const CudaContext& context) { return {share_gpu(context.handle, context.object), context}; }

bool is_on(const CudaContext& context, int device_id) {
  return device_id < 0 || context.device_id == device_id;
}

}  // namespace

void Placement::supply(std::shared_ptr<DeviceContext> context) {
  const std::lock_guard lock(mutex_);
  supplied_ = std::move(context);
}

Place Placement::find_gpu(int device_id) const {
  if (usable_gpus() > 0 && cuda_memory_usable()) {
    const std::optional<CudaContext> given = request_cuda_context(element_);
    if (given && is_on(*given, device_id)) return place_in(*given);
  }
  return {retain_gpu(std::max(device_id, 0))};
}

Place Placement::choose(const Settings& settings) const {
  {
    const std::lock_guard lock(mutex_);
    if (supplied_) return {supplied_};
  }
  if (settings.backend == BackendChoice::Cpu) return {use_cpu()};
  try {
    return find_gpu(settings.device_id);
  } catch (const Error& error) {
    if (settings.backend == BackendChoice::Cuda) throw;
    post_warning(element_, std::string("Encoding on the CPU, which is far slower: ") + error.what());
    return {use_cpu()};
  }
}

void Placement::open(const Settings& settings) {
  // Choosing posts messages, whose handlers may call back, so it runs without the lock.
  Place place = choose(settings);
  GST_INFO_OBJECT(element_, "encoding on %s", place.context->name().c_str());
  const std::lock_guard lock(mutex_);
  place_ = std::move(place);
  device_id_ = settings.device_id;
}

void Placement::close() {
  const std::lock_guard lock(mutex_);
  place_ = {};
}

Place Placement::current() const {
  const std::lock_guard lock(mutex_);
  return place_;
}

bool Placement::takes_cuda_memory(const Settings& settings) const {
  if (!built_with_cuda_memory()) return false;
  const Place place = current();
  const bool on_gpu =
      place.context ? place.context->is_gpu() : settings.backend != BackendChoice::Cpu && usable_gpus() > 0;
  return on_gpu && cuda_memory_usable();
}

bool Placement::may_use(const CudaContext& context) const {
  const std::lock_guard lock(mutex_);
  return !supplied_ && place_.context && place_.context->is_gpu() && is_on(context, device_id_);
}

void Placement::move_to(const CudaContext& context) {
  Place place = place_in(context);
  GST_INFO_OBJECT(element_, "following the input into its context on %s", place.context->name().c_str());
  const std::lock_guard lock(mutex_);
  place_ = std::move(place);
}

}  // namespace cudah264::gst
