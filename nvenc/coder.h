// Drives one encoder of the library in NVENC's rhythm: the n-th packet answers the n-th frame that was
// submitted.
//
// One thread may submit while others wait for packets. A frame's pixels have been read once its answer is in,
// since no n packets can be made without the first n frames.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "nvenc/setup.h"

namespace cudah264::nvenc {

// What the client says of a frame, and gets back with that frame's packet.
struct Label {
  uint64_t timestamp = 0;
  uint64_t duration = 0;
  uint32_t index = 0;
  bool wants_parameter_sets = false;
};

struct Answer {
  uint64_t number = 0;  // In decoding order. The rest is filled in when the packet comes.
  std::vector<uint8_t> bytes;
  Label label;
  PictureType type = PictureType::P;
  uint32_t mean_qp = 0;
  uint32_t temporal_layer = 0;
};

class Coder {
 public:
  explicit Coder(const cudah264_device* device);

  // Applies from the next frame. Without `restart`, a change of live options or of the frame rate costs no
  // IDR.
  void configure(Setup setup, bool restart);

  // Before the first frame, takes the memory for the configuration, so that the client hears of a lack now.
  void open_early();

  // The SPS and PPS of the next frame, which the client is then taken to have.
  std::vector<uint8_t> announce_parameter_sets();

  struct Submission {
    std::shared_ptr<Answer> answer;
    bool promised;  // The client may be told to ask for every answer so far.
  };
  Submission submit(cudah264_frame frame, const Label& label);

  // The next frame is predicted only from frames before this one, or is an IDR.
  void invalidate(uint64_t timestamp);

  // Has every frame so far coded without the frames after it.
  void flush();

  // Waits for an answer, and flushes if it would otherwise never come.
  void await(const Answer& answer);
  // The same without waiting. It flushes only for an answer that was promised.
  bool poll(const Answer& answer);

 private:
  void open();
  void drain();
  void flush_for(const Answer& answer);
  bool collect(uint64_t count, int32_t wait_ms);
  void place_parameter_sets(Answer& answer, bool key) const;

  Encoder encoder_;

  // The locks are taken in this order. The first is for all that sends, and guards the members after it.
  std::mutex sending_;
  Setup setup_;
  bool needs_opening_ = true;
  uint64_t sent_ = 0;
  uint64_t drained_ = 0;  // How many had been sent at the last drain.
  uint64_t told_ = 0;     // And when the client was last told that it may ask for every answer.
  int64_t next_pts_ns_ = 0;
  std::deque<std::pair<uint64_t, int64_t>> recent_times_;  // The client's timestamp of a frame, and ours.

  // Its holder waits only for packets that need no more frames.
  std::mutex receiving_;
  std::atomic<uint64_t> received_ = 0;

  std::mutex mutex_;
  std::condition_variable progress_;
  uint64_t certain_ = 0;  // How many packets will come, even if no frame follows.
  uint64_t promised_ = 0;
  std::thread::id sender_;
  std::deque<std::shared_ptr<Answer>> unanswered_;
  std::map<uint64_t, Label> labels_;
  std::vector<uint8_t> parameter_sets_;
  std::vector<uint8_t> announced_sets_;
  bool omits_parameter_sets_ = false;
};

// The SPS and PPS, with start codes.
std::vector<uint8_t> parameter_sets_of(const Setup& setup);

}  // namespace cudah264::nvenc
