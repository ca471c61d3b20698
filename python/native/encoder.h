// Drives one encoder of the C API from a single thread, many frames to a call. It knows nothing of Python.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "common/api/cudah264.h"

namespace cudah264::python {

// Frames that lie `step` bytes apart, one for each time. Flags and SEI belong to the first alone.
struct Frames {
  cudah264_frame first = CUDAH264_INIT(cudah264_frame);
  ptrdiff_t step = 0;
  std::vector<int64_t> times;
  std::vector<std::pair<cudah264_sei_kind, std::string>> sei;
};

struct Packet {
  cudah264_packet fields;  // Its pointers are stale.
  std::string data;
};

// The calls that wait return CUDAH264_AGAIN after a short while, so that the caller can see to signals.
class Encoder {
 public:
  Encoder() { cudah264_create(&handle_); }
  ~Encoder() { cudah264_close(handle_); }
  Encoder(const Encoder&) = delete;
  Encoder& operator=(const Encoder&) = delete;

  cudah264_encoder* handle() const { return handle_; }

  cudah264_status open(const cudah264_format& format, cudah264_stream_info& info);
  // Sends from the frame `next` on, and moves `next` along. Packets are received as they come.
  cudah264_status send(const Frames& frames, size_t& next);
  cudah264_status collect(int64_t most_left);
  cudah264_status wait_until_read();
  cudah264_status stop();

  std::vector<Packet> take_packets() { return std::exchange(packets_, {}); }

 private:
  cudah264_status send_one(const Frames& frames, size_t index);
  cudah264_status receive(int32_t wait_ms);
  cudah264_status receive_what_is_ready();
  void count_unread(int change);

  cudah264_encoder* handle_ = nullptr;
  int64_t in_flight_ = 0;
  int64_t most_in_flight_ = 0;
  std::vector<Packet> packets_;

  std::mutex unread_mutex_;
  std::condition_variable all_read_;
  int64_t unread_ = 0;  // Frames in the caller's device memory that the GPU has yet to read.
};

}  // namespace cudah264::python
