// Places key frames and B-frames by content.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <variant>
#include <vector>

#include "common/control/gop/device_work.h"
#include "common/control/settings/settings.h"
#include "common/control/time/timeline.h"

namespace cudah264 {

// A submitted frame, whose pixels are on the device.
struct SourceFrame {
  PictureRef picture;
  SourceStatistics statistics;
  uint64_t id = 0;
  FrameTime time;
  bool force_idr = false;
  std::optional<int64_t> key_wanted_ns;  // Makes it an IDR, unless there has been one at this time or later.
  int64_t least_key_interval_ns = 0;     // Or unless there has been one less than this before it.
  std::optional<int64_t> lost_from_ns;   // The receiver may lack any earlier frame from this time on.
  RateTargets rate;
  h264::Sei sei;
  std::vector<Region> regions;

  [[nodiscard]] int64_t display_index() const { return picture->display_index(); }
};
using FrameRef = std::shared_ptr<const SourceFrame>;

// Where a key frame is, or where an intra refresh began.
struct KeyPlace {
  KeyPlace() = default;
  explicit KeyPlace(const SourceFrame& frame)
      : display_index(frame.display_index()), pts_ns(frame.time.pts_ns) {}

  // Whether the key interval has passed at `frame`, which is never so where it is endless.
  [[nodiscard]] bool is_an_interval_before(const SourceFrame& frame, const Settings& settings) const;

  int64_t display_index = 0;
  int64_t pts_ns = 0;
};

// A frame with its type, and the nearest frames that it is predicted from.
struct TypedPicture {
  FrameRef frame;
  FrameRef past;    // Null in an I picture, which is always an IDR.
  FrameRef future;  // B pictures only.
  int layer = 0;    // In the pyramid of B pictures.
  int temporal_layer = 0;
  bool reference = true;
  bool cut = false;
  bool faded = false;  // Weights predict it better.
  int64_t cost = 0;

  [[nodiscard]] h264::SliceType type() const {
    return future ? h264::SliceType::B : past ? h264::SliceType::P : h264::SliceType::I;
  }
};

// Consecutive frames in decoding order. The last of them to be shown is an I or P picture.
using Window = std::vector<TypedPicture>;

class References;

// Cuts the stream into windows. An anchor is the I or P picture that ends one.
class PictureTypes {
 public:
  // Nothing where it needs more frames, what it needs to know first, or the next window.
  using Step = std::variant<std::monostate, Question, Window>;

  // `references` has to have admitted each window before the next step is asked for.
  PictureTypes(const Settings& settings, const References& references)
      : settings_(settings), references_(references) {}

  // Takes the next frame, once next() has given nothing. The frame's statistics are filled in later.
  void push(std::shared_ptr<SourceFrame> frame) { arrived_ = std::move(frame); }

  // With `hurry` it makes do with the frames that it has. It repeats a question until it is told the answer.
  Step next(bool hurry);
  void tell(const Question& question, const Answer& answer);

  // The pictures that have come in and are in no window yet.
  [[nodiscard]] std::vector<PictureRef> undecided() const;

 private:
  struct Price {
    int64_t cost = 0;
    bool faded = false;
  };
  // The display indices of a picture, its past and its future, which is -1 where it has none.
  using Key = std::tuple<int64_t, int64_t, int64_t>;
  // One way to code a range of frames.
  struct Plan {
    Window pictures;
    int64_t cost = 0;
  };

  // Frames are named by their place in the window, from 1; 0 is the anchor before it.
  [[nodiscard]] const FrameRef& at(int place) const { return place == 0 ? anchor_ : pending_.at(place - 1); }
  [[nodiscard]] bool key_is_due(int place) const;
  [[nodiscard]] Key key_of(int place, int past, int future) const;
  [[nodiscard]] int novelty(int place) const;
  [[nodiscard]] bool is_cut(int place) const;

  [[nodiscard]] h264::Weights weights(const SourceFrame& frame, const SourceFrame& reference,
                                      h264::SliceType type = h264::SliceType::P) const;
  void want(int place, int past, int future, std::map<Key, Prediction>& wanted) const;
  void want_range(int first, int last, std::map<Key, Prediction>& wanted) const;
  [[nodiscard]] PictureRef motion_hint() const;
  [[nodiscard]] Question question_about_new_frame() const;
  [[nodiscard]] std::optional<Question> question_about_statistics() const;
  [[nodiscard]] std::optional<Question> question_about_prices(int length) const;

  [[nodiscard]] TypedPicture typed(int place, int past, int future) const;
  void add_pyramid(int first, int last, int layer, Plan& plan) const;
  [[nodiscard]] Plan cheapest(int first, int last) const;
  Step link_to_past();
  Window close(Window window);

  const Settings& settings_;
  const References& references_;
  std::shared_ptr<SourceFrame> arrived_;                  // The device has not been told of it yet.
  std::deque<FrameRef> pending_;                          // In no window yet.
  std::vector<std::shared_ptr<SourceFrame>> unmeasured_;  // The last of those, which lack their statistics.
  FrameRef anchor_;
  int anchor_novelty_ = 0;
  KeyPlace last_key_;
  int64_t last_cut_index_ = 0;
  std::map<Key, Price> prices_;
};

}  // namespace cudah264
