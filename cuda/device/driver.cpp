#include "cuda/device/driver.h"

#include <dlfcn.h>

#include <string>

#include "common/support/error.h"

namespace cudah264 {
namespace {

// Asking for the calls as CUDA 12.0 had them serves every driver that we take. None has changed its
// signature since.
constexpr int kCallsVersion = 12000;

[[noreturn]] void refuse(const std::string& cause) {
  throw Error(Error::Kind::NoDevice, "no usable GPU: " + cause);
}

std::string describe(const Driver& calls, CUresult result) {
  const char* text = nullptr;
  const char* name = nullptr;
  if (calls.cuGetErrorString(result, &text) != CUDA_SUCCESS ||
      calls.cuGetErrorName(result, &name) != CUDA_SUCCESS) {
    return "CUDA error " + std::to_string(result);
  }
  return std::string(text) + " (" + name + ")";
}

template <class Function>
Function exported(void* library, const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) refuse(std::string("the NVIDIA driver is too old: it lacks ") + name);
  return reinterpret_cast<Function>(address);
}

// Any driver of the toolkit's major version runs its machine code.
void check_version(void* library) {
  int version = 0;
  if (exported<decltype(&cuDriverGetVersion)>(library, "cuDriverGetVersion")(&version) != CUDA_SUCCESS) {
    refuse("libcuda.so.1 is a stub, not the NVIDIA driver");
  }
  if (version / 1000 < CUDA_VERSION / 1000) {
    refuse("the NVIDIA driver is too old: it runs CUDA " + std::to_string(version / 1000) + "." +
           std::to_string(version % 1000 / 10) + ", and this build needs CUDA " +
           std::to_string(CUDA_VERSION / 1000));
  }
}

Driver load() {
  // Never closed: the driver cannot be unloaded.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the text is kept for each thread.
    refuse(std::string("no NVIDIA driver is installed (") + dlerror() + ")");
  }
  check_version(library);

  const auto get_address = exported<decltype(&cuGetProcAddress)>(library, "cuGetProcAddress_v2");
  const auto find = [&]<class Function>(const char* name, Function& function) {
    void* address = nullptr;
    CUdriverProcAddressQueryResult status{};
    get_address(name, &address, kCallsVersion, CU_GET_PROC_ADDRESS_LEGACY_STREAM, &status);
    if (address == nullptr) refuse(std::string("the NVIDIA driver lacks ") + name);
    function = reinterpret_cast<Function>(address);
  };
  Driver calls;
#define CUDAH264_FIND(call) find(#call, calls.call);
  CUDAH264_DRIVER_CALLS(CUDAH264_FIND)
#undef CUDAH264_FIND

  const CUresult result = calls.cuInit(0);
  if (result != CUDA_SUCCESS) refuse("the NVIDIA driver did not start: " + describe(calls, result));
  return calls;
}

[[noreturn]] void throw_error(bool out_of_memory, std::string_view action, const std::string& cause) {
  throw Error(out_of_memory ? Error::Kind::OutOfMemory : Error::Kind::Device,
              "could not " + std::string(action) + ": " + cause);
}

}  // namespace

const Driver& driver() {
  static const Driver calls = load();
  return calls;
}

void fail(CUresult result, std::string_view action) {
  throw_error(result == CUDA_ERROR_OUT_OF_MEMORY, action, describe(driver(), result));
}

void check(cudaError_t result, std::string_view action) {
  if (result == cudaSuccess) return;
  throw_error(result == cudaErrorMemoryAllocation, action,
              std::string(cudaGetErrorString(result)) + " (" + cudaGetErrorName(result) + ")");
}

}  // namespace cudah264
