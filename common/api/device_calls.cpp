// The C API's devices and pinned memory.
#include <cstdio>
#include <new>

#include "common/api/calls.h"

namespace cudah264::api {
namespace {

// What lies just before the memory that cudah264_pinned_allocate() hands out.
struct alignas(256) PinnedHeader {
  std::shared_ptr<uint8_t> block;
  pid_t process = getpid();
};

}  // namespace

std::shared_ptr<DeviceContext> open_device(const Wishes& wishes, Notices& notices) {
  if (wishes.backend == BackendChoice::Cpu) return use_cpu();
  try {
    return retain_gpu(std::max(wishes.device_id, 0));
  } catch (const Error& error) {
    if (wishes.backend == BackendChoice::Cuda) throw;
    notices.add(CUDAH264_NOTICE_NO_GPU,
                std::string("Encoding on the CPU, which is far slower: ") + error.what());
    return use_cpu();
  }
}

}  // namespace cudah264::api

using namespace cudah264::api;

cudah264_status cudah264_count_gpus(int32_t* count) {
  return guarded([&] { required(count, "count") = cudah264::usable_gpus(); });
}

cudah264_status cudah264_free_kept() {
  return guarded([] { cudah264::free_kept(); });
}

cudah264_status cudah264_device_open(cudah264_encoder* encoder, cudah264_device** device) {
  return guarded([&] {
    required(device, "device") = nullptr;
    cudah264_encoder& owner = usable(encoder, "encoder");
    *device = new cudah264_device{open_device(*owner.options.wishes(), owner.notices)};
  });
}

cudah264_status cudah264_device_share(void* cu_context, void (*release)(void*), void* opaque,
                                      cudah264_device** device) {
  return guarded([&] {
    std::shared_ptr<void> owner(opaque, [release](void* held) {
      if (release != nullptr) release(held);
    });
    required(device, "device") = nullptr;
    if (cu_context == nullptr) refuse_argument("cu_context is null");
    *device = new cudah264_device{cudah264::share_gpu(cu_context, std::move(owner))};
  });
}

cudah264_status cudah264_device_close(cudah264_device* device) {
  if (device != nullptr && device->process == getpid()) delete device;
  return CUDAH264_OK;
}

cudah264_status cudah264_device_describe(const cudah264_device* device, cudah264_device_info* info) {
  return guarded([&] {
    const cudah264::DeviceContext& context = *usable(device, "device").context;
    cudah264_device_info& result = sized(info, "info");
    result.is_gpu = context.is_gpu();
    static_cast<void>(std::snprintf(result.name, sizeof result.name, "%s", context.name().c_str()));
  });
}

cudah264_status cudah264_use_device(cudah264_encoder* encoder, const cudah264_device* device) {
  return guarded([&] {
    cudah264_encoder& user = usable(encoder, "encoder");
    const cudah264::Stream::Turn turn(user.stream, cudah264::Stream::Role::Both);
    user.given_device = device != nullptr ? usable(device, "device").context : nullptr;
  });
}

cudah264_status cudah264_pinned_allocate(const cudah264_device* device, size_t bytes, void** memory) {
  return guarded([&] {
    required(memory, "memory") = nullptr;
    cudah264::DeviceContext& context = *usable(device, "device").context;
    if (bytes > PTRDIFF_MAX - sizeof(PinnedHeader)) throw std::bad_alloc();
    std::shared_ptr<uint8_t> block = context.allocate_pinned(sizeof(PinnedHeader) + bytes);
    uint8_t* start = block.get();
    new (start) PinnedHeader{std::move(block)};
    *memory = start + sizeof(PinnedHeader);
  });
}

cudah264_status cudah264_pinned_free(void* memory) {
  if (memory == nullptr) return CUDAH264_OK;
  PinnedHeader& header = static_cast<PinnedHeader*>(memory)[-1];
  if (header.process != getpid()) return CUDAH264_OK;
  const std::shared_ptr<uint8_t> block = std::move(header.block);
  return CUDAH264_OK;
}
