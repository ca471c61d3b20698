// The decoder's picture buffer, as the encoder steers it (8.2.4, 8.2.5).
//
// With a recovery window every reference is a long-term one. Each has a numbered place, so a receiver that
// has lost pictures still agrees with the encoder on every place that was last filled before the loss.
// Where it has missed the first picture to fill a place, it has a gap's short-term frame there instead.
#pragma once

#include <optional>
#include <vector>

#include "common/control/gop/picture_types.h"

namespace cudah264 {

class References {
 public:
  // How a frame hangs on the earlier ones, in a stream with temporal layers or a recovery window.
  struct Link {
    FrameRef past;  // The nearest that it may be predicted from. Null where there is none.
    int temporal_layer = 0;
    bool reference = true;
  };

  explicit References(const Settings& settings)
      : settings_(settings), next_idr_pic_id_(settings.options.first_idr_pic_id) {}

  // For the frame after the last that was admitted. Other streams have no links.
  [[nodiscard]] Link link(const SourceFrame& frame) const;

  // Takes pictures in decoding order, and fills in their lists and numbers. Among references that are no
  // longer needed, those of the highest `rank` are dropped first.
  void admit(const TypedPicture& picture, int rank, PicturePlan& plan, h264::SliceHeader& header);

 private:
  struct Stored {
    FrameRef frame;
    int64_t frame_num;
    int rank;
    bool predicts;  // Otherwise it is stored only until it is shown, and no list names it.
    int temporal_layer = 0;
    int place = 0;      // Its LongTermFrameIdx.
    bool kept = false;  // For the recovery window.
    // Of the first picture to fill its place. Empty where that was lost.
    std::optional<int64_t> filled_ns{};
  };

  [[nodiscard]] int64_t pictures_until_shown(const SourceFrame& frame) const;
  [[nodiscard]] bool may_predict(const Stored& stored, int temporal_layer) const;
  void forget_from(int64_t lost_ns);
  void fill_list(const TypedPicture& picture, int list, PicturePlan& plan, h264::SliceHeader& header) const;
  void store(const TypedPicture& picture, int rank, h264::SliceHeader& header);
  void store_long_term(const TypedPicture& picture, h264::SliceHeader& header, h264::LongTerm& marking);

  const Settings& settings_;
  std::vector<Stored> stored_;  // In decoding order.
  int64_t frame_num_ = 0;
  int64_t key_index_ = 0;
  int64_t decoding_index_ = 0;  // Of the picture being admitted, on the scale of display indices.
  int64_t base_index_ = 0;      // The display index of the latest picture of temporal layer 0.
  bool had_loss_ = false;       // Since the last IDR.
  int next_idr_pic_id_;
};

}  // namespace cudah264
