#include "cuda/device/gpu_context.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "common/support/error.h"
#include "cuda/kernels/ingest/convert.h"
#include "cuda/warp/warp.h"

namespace cudah264 {
namespace {

constexpr int kBlockSharedBytesUnasked = 48 * 1024;

int attribute(CUdevice device, CUdevice_attribute which) {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, device), "read the GPU's properties");
  return value;
}

GpuLimits limits_of(CUdevice device) {
  return {
      .multiprocessors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
      .warps = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / kLanes,
      .blocks = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
      .registers = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
      .shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
      .block_shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
      .reserved_shared_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK),
      .shared_granule_bytes = attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 8 ? 256 : 128,
  };
}

// All kernels are built for the same architectures, so the one that every frame meets stands for them.
void require_code_for(CUdevice device, const std::string& name) {
  CUfunction function = nullptr;
  const cudaError_t result = cudaGetFuncBySymbol(&function, kernel_entry<Convert>().gpu.function);
  if (result == cudaErrorNoKernelImageForDevice || result == cudaErrorInvalidDeviceFunction ||
      result == cudaErrorUnsupportedPtxVersion || result == cudaErrorJitCompilerNotFound) {
    throw Error(Error::Kind::NoDevice,
                "no usable GPU: this build has no code for the " + name + " (compute capability " +
                    std::to_string(attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)) + "." +
                    std::to_string(attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)) +
                    "): " + cudaGetErrorString(result));
  }
  check(result, "load the kernels");
}

// 0 where the occupancy model is to choose.
int forced_warps_per_block() {
  const char* text = std::getenv("CUDAH264_WARPS_PER_BLOCK");  // NOLINT(concurrency-mt-unsafe)
  if (text == nullptr || *text == '\0') return 0;
  char* end = nullptr;
  const long warps = std::strtol(text, &end, 10);
  if (*end != '\0' || warps < 0 || warps > kMaxWarpsPerBlock) {
    throw Error(Error::Kind::Settings,
                "CUDAH264_WARPS_PER_BLOCK must be from 0 to " + std::to_string(kMaxWarpsPerBlock));
  }
  return static_cast<int>(warps);
}

}  // namespace

GpuContext::Current::Current(const GpuContext& context, std::nothrow_t)
    : result_(driver_is_inherited() ? CUDA_ERROR_NOT_INITIALIZED
              : context.was_reset_  ? CUDA_ERROR_CONTEXT_IS_DESTROYED
                                    : driver().cuCtxPushCurrent(context.handle_)) {
  if (entered()) driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
}

GpuContext::Current::Current(const GpuContext& context) : Current(context, std::nothrow) {
  check(result_, "enter the CUDA context");
}

GpuContext::Current::~Current() {
  if (!entered()) return;
  driver().cuThreadExchangeStreamCaptureMode(&capture_mode_);
  CUcontext left = nullptr;
  driver().cuCtxPopCurrent(&left);
}

GpuContext::GpuContext(CUcontext handle, std::shared_ptr<void> owner)
    : handle_(handle), owner_(std::move(owner)) {
  const Current current(*this);
  CUdevice device = 0;
  check(driver().cuCtxGetDevice(&device), "find the CUDA context's GPU");
  std::array<char, 256> name{};
  check(driver().cuDeviceGetName(name.data(), name.size(), device), "read the GPU's name");
  name_ = name.data();
  limits_ = limits_of(device);
  require_code_for(device, name_);
  check(driver().cuCtxGetStreamPriorityRange(&least_priority_, &greatest_priority_),
        "read the CUDA stream priorities");
  check(driver().cuEventCreate(&blank_event_, CU_EVENT_DISABLE_TIMING), "create a CUDA event");
  check(driver().cuMemAlloc(&witness_, 1), "allocate memory on the " + name_);
  check(driver().cuPointerGetAttribute(&witness_id_, CU_POINTER_ATTRIBUTE_BUFFER_ID, witness_),
        "identify memory on the " + name_);
}

GpuContext::~GpuContext() {
  if (const Current current(*this, std::nothrow); current.entered() && has_witness()) {
    driver().cuMemFree(witness_);
    driver().cuEventDestroy(blank_event_);
  }
}

bool GpuContext::has_witness() const {
  unsigned long long id = 0;
  return driver().cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, witness_) == CUDA_SUCCESS &&
         id == witness_id_;
}

bool GpuContext::is_intact() {
  const Current current(*this, std::nothrow);
  if (!current.entered() || !has_witness()) {
    was_reset_ = true;
    return false;
  }
  // A kernel that has failed makes every call fail, even one about an event that was never recorded.
  return driver().cuEventQuery(blank_event_) == CUDA_SUCCESS;
}

size_t GpuContext::free_bytes() const {
  const Current current(*this);
  size_t free = 0;
  size_t total = 0;
  check(driver().cuMemGetInfo(&free, &total), "read how much memory the GPU has");
  return free;
}

// Greater priorities are lower numbers. Ours are all above the usual one: a picture is a long chain of short
// kernels, and would otherwise queue behind a model at every link.
int GpuContext::priority_of(int urgency) const {
  return std::max(greatest_priority_, least_priority_ - 1 - urgency);
}

// A release fails only where the GPU is lost, or the process is ending or is a forked child. Then nothing is
// left to do.
template <class T, class Release>
std::shared_ptr<T> GpuContext::own(T* handle, const Release& release) {
  return {handle, [context = shared_from_this(), release](T* owned) {
            if (const Current current(*context, std::nothrow); current.entered()) release(owned);
          }};
}

bool GpuContext::reaches(const void* address) const {
  const Current current(*this);
  CUdeviceptr mapped = 0;
  const auto pointer = reinterpret_cast<CUdeviceptr>(address);
  if (driver().cuPointerGetAttribute(&mapped, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, pointer) == CUDA_SUCCESS)
    return true;
  // A surface that NVDEC has mapped has no attributes. A copy from it works, though it waits for the default
  // stream, and a copy from a wrong address fails harmlessly.
  uint8_t byte = 0;
  return driver().cuMemcpyDtoH(&byte, pointer, 1) == CUDA_SUCCESS;
}

std::shared_ptr<void> GpuContext::allocate_pinned(size_t bytes) {
  const Current current(*this);
  void* memory = nullptr;
  const CUresult result = driver().cuMemHostAlloc(&memory, std::max<size_t>(bytes, 1),
                                                  CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
  if (result != CUDA_SUCCESS) fail(result, "pin " + std::to_string(bytes) + " bytes of host memory");
  return own(memory, driver().cuMemFreeHost);
}

std::shared_ptr<void> GpuContext::allocate(size_t bytes) {
  const Current current(*this);
  CUdeviceptr address = 0;
  const CUresult result = driver().cuMemAlloc(&address, std::max<size_t>(bytes, 1));
  if (result != CUDA_SUCCESS) fail(result, "allocate " + std::to_string(bytes) + " bytes on the " + name_);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers.
  return own(reinterpret_cast<void*>(address), [address](void*) { driver().cuMemFree(address); });
}

std::shared_ptr<CUevent_st> GpuContext::make_event(unsigned flags) {
  const Current current(*this);
  CUevent event = nullptr;
  check(driver().cuEventCreate(&event, flags), "create a CUDA event");
  return own(event, driver().cuEventDestroy);
}

std::shared_ptr<CUstream_st> GpuContext::make_stream() {
  const Current current(*this);
  CUstream stream = nullptr;
  check(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "create a CUDA stream");
  return own(stream, driver().cuStreamDestroy);
}

LoadedKernel GpuContext::load(const KernelEntry& entry, bool batched) const {
  const Current current(*this);
  const Driver& cu = driver();
  const std::string action = std::string("load the kernel ") + entry.name;
  LoadedKernel kernel;
  check(cudaGetFuncBySymbol(&kernel.function, batched ? entry.gpu.batch_function : entry.gpu.function),
        action);
  check(cu.cuFuncGetAttribute(&kernel.needs.registers, CU_FUNC_ATTRIBUTE_NUM_REGS, kernel.function), action);
  check(cu.cuFuncGetAttribute(&kernel.local_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, kernel.function),
        action);
  kernel.needs.warps_per_item = entry.gpu.warps_per_item;
  kernel.needs.scratch_bytes = static_cast<int>(entry.gpu.scratch_bytes);

  const auto fits = [&](int warps) {
    return predict_occupancy(limits_, kernel.needs, warps).resident_warps > 0;
  };
  const int forced = forced_warps_per_block();
  kernel.forced = forced > 0 && entry.gpu.warps_per_item == 1 && fits(forced);
  kernel.warps_per_block = kernel.forced ? forced : best_warps_per_block(limits_, kernel.needs);
  if (!fits(kernel.warps_per_block)) {
    throw Error(Error::Kind::Device, "could not " + action + ": it is too large for the " + name_);
  }

  // The attribute is the whole context's, so every encoder sets the same value: that of the largest block.
  const int most_bytes = kernel.needs.block_scratch_bytes(
      entry.gpu.warps_per_item > 1 ? entry.gpu.warps_per_item : kMaxWarpsPerBlock);
  if (most_bytes > kBlockSharedBytesUnasked) {
    check(cu.cuFuncSetAttribute(kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                std::min(most_bytes, limits_.block_shared_bytes)),
          action);
  }
  return kernel;
}

}  // namespace cudah264
