// The C API's statuses, and the sentences that go with them.
#include <array>
#include <cstdio>
#include <new>
#include <system_error>

#include "common/api/calls.h"

namespace cudah264::api {
namespace {

// A plain array, since memory may be what has run out.
thread_local std::array<char, 1024> last_error;

cudah264_status status_of(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::Argument:
      return CUDAH264_ERROR_ARGUMENT;
    case Error::Kind::Settings:
      return CUDAH264_ERROR_OPTION;
    case Error::Kind::Input:
      return CUDAH264_ERROR_INPUT;
    case Error::Kind::OutOfTurn:
      return CUDAH264_ERROR_STATE;
    case Error::Kind::NoDevice:
      return CUDAH264_ERROR_NO_DEVICE;
    case Error::Kind::OutOfMemory:
      return CUDAH264_ERROR_MEMORY;
    case Error::Kind::File:
      return CUDAH264_ERROR_FILE;
    case Error::Kind::Cancelled:
      return CUDAH264_ERROR_CANCELLED;
    case Error::Kind::Device:
      break;
  }
  return CUDAH264_ERROR_DEVICE;
}

cudah264_status keep(cudah264_status status, const char* text) {
  static_cast<void>(std::snprintf(last_error.data(), last_error.size(), "%s", text));
  return status;
}

}  // namespace

cudah264_status report_failure() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return keep(status_of(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return keep(CUDAH264_ERROR_MEMORY, "Out of host memory");
  } catch (const std::exception& error) {
    return keep(CUDAH264_ERROR_INTERNAL, error.what());
  } catch (...) {
    return keep(CUDAH264_ERROR_INTERNAL, "a callback threw an exception");
  }
}

void refuse_argument(const std::string& cause) { throw Error(Error::Kind::Argument, cause); }

}  // namespace cudah264::api

const char* cudah264_last_error() { return cudah264::api::last_error.data(); }

const char* cudah264_version() { return CUDAH264_VERSION; }
