// Places key frames and B-frames by content.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "common/control/settings/settings.h"
#include "common/pipeline/backend.h"

namespace cudah264 {

// A submitted frame, whose pixels are on the device.
struct SourceFrame {
  PictureRef picture;
  SourceStatistics statistics;
  uint64_t id = 0;
  FrameTime time;
  bool force_idr = false;
  std::optional<int64_t> key_wanted_ns;  // Makes it an IDR, unless there has been one at this time or later.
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

struct TypedPicture {
  FrameRef frame;
  FrameRef past;    // Null in an I picture, which is always an IDR.
  FrameRef future;  // B pictures only.
  int layer = 0;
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

class PictureTypes {
 public:
  PictureTypes(const Settings& settings, Backend& backend) : settings_(settings), backend_(backend) {}

  // Fills in the frame's statistics.
  void push(std::shared_ptr<SourceFrame> frame);

  // The next window, or an empty one where that needs more frames. With `hurry` it makes do.
  Window next(bool hurry);

 private:
  struct Price {
    int64_t cost = 0;
    bool faded = false;
  };
  // The display indices of a picture, its past and its future, which is -1 where it has none.
  using Key = std::tuple<int64_t, int64_t, int64_t>;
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

  [[nodiscard]] h264::Weights weights(int place, int past) const;
  void want(int place, int past, int future, std::map<Key, Prediction>& wanted) const;
  void want_range(int first, int last, std::map<Key, Prediction>& wanted) const;
  void price(int length);

  [[nodiscard]] TypedPicture typed(int place, int past, int future) const;
  void add_pyramid(int first, int last, int layer, Plan& plan) const;
  [[nodiscard]] Plan cheapest(int first, int last) const;
  Window close(Window window);

  const Settings& settings_;
  Backend& backend_;
  std::deque<FrameRef> pending_;
  FrameRef anchor_;
  int anchor_novelty_ = 0;
  KeyPlace last_key_;
  std::map<Key, Price> prices_;
};

}  // namespace cudah264
