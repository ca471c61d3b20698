// How a call fails: it throws a Failure, which functions.cpp turns into a status and a sentence.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>

#include "common/api/cudah264.h"
#include "nvenc/api.h"

namespace cudah264::nvenc {

struct Failure : std::runtime_error {
  Failure(Status code, const std::string& sentence) : std::runtime_error(sentence), status(code) {}
  Status status;
};

inline void require(bool condition, Status status, const char* sentence) {
  if (!condition) throw Failure(status, sentence);
}

inline void refuse_if(bool asked, const char* feature) {
  if (asked) throw Failure(Status::Unsupported, std::string("cudah264 does not support ") + feature);
}

// Passes on a failure of the library.
inline cudah264_status check(cudah264_status status) {
  if (status >= 0) return status;
  const bool by_client =
      status == CUDAH264_ERROR_ARGUMENT || status == CUDAH264_ERROR_OPTION || status == CUDAH264_ERROR_INPUT;
  throw Failure(by_client                            ? Status::InvalidParameter
                : status == CUDAH264_ERROR_NO_DEVICE ? Status::UnsupportedDevice
                : status == CUDAH264_ERROR_MEMORY    ? Status::OutOfMemory
                                                     : Status::Generic,
                cudah264_last_error());
}

template <class T>
T& required(T* pointer) {
  require(pointer != nullptr, Status::InvalidPointer, "a pointer that the call needs is null");
  return *pointer;
}

inline int edition_of(uint32_t version) {
  const auto* found = std::ranges::find(kApiVersions, version & kApiVersionBits);
  if (found == kApiVersions.end()) {
    throw Failure(Status::InvalidVersion, "cudah264 has versions 11.1 to 13.0 of NVENC's API, and not " +
                                              std::to_string(version & 0xffff) + "." +
                                              std::to_string(version >> 24 & 0xf));
  }
  return static_cast<int>(found - kApiVersions.begin());
}

// The edition whose layout a structure has. GStreamer joins an API's version with earlier revisions, so those
// pass.
template <class Structure>
int layout_of(const Structure* structure) {
  const uint32_t word = required(structure).version;
  for (int edition = edition_of(word); edition >= 0; --edition) {
    if (((word ^ version_word<Structure>(edition)) & ~kApiVersionBits) == 0) return edition;
  }
  throw Failure(Status::InvalidVersion, "a structure's version is not the one that this call takes");
}

template <class Structure>
Structure& versioned(Structure* structure) {
  layout_of(structure);
  return *structure;
}

}  // namespace cudah264::nvenc
