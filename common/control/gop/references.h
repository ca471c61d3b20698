// The decoder's picture buffer, as the encoder steers it (8.2.4, 8.2.5).
#pragma once

#include <vector>

#include "common/control/gop/picture_types.h"

namespace cudah264 {

class References {
 public:
  explicit References(const Settings& settings)
      : settings_(settings), next_idr_pic_id_(settings.options.first_idr_pic_id) {}

  // Takes pictures in decoding order, and fills in their lists and numbers. Among references that are no
  // longer needed, those of the highest `rank` are dropped first.
  void admit(const TypedPicture& picture, int rank, PicturePlan& plan, h264::SliceHeader& header);

 private:
  struct Stored {
    FrameRef frame;
    int64_t frame_num;
    int rank;
    bool predicts;  // Otherwise it is stored only until it is shown, and no list names it.
  };

  [[nodiscard]] int64_t pictures_until_shown(const SourceFrame& frame) const;
  void fill_list(const TypedPicture& picture, int list, PicturePlan& plan, h264::SliceHeader& header) const;
  void store(const TypedPicture& picture, int rank, h264::SliceHeader& header);

  const Settings& settings_;
  std::vector<Stored> stored_;  // In decoding order.
  int64_t frame_num_ = 0;
  int64_t key_index_ = 0;
  int64_t decoding_index_ = 0;  // Of the picture being admitted, on the scale of display indices.
  int next_idr_pic_id_;
};

}  // namespace cudah264
