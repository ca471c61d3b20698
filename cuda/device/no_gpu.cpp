// The GPU's part of device_context.h, in a build without CUDA.
#include "common/pipeline/device_context.h"
#include "common/support/error.h"

namespace cudah264 {
namespace {

[[noreturn]] void refuse() {
  throw Error(Error::Kind::NoDevice,
              "no usable GPU: this build has no CUDA code (install the CUDA toolkit and build again)");
}

}  // namespace

int usable_gpus() { return 0; }

std::shared_ptr<DeviceContext> retain_gpu(int /*device_id*/) { refuse(); }

// NOLINTNEXTLINE(performance-unnecessary-value-param): the CUDA build keeps the owner.
std::shared_ptr<DeviceContext> share_gpu(void* /*cu_context*/, std::shared_ptr<void> /*owner*/) { refuse(); }

void free_kept() {}

}  // namespace cudah264
