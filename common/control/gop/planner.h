// Turns source frames into pictures that lack only their QP. The result depends on the frames and on where
// they were hurried, and never on timing.
#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "common/control/gop/picture_types.h"
#include "common/control/gop/quality.h"
#include "common/control/gop/references.h"
#include "common/control/rate/rate_control.h"

namespace cudah264 {

struct PlannedPicture {
  uint64_t id = 0;
  int64_t display_index = 0;
  SampleExtremes extremes{};
  int64_t pts_ns = 0;
  int64_t dts_ns = 0;
  int64_t duration_ns = 0;
  PicturePlan plan;
  h264::AccessUnit unit;
  std::shared_ptr<const std::vector<RatePicture>> outlook;  // This picture and those known after it,
  size_t outlook_index = 0;                                 // from here.

  [[nodiscard]] const RatePicture& rate() const { return outlook->at(outlook_index); }
  [[nodiscard]] std::span<const RatePicture> upcoming() const {
    return std::span(*outlook).subspan(outlook_index + 1);
  }
};

class Planner {
 public:
  Planner(const Settings& settings, Backend& backend)
      : settings_(settings),
        backend_(backend),
        types_(settings, backend),
        quality_(settings),
        references_(settings) {}

  // These give the pictures that can now be coded, in decoding order.
  std::vector<PlannedPicture> push(std::shared_ptr<SourceFrame> frame);
  std::vector<PlannedPicture> hurry();

 private:
  struct Entry {
    TypedPicture picture;
    RatePicture rate;
    int rank;
    int64_t dts_ns;
  };

  std::vector<PlannedPicture> advance(bool hurry);
  void add_window(const Window& window);
  void release_window(std::vector<PlannedPicture>& out);
  void propagate();
  void refresh(const SourceFrame& frame, PlannedPicture& planned);

  const Settings& settings_;
  Backend& backend_;
  PictureTypes types_;
  Quality quality_;
  References references_;
  std::deque<Entry> decided_;
  std::deque<int> window_lengths_;
  KeyPlace last_refresh_;  // Or the last IDR, where that came later.
  int refresh_steps_ = 0;  // How many pictures that refresh takes.
};

}  // namespace cudah264
