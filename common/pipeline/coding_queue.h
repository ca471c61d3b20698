// A stream's planned pictures, from the choice of their QP to their packets.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "common/control/gop/planner.h"
#include "common/control/rate/rate_control.h"
#include "common/pipeline/backend.h"
#include "common/pipeline/encoder.h"

namespace cudah264 {

// Pictures stay in one queue, in decoding order, and four counts say how far they have come:
//
//     received_          accepted_               collected_           started_
//         | packets to take  | being entropy-coded    | on the device      | waiting to start |
//
// The queue only says what is ready and notes what was done. It has no thread, no lock and no device. Its
// methods stand in the order in which a picture meets them.
class CodingQueue {
 public:
  // Its address holds until its packet is taken.
  struct Picture {
    PlannedPicture planned;
    // These two belong to the present attempt to code it.
    std::unique_ptr<Coding> coding;
    std::optional<Packet> packet;
  };

  struct Start {
    Picture& picture;  // It is on the device once the caller has set its `coding`.
    PicturePlan plan;  // With the QP.
  };

  CodingQueue(const Settings& settings, const RateMemory& memory);

  void add(PlannedPicture planned);

  // A picture can start once rate control has all the sizes that its QP depends on.
  [[nodiscard]] bool can_start() const;
  [[nodiscard]] const PicturePlan& next_plan() const { return at(started_).planned.plan; }
  Start start();

  // Pictures come back from the device one at a time, in order. The caller waits between these two calls.
  [[nodiscard]] bool can_collect() const;
  Picture& begin_collecting();
  void end_collecting();

  // Takes packets in any order, and shows their sizes to rate control in decoding order. Where that refuses
  // one, it and all later pictures wait to start again, once the attempts that are under way have ended.
  void settle(Picture& picture, Packet packet);

  [[nodiscard]] bool has_packet() const { return received_ < accepted_; }
  Packet take_packet();

  // These three count pictures from the start of the stream.
  [[nodiscard]] int64_t received() const { return received_; }
  [[nodiscard]] int64_t accepted() const { return accepted_; }
  [[nodiscard]] int64_t collected() const { return collected_; }
  [[nodiscard]] int64_t on_device() const { return started_ - collected_; }
  [[nodiscard]] bool has_unstarted() const { return started_ - received_ < std::ssize(pictures_); }
  [[nodiscard]] bool has_attempts() const { return started_ > accepted_; }
  [[nodiscard]] RateMemory rate_memory() const;

 private:
  Picture& at(int64_t number) { return pictures_[number - received_]; }
  [[nodiscard]] const Picture& at(int64_t number) const { return pictures_[number - received_]; }
  // The pictures that have started and are not yet accepted.
  auto attempts();
  // Whether rate control takes the picture. With nal-hrd, this adds its timing and its filler.
  bool accepts(const PlannedPicture& planned, std::vector<uint8_t>& bytes);

  const h264::Sequence sequence_;
  const h264::NalFormat nal_format_;
  RateControl rate_;
  HrdSchedule schedule_;
  std::deque<Picture> pictures_;
  int64_t received_ = 0;
  int64_t accepted_ = 0;
  int64_t collected_ = 0;
  int64_t started_ = 0;
  bool collecting_ = false;
  bool refused_ = false;  // Rate control has refused the oldest attempt.
};

}  // namespace cudah264
