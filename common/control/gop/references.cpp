#include "common/control/gop/references.h"

#include <algorithm>
#include <cstdlib>

#include "common/control/gop/fades.h"

namespace cudah264 {
namespace {

// Keeps picture order differences within what implicit weights can tell apart.
constexpr int kOldestReference = 48;

}  // namespace

// OpenH264's decoder shows one picture for each that it decodes, as many pictures late as the stream ever
// reorders. It has only two frames more than the stream declares as references, so when a picture that is no
// reference has to wait for long, it overwrites that picture (version 2.3) or stops (2.6). Such a picture is
// therefore marked as a reference until its turn, although nothing is predicted from it.
int64_t References::pictures_until_shown(const SourceFrame& frame) const {
  return frame.display_index() + settings_.stream.sequence.max_num_reorder_frames - decoding_index_;
}

// List 0 holds only the past and list 1 only the future, each from the nearest on.
void References::fill_list(const TypedPicture& picture, int list, PicturePlan& plan,
                           h264::SliceHeader& header) const {
  const auto distance = [&](const Stored& stored) {
    const int64_t ahead = stored.frame->display_index() - picture.frame->display_index();
    return list == 0 ? -ahead : ahead;
  };
  std::vector<Stored> by_distance;
  std::ranges::copy_if(stored_, std::back_inserter(by_distance),
                       [&](const Stored& stored) { return distance(stored) > 0; });
  std::ranges::sort(by_distance, {}, distance);
  const size_t length = picture.future ? settings_.b_references : settings_.p_references;
  std::vector<Stored> entries;
  std::ranges::copy_if(by_distance, std::back_inserter(entries), [&](const Stored& stored) {
    return stored.predicts && distance(stored) <= kOldestReference;
  });
  if (entries.size() > length) entries.erase(entries.begin() + static_cast<ptrdiff_t>(length), entries.end());

  // A B slice's initial order is by distance. A P slice's is the reverse of decoding order.
  const auto begins = [&](const auto& first) {
    return std::equal(entries.begin(), entries.end(), first,
                      [](const Stored& a, const Stored& b) { return a.frame == b.frame; });
  };
  const bool initial = picture.future ? begins(by_distance.begin()) : begins(stored_.rbegin());
  header.lists[list].active = static_cast<int>(entries.size());
  for (const Stored& entry : entries) {
    const h264::Weights weights =
        picture.faded ? fade_weights(picture.frame->statistics, entry.frame->statistics) : h264::Weights{};
    plan.lists[list].push_back({entry.frame->picture, weights});
    if (!initial) header.lists[list].reordered.push_back(static_cast<int>(frame_num_ - entry.frame_num));
    if (!picture.future && settings_.stream.sequence.weighted_pred) header.weights.push_back(weights);
  }
}

void References::store(const TypedPicture& picture, int rank, h264::SliceHeader& header) {
  if (std::ssize(stored_) == settings_.stream.sequence.max_num_ref_frames) {
    // The B pictures still to come lie after this picture's past.
    const int64_t needed_from = picture.past->display_index() + (settings_.bframes > 0 ? 0 : 1);
    const auto dispensability = [&](const Stored& stored) {
      const int64_t index = stored.frame->display_index();
      const bool unneeded = index < needed_from;
      const bool stale = needed_from - index > kOldestReference;
      const bool shown = pictures_until_shown(*stored.frame) <= 0;
      return std::tuple(unneeded || !stored.predicts, shown, !stored.predicts, stale, stored.rank, -index);
    };
    const auto dropped = std::ranges::max_element(stored_, {}, dispensability);
    if (dropped != stored_.begin())
      header.unmarked.push_back(static_cast<int>(frame_num_ - dropped->frame_num));
    stored_.erase(dropped);
  }
  stored_.push_back({picture.frame, frame_num_++, rank, picture.reference});
}

void References::admit(const TypedPicture& picture, int rank, PicturePlan& plan, h264::SliceHeader& header) {
  header.type = picture.type();
  header.idr = !picture.past;
  if (header.idr) {
    stored_.clear();
    frame_num_ = 0;
    key_index_ = picture.frame->display_index();
    decoding_index_ = key_index_;
    header.idr_pic_id = next_idr_pic_id_ & 0xffff;
    next_idr_pic_id_ = header.idr_pic_id + 1;
  }
  const bool marked = picture.reference || pictures_until_shown(*picture.frame) > 1;
  header.nal_ref_idc = header.idr ? 3 : !marked ? 0 : picture.future ? 1 : 2;
  header.frame_num = frame_num_;
  header.pic_order_cnt = 2 * (picture.frame->display_index() - key_index_);
  if (picture.past) fill_list(picture, 0, plan, header);
  if (picture.future) fill_list(picture, 1, plan, header);
  if (marked) store(picture, rank, header);
  ++decoding_index_;
}

}  // namespace cudah264
