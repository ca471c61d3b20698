// The library's C API, with owners for its handles and an exception for its failures.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "common/api/cudah264.h"

namespace cudah264::gst {

// A failure of the library, or one of the element's own in the same terms.
class Failure : public std::runtime_error {
 public:
  Failure(cudah264_status status, const std::string& cause) : std::runtime_error(cause), status_(status) {}

  [[nodiscard]] cudah264_status status() const { return status_; }

 private:
  cudah264_status status_;
};

inline cudah264_status check(cudah264_status status) {
  if (status < CUDAH264_OK) throw Failure(status, cudah264_last_error());
  return status;
}

using EncoderHandle = std::unique_ptr<cudah264_encoder, decltype(&cudah264_close)>;
using DeviceHandle = std::shared_ptr<cudah264_device>;

inline EncoderHandle create_encoder() {
  cudah264_encoder* encoder = nullptr;
  check(cudah264_create(&encoder));
  return {encoder, cudah264_close};
}

inline cudah264_device_info describe(const cudah264_device& device) {
  auto info = CUDAH264_INIT(cudah264_device_info);
  check(cudah264_device_describe(&device, &info));
  return info;
}

}  // namespace cudah264::gst
