// The CUDA driver, found at run time so that the library loads without one.
#pragma once

#include <cuda.h>
#include <cuda_runtime_api.h>

#include <string_view>

namespace cudah264 {

// clang-format off
#define CUDAH264_DRIVER_CALLS(CALL)                                                                    \
  CALL(cuInit) CALL(cuGetErrorName) CALL(cuGetErrorString)                                             \
  CALL(cuDeviceGetCount) CALL(cuDeviceGet) CALL(cuDeviceGetName) CALL(cuDeviceGetAttribute)            \
  CALL(cuDevicePrimaryCtxRetain) CALL(cuDevicePrimaryCtxRelease)                                       \
  CALL(cuCtxPushCurrent) CALL(cuCtxPopCurrent) CALL(cuCtxGetDevice) CALL(cuCtxGetStreamPriorityRange)  \
  CALL(cuMemAlloc) CALL(cuMemFree) CALL(cuMemHostAlloc) CALL(cuMemFreeHost) CALL(cuMemGetInfo)         \
  CALL(cuMemcpyAsync) CALL(cuMemsetD8Async) CALL(cuPointerGetAttribute)                                \
  CALL(cuMemcpyDtoH)                                                                                   \
  CALL(cuStreamCreate) CALL(cuStreamDestroy) CALL(cuStreamWaitEvent) CALL(cuStreamQuery)               \
  CALL(cuEventCreate) CALL(cuEventDestroy) CALL(cuEventRecord) CALL(cuEventQuery)                      \
  CALL(cuEventSynchronize) CALL(cuEventElapsedTime)                                                    \
  CALL(cuFuncGetAttribute) CALL(cuFuncSetAttribute) CALL(cuLaunchKernelEx)                             \
  CALL(cuThreadExchangeStreamCaptureMode) CALL(cuOccupancyMaxActiveBlocksPerMultiprocessor)
// clang-format on

struct Driver {
#define CUDAH264_DECLARE(call) decltype(&::call) call = nullptr;  // NOLINT(bugprone-macro-parentheses)
  CUDAH264_DRIVER_CALLS(CUDAH264_DECLARE)
#undef CUDAH264_DECLARE
};

// Loads and initialises the driver, which creates no context. Throws an Error that says why it cannot.
const Driver& driver();

// Whether this process was forked from one that had started the driver. Then driver() throws.
bool driver_is_inherited();

// These throw an Error that reads "could not `action`: " and the cause.
[[noreturn]] void fail(CUresult result, std::string_view action);
void check(cudaError_t result, std::string_view action);
inline void check(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS) fail(result, action);
}

}  // namespace cudah264
