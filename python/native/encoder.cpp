#include "python/native/encoder.h"

#include <chrono>

namespace cudah264::python {
namespace {

using Clock = std::chrono::steady_clock;

// Shorter answers Ctrl-C sooner; longer takes the GIL less often.
constexpr std::chrono::milliseconds kPatience{50};

}  // namespace

cudah264_status Encoder::open(const cudah264_format& format, cudah264_stream_info& info) {
  const cudah264_status status = cudah264_open(handle_, &format, &info);
  if (status == CUDAH264_OK) most_in_flight_ = info.most_in_flight;
  return status;
}

cudah264_status Encoder::send(const Frames& frames, size_t& next) {
  const auto deadline = Clock::now() + kPatience;
  while (next < frames.times.size()) {
    if (Clock::now() > deadline) return CUDAH264_AGAIN;
    cudah264_status status = send_one(frames, next);
    if (status == CUDAH264_OK) ++next;
    if (status >= 0) status = receive_what_is_ready();
    if (status < 0) return status;
  }
  return CUDAH264_OK;
}

cudah264_status Encoder::send_one(const Frames& frames, size_t index) {
  cudah264_frame frame = frames.first;
  for (const void*& plane : frame.planes) {
    if (plane) plane = static_cast<const uint8_t*>(plane) + frames.step * static_cast<ptrdiff_t>(index);
  }
  frame.pts = frames.times[index];
  frame.id += index;

  std::vector<cudah264_sei> sei;
  if (index == 0) {
    for (const auto& [kind, data] : frames.sei) {
      sei.push_back({kind, reinterpret_cast<const uint8_t*>(data.data()), data.size()});
    }
    frame.sei = sei.data();
    frame.sei_count = static_cast<int32_t>(sei.size());
  } else {
    frame.flags &= ~uint32_t{CUDAH264_FRAME_KEY};
  }

  const bool read_later = frame.memory == CUDAH264_MEMORY_DEVICE;
  if (read_later) {
    frame.opaque = this;
    frame.release = [](void* self) { static_cast<Encoder*>(self)->count_unread(-1); };
    count_unread(1);
  }
  // An encoder that holds all the frames that it can is waiting for us, and any other only for its device.
  const bool needs_receiving = in_flight_ >= most_in_flight_;
  if (needs_receiving) receive(kPatience.count());
  const cudah264_status status =
      cudah264_send(handle_, &frame, needs_receiving ? CUDAH264_NO_WAIT : int32_t{kPatience.count()});
  if (status == CUDAH264_OK) {
    ++in_flight_;
  } else if (read_later) {
    count_unread(-1);
  }
  return status;
}

cudah264_status Encoder::collect(int64_t most_left) {
  const auto deadline = Clock::now() + kPatience;
  while (in_flight_ > most_left) {
    if (Clock::now() > deadline) return CUDAH264_AGAIN;
    if (const cudah264_status status = receive(kPatience.count()); status != CUDAH264_OK) return status;
  }
  return CUDAH264_OK;
}

cudah264_status Encoder::wait_until_read() {
  {
    std::unique_lock lock(unread_mutex_);
    if (all_read_.wait_for(lock, kPatience, [this] { return unread_ == 0; })) return CUDAH264_OK;
  }
  const cudah264_status status = receive_what_is_ready();  // It tells of a failure.
  return status < 0 ? status : CUDAH264_AGAIN;
}

cudah264_status Encoder::stop() {
  in_flight_ = 0;
  packets_.clear();
  return cudah264_stop(handle_);
}

cudah264_status Encoder::receive(int32_t wait_ms) {
  auto packet = CUDAH264_INIT(cudah264_packet);
  const cudah264_status status = cudah264_receive(handle_, &packet, wait_ms);
  if (status == CUDAH264_OK) {
    --in_flight_;
    packets_.push_back({packet, {reinterpret_cast<const char*>(packet.data), packet.data_size}});
  }
  return status;
}

cudah264_status Encoder::receive_what_is_ready() {
  cudah264_status status = CUDAH264_OK;
  while (status == CUDAH264_OK) status = receive(CUDAH264_NO_WAIT);
  return status < 0 ? status : CUDAH264_OK;
}

void Encoder::count_unread(int change) {
  const std::lock_guard lock(unread_mutex_);
  unread_ += change;
  if (unread_ == 0) all_read_.notify_all();
}

}  // namespace cudah264::python
