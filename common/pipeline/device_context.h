// Where encoders run. The code under cuda/ defines all that is declared here.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "common/control/settings/settings.h"
#include "common/pipeline/backend.h"

namespace cudah264 {

class Device;

// A GPU's context, held by reference, or the CPU in its place. Encoders may share one.
class DeviceContext {
 public:
  virtual ~DeviceContext() = default;

  [[nodiscard]] virtual bool is_gpu() const = 0;
  [[nodiscard]] virtual std::string name() const = 0;  // "NVIDIA H100 80GB HBM3", or "CPU".

  // Whether kernels can read this address as MemoryKind::Device. A wrong one would end the context for good.
  [[nodiscard]] virtual bool reaches(const void* /*address*/) const { return false; }

  // Host memory for MemoryKind::Pinned, aligned to 256 bytes. It keeps the context alive.
  virtual std::shared_ptr<uint8_t> allocate_pinned(size_t bytes) = 0;

  // One encoder's streams and buffers in this context.
  virtual std::unique_ptr<Device> open(int threads) = 0;
};

// How many GPUs the driver offers: 0 without a driver, or in a build without CUDA. Creates no context.
int usable_gpus();

// The device's primary context. Throws an Error that names why where there is none to use.
std::shared_ptr<DeviceContext> retain_gpu(int device_id);

// Someone else's CUcontext, which `owner` keeps alive.
std::shared_ptr<DeviceContext> share_gpu(void* cu_context, std::shared_ptr<void> owner);

// Frees what is kept from one encoder to the next: memory, and primary contexts that nobody else holds.
void free_kept();

// With a seed other than 0, lanes, warps and blocks run in orders drawn from it, which shows races.
std::shared_ptr<DeviceContext> use_cpu(uint32_t order_seed = 0);

// Throws an Error where the device has not even the memory to take in and code one picture at a time.
std::unique_ptr<Backend> make_backend(const std::shared_ptr<DeviceContext>& context, const Settings& settings,
                                      const ExpectedInput& input);

// For images that are like the coded pictures, and are not filtered.
inline std::unique_ptr<Backend> make_backend(const std::shared_ptr<DeviceContext>& context,
                                             const Settings& settings) {
  const h264::VideoFormat& coded = settings.options.format;
  const PixelFormat pixels = coded.full_chroma() ? PixelFormat::Y444 : PixelFormat::I420;
  return make_backend(context, settings, {pixels, coded.width, coded.height, coded.colour});
}

}  // namespace cudah264
