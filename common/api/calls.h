// What all calls of the C API share: the handles, the checks of arguments, and the edge between C and C++.
#pragma once

#include <unistd.h>

#include <cstring>
#include <memory>
#include <string>

#include "common/api/cudah264.h"
#include "common/api/notices.h"
#include "common/api/options/option_values.h"
#include "common/pipeline/device_context.h"
#include "common/pipeline/stream.h"
#include "common/support/error.h"

struct cudah264_device {
  std::shared_ptr<cudah264::DeviceContext> context;
  pid_t process = getpid();
};

struct cudah264_encoder {
  pid_t process = getpid();
  cudah264::api::OptionValues options;
  cudah264::api::Notices notices;
  cudah264::Stream stream;

  // Only calls that exclude sending change these.
  cudah264_format format{};
  std::shared_ptr<const cudah264::api::Wishes> opened_with;
  std::shared_ptr<cudah264::DeviceContext> given_device;
  std::shared_ptr<cudah264::DeviceContext> own_device;
  std::pair<cudah264::api::BackendChoice, int> own_device_choice;

  cudah264::Stream::Delivery delivery;  // The last one received.
};

namespace cudah264::api {

// While an exception is being handled: keeps its text for cudah264_last_error(), and gives its status.
cudah264_status report_failure() noexcept;

// Runs the body of a call, which returns a status or nothing.
template <class Body>
cudah264_status guarded(const Body& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return CUDAH264_OK;
    } else {
      return body();
    }
  } catch (...) {
    return report_failure();
  }
}

[[noreturn]] void refuse_argument(const std::string& cause);

template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) refuse_argument(std::string(name) + " is null");
  return *pointer;
}

// For a structure that carries its size. If it has grown, a caller's may end at `earlier_size`.
template <class T>
T& sized(T* pointer, const char* name, size_t earlier_size = sizeof(T)) {
  T& structure = required(pointer, name);
  if (structure.size != sizeof structure && structure.size != earlier_size) {
    refuse_argument(std::string(name) + "->size is " + std::to_string(structure.size) + ", not " +
                    std::to_string(sizeof structure) + ": start it with CUDAH264_INIT");
  }
  return structure;
}

// A forked child has none of its parent's threads, which may have held any of a handle's locks.
template <class Handle>
Handle& usable(Handle* pointer, const char* name) {
  Handle& handle = required(pointer, name);
  if (handle.process != getpid()) {
    throw Error(
        Error::Kind::OutOfTurn,
        std::string("this ") + name + " was made before the process forked: make a new one in the child");
  }
  return handle;
}

// C lets an enum hold any number, and C++ does not, so the number is checked before it is read as one.
template <class Enum>
int known(const Enum& value, Enum last, const char* name) {
  int number = 0;
  static_assert(sizeof number == sizeof value);
  std::memcpy(&number, &value, sizeof number);
  if (number < 0 || number > static_cast<int>(last))
    refuse_argument(std::string(name) + " is " + std::to_string(number) + ", which means nothing");
  return number;
}

// The device that the options name. Leaves a notice where the CPU has to stand in.
std::shared_ptr<DeviceContext> open_device(const Wishes& wishes, Notices& notices);

}  // namespace cudah264::api
