#include "common/control/gop/references.h"

#include <algorithm>
#include <cstdlib>

#include "common/control/gop/fades.h"
#include "common/control/settings/resilience.h"

namespace cudah264 {
namespace {

// Keeps picture order differences within what implicit weights can tell apart.
constexpr int kOldestReference = 48;

}  // namespace

// Every layer leans on the base layer alone, but for the picture that follows one of the middle layer. So a
// receiver can be given more layers from any picture of the base layer on.
bool References::may_predict(const Stored& stored, int temporal_layer) const {
  return stored.predicts && (stored.temporal_layer == 0 || (stored.temporal_layer < temporal_layer &&
                                                            stored.frame->display_index() > base_index_));
}

References::Link References::link(const SourceFrame& frame) const {
  const bool recovers = settings_.kept_references > 0;
  if (frame.lost_from_ns ? !recovers : !is_resilient(settings_)) return {};
  const int top = settings_.temporal_layers - 1;
  const int64_t phase = frame.lost_from_ns ? 0 : (frame.display_index() - base_index_) % (1 << top);
  Link link;
  link.temporal_layer = phase == 0 ? 0 : phase % 2 == 1 ? top : 1;
  // A gap that a dropped layer leaves would fill the places of long-term references.
  link.reference = link.temporal_layer == 0 || (link.temporal_layer < top && !recovers);
  for (const Stored& stored : stored_) {
    const bool lost = frame.lost_from_ns && stored.frame->time.pts_ns >= *frame.lost_from_ns;
    if (!lost && may_predict(stored, link.temporal_layer)) link.past = stored.frame;
  }
  return link;
}

void References::forget_from(int64_t lost_ns) {
  for (Stored& stored : stored_) {
    if (stored.frame->time.pts_ns >= lost_ns) stored.predicts = stored.kept = false;
    if (stored.filled_ns >= lost_ns) stored.filled_ns.reset();
  }
  had_loss_ = true;
}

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
    return may_predict(stored, picture.temporal_layer) &&
           (distance(stored) <= kOldestReference || stored.frame == picture.past);
  });
  if (entries.size() > length) entries.erase(entries.begin() + static_cast<ptrdiff_t>(length), entries.end());

  // A B slice's initial order is by distance. A P slice's is the reverse of decoding order.
  const auto begins = [&](const auto& first) {
    return std::equal(entries.begin(), entries.end(), first,
                      [](const Stored& a, const Stored& b) { return a.frame == b.frame; });
  };
  // Decoders differ in whether the pictures of a gap count.
  const bool initial = !settings_.stream.sequence.frame_num_gaps &&
                       (picture.future ? begins(by_distance.begin()) : begins(stored_.rbegin()));
  header.lists[list].active = static_cast<int>(entries.size());
  for (const Stored& entry : entries) {
    const h264::Weights weights =
        picture.faded ? fade_weights(picture.frame->statistics, entry.frame->statistics, picture.type())
                      : h264::Weights{};
    plan.lists[list].push_back({entry.frame->picture, weights});
    if (header.long_term) {
      header.long_term->list.push_back(entry.place);
    } else if (!initial) {
      header.lists[list].reordered.push_back(static_cast<int>(frame_num_ - entry.frame_num));
    }
    if (settings_.stream.sequence.weighted_pred) header.lists[list].weights.push_back(weights);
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
    // Only the sliding window does the same for a receiver that lacks a layer.
    const auto dropped = settings_.stream.sequence.frame_num_gaps
                             ? stored_.begin()
                             : std::ranges::max_element(stored_, {}, dispensability);
    if (dropped != stored_.begin())
      header.unmarked.push_back(static_cast<int>(frame_num_ - dropped->frame_num));
    stored_.erase(dropped);
  }
  stored_.push_back({picture.frame, frame_num_++, rank, picture.reference, picture.temporal_layer});
}

// Pictures are kept so far apart that the oldest lies a whole window back when the next takes its place.
void References::store_long_term(const TypedPicture& picture, h264::SliceHeader& header,
                                 h264::LongTerm& marking) {
  const int64_t spacing_ns =
      settings_.options.recovery_window_ms * kMillisecondNs / (settings_.kept_references - 1);
  const bool kept = std::ranges::none_of(stored_, [&](const Stored& stored) {
    return stored.kept && picture.frame->time.pts_ns - stored.frame->time.pts_ns < spacing_ns;
  });
  const int places = settings_.kept_references + settings_.recent_references;
  auto dropped = std::ranges::find(stored_, false, &Stored::predicts);
  if (dropped != stored_.end() || std::ssize(stored_) < places) {
    marking.indices = places;  // The receiver may have missed all pictures that said so.
  } else {
    const bool too_many_kept =
        std::ranges::count(stored_, true, &Stored::kept) + (kept ? 1 : 0) > settings_.kept_references;
    dropped = std::ranges::find(stored_, too_many_kept, &Stored::kept);
  }
  marking.index = dropped != stored_.end() ? dropped->place : static_cast<int>(stored_.size());
  const std::optional<int64_t> filled_ns = dropped != stored_.end() ? dropped->filled_ns : std::nullopt;
  if (had_loss_ && !filled_ns) {
    // A gap may have taken all the free room (8.2.5.2), and no command may name a frame that some receivers
    // lack. So this leaves a gap of its own, which fills that room in every receiver, and drops its frames.
    // It is one longer, since FFmpeg counts a gap from the last picture even if that was no reference.
    const int room = settings_.stream.sequence.max_num_ref_frames - static_cast<int>(stored_.size());
    header.frame_num = frame_num_ += room + 1;
    for (int distance = 1; distance <= room; ++distance) header.unmarked.push_back(distance);
  }
  if (dropped != stored_.end()) stored_.erase(dropped);
  stored_.push_back({picture.frame, frame_num_++, 0, true, 0, marking.index, kept,
                     filled_ns.value_or(picture.frame->time.pts_ns)});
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
  if (settings_.kept_references > 0) {
    if (picture.frame->lost_from_ns) forget_from(*picture.frame->lost_from_ns);
    if (header.idr) had_loss_ = false;
    header.long_term.emplace();
  }
  const bool marked = picture.reference || pictures_until_shown(*picture.frame) > 1;
  header.nal_ref_idc = header.idr ? 3 : !marked ? 0 : picture.future ? 1 : 2;
  header.frame_num = frame_num_;
  header.pic_order_cnt = 2 * (picture.frame->display_index() - key_index_);
  if (picture.past) fill_list(picture, 0, plan, header);
  if (picture.future) fill_list(picture, 1, plan, header);
  if (marked)
    header.long_term ? store_long_term(picture, header, *header.long_term) : store(picture, rank, header);
  if (picture.temporal_layer == 0) base_index_ = picture.frame->display_index();
  ++decoding_index_;
}

}  // namespace cudah264
