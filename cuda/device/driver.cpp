#include "cuda/device/driver.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <string>

#include "common/support/error.h"
#include "common/support/process_wide.h"

namespace cudah264 {
namespace {

// Asking for the calls as CUDA 12.0 had them serves every driver that we take. None has changed its
// signature since.
constexpr int kCallsVersion = 12000;

[[noreturn]] void refuse(const std::string& cause) {
  throw Error(Error::Kind::NoDevice, "no usable GPU: " + cause);
}

[[noreturn]] void refuse_after_fork() {
  refuse(
      "this process was forked from one that had used CUDA, which does not survive a fork. Start it afresh "
      "instead (in Python, with the \"spawn\" start method), or use the CPU backend");
}

// The fork_depth() of the process that started the driver.
constexpr int kNotStarted = -1;
constinit std::atomic<int> started_at_depth = kNotStarted;
// And of the one in which it failed to start. It may crash a child that tries again.
constinit std::atomic<int> failed_at_depth = kNotStarted;

bool is_an_ancestors(int depth) { return depth != kNotStarted && depth != fork_depth(); }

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

bool gpus_are_hidden() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");  // NOLINT(concurrency-mt-unsafe)
  return visible != nullptr && (visible[0] == '\0' || visible[0] == '-');
}

Driver load() {
  // Never closed: the driver cannot be unloaded.
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): the text is kept for each thread.
    refuse(std::string("no NVIDIA driver is installed (") + dlerror() + ")");
  }
  // The driver would find none. If a parent has already learnt that from it, it would crash instead.
  if (gpus_are_hidden()) refuse("CUDA_VISIBLE_DEVICES hides every CUDA-capable device");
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

  started_at_depth = fork_depth();  // Set first, since another thread may fork while the driver starts.
  const CUresult result = calls.cuInit(0);
  if (result == CUDA_SUCCESS) return calls;
  failed_at_depth = fork_depth();
  started_at_depth = kNotStarted;
  // The driver says this where it was some other library that used it before the fork.
  if (result == CUDA_ERROR_NOT_INITIALIZED) refuse_after_fork();
  refuse("the NVIDIA driver did not start: " + describe(calls, result));
}

[[noreturn]] void throw_error(bool out_of_memory, std::string_view action, const std::string& cause) {
  throw Error(out_of_memory ? Error::Kind::OutOfMemory : Error::Kind::Device,
              "could not " + std::string(action) + ": " + cause);
}

}  // namespace

bool driver_is_inherited() { return is_an_ancestors(started_at_depth); }

// A static that load() initialised would hang a child that was forked during the load.
const Driver& driver() {
  struct Loading {
    std::mutex mutex;
  };
  static constinit Driver calls;
  static constinit std::atomic<bool> loaded = false;
  if (driver_is_inherited()) refuse_after_fork();
  if (loaded) return calls;
  if (is_an_ancestors(failed_at_depth))
    refuse("the NVIDIA driver did not start in the process that this one was forked from");
  const std::lock_guard lock(per_process<Loading>().mutex);
  if (!loaded) calls = load();
  loaded = true;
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
