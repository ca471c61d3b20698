// The lists and markings that the planner writes, as decoders follow them.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>

#include "tests/common/scripted_device.h"

namespace cudah264 {
namespace {

using h264::SliceType;

// A decoder that knows only the headers, and has no more frame buffers than they ask for.
class StrictDecoder {
 public:
  explicit StrictDecoder(const h264::Sequence& sequence) : sequence_(sequence) {}

  void decode(const PlannedPicture& planned) {
    const h264::SliceHeader& header = planned.unit.header;
    if (header.idr) flush();
    check_list(planned, 0);
    check_list(planned, 1);
    if (header.nal_ref_idc != 0) mark(header);
    const Stored current{planned.display_index, header.frame_num, header.nal_ref_idc != 0, true};
    EXPECT_LE(std::ranges::count_if(buffer_, [&](const Stored& s) { return s.index > current.index; }),
              sequence_.max_num_reorder_frames);
    for (;;) {  // C.4.5
      std::erase_if(buffer_, [](const Stored& s) { return !s.reference && !s.waiting; });
      if (std::ssize(buffer_) < sequence_.max_num_ref_frames) break;
      Stored* next = next_to_show();
      if (!current.reference && (next == nullptr || next->index > current.index)) {
        shown.push_back(current.index);
        return;
      }
      ASSERT_NE(next, nullptr) << "references overflow the buffer";
      show(*next);
    }
    buffer_.push_back(current);
  }

  void flush() {
    while (Stored* next = next_to_show()) show(*next);
    buffer_.clear();
  }

  std::vector<int64_t> shown;

 private:
  struct Stored {
    int64_t index;
    int64_t frame_num;
    bool reference;
    bool waiting;
  };

  Stored* next_to_show() {
    Stored* next = nullptr;
    for (Stored& s : buffer_) next = s.waiting && (next == nullptr || s.index < next->index) ? &s : next;
    return next;
  }

  void show(Stored& picture) {
    shown.push_back(picture.index);
    picture.waiting = false;
  }

  Stored& named(const h264::SliceHeader& header, int distance) {
    const auto found = std::ranges::find_if(
        buffer_, [&](const Stored& s) { return s.reference && s.frame_num == header.frame_num - distance; });
    return buffer_.at(found - buffer_.begin());  // Throws for a picture that was dropped.
  }

  void check_list(const PlannedPicture& planned, int list) {  // 8.2.4
    const h264::SliceHeader& header = planned.unit.header;
    std::vector<Stored> entries;
    std::ranges::copy_if(buffer_, std::back_inserter(entries), &Stored::reference);
    for (const Stored& s : entries) ASSERT_LT(header.frame_num - s.frame_num, 1 << h264::kLog2MaxFrameNum);
    std::ranges::sort(entries, {}, [&](const Stored& s) {
      const int64_t ahead = s.index - planned.display_index;
      return header.type == SliceType::P ? std::pair(false, -s.frame_num)
                                         : std::pair((ahead > 0) == (list == 0), std::abs(ahead));
    });
    const std::vector<int>& reordered = header.lists[list].reordered;
    const std::vector<PicturePlan::Entry>& used = planned.plan.lists[list];
    ASSERT_EQ(std::ssize(used), header.lists[list].active);
    ASSERT_EQ(used.empty(), header.idr || (list == 1 && header.type == SliceType::P));
    for (size_t i = 0; i < used.size(); ++i) {
      ASSERT_EQ(used[i].picture->display_index(),
                (reordered.empty() ? entries.at(i) : named(header, reordered.at(i))).index);
    }
  }

  void mark(const h264::SliceHeader& header) {  // 8.2.5
    for (const int distance : header.unmarked) named(header, distance).reference = false;
    if (header.unmarked.empty() &&
        std::ranges::count_if(buffer_, &Stored::reference) == sequence_.max_num_ref_frames) {
      std::ranges::find_if(buffer_, &Stored::reference)->reference = false;
    }
  }

  h264::Sequence sequence_;
  std::vector<Stored> buffer_;  // In decoding order.
};

TEST(References, AStrictDecoderFindsEveryReferenceAndShowsEveryPictureInOrder) {
  constexpr int kFrames = 330;
  std::mt19937 random(1);
  for (const int bframes : {0, 1, 2, 3, 4, 7, 8, 15}) {
    for (const int references : {1, 3, 6}) {
      SCOPED_TRACE(std::to_string(bframes) + " B-frames, " + std::to_string(references) + " references");
      Options options = file_options(bframes, references == 3 ? 8 : 0);
      options.references = references;
      options.key_interval = -1;
      ScriptedDevice script;
      script.b_cost = [&](int64_t) { return random() % 12 == 0 ? 900 : 50; };
      script.cuts = {11, 13};
      script.hurried = {30, 75};
      StrictDecoder decoder(resolve(options).stream.sequence);
      for (const PlannedPicture& planned : script.plan(options, kFrames))
        ASSERT_NO_FATAL_FAILURE(decoder.decode(planned)) << planned.display_index;
      decoder.flush();
      EXPECT_EQ(std::ssize(decoder.shown), kFrames);
      EXPECT_TRUE(std::ranges::is_sorted(decoder.shown));
    }
  }
}

// OpenH264 shows a picture for each that it decodes, and has two frames beside the declared references.
TEST(References, ADecoderThatShowsPicturesAtAnEvenPaceNeedsOnlyTwoSpareFrames) {
  std::mt19937 random(2);
  for (const int bframes : {2, 3, 4, 7, 11, 15}) {
    Options options = file_options(bframes);
    options.key_interval = -1;
    const h264::Sequence sequence = resolve(options).stream.sequence;
    ScriptedDevice script;
    script.b_cost = [&](int64_t) { return random() % 30 == 0 ? 900 : 50; };
    std::map<int64_t, int64_t> marked;  // Display indices, by frame_num.
    std::set<int64_t> held;             // The pictures that wait, and the one on show.
    int64_t on_show = -sequence.max_num_reorder_frames - 1;
    for (const PlannedPicture& planned : script.plan(options, 200)) {
      held.erase(on_show++ - 1);
      held.insert(planned.display_index);
      std::set<int64_t> in_use = held;
      for (const auto& [frame_num, index] : marked) in_use.insert(index);
      ASSERT_LE(std::ssize(in_use), sequence.max_num_ref_frames + 2) << bframes << " B-frames";

      const h264::SliceHeader& header = planned.unit.header;
      if (header.nal_ref_idc == 0) continue;
      for (const int distance : header.unmarked) marked.erase(header.frame_num - distance);
      if (std::ssize(marked) == sequence.max_num_ref_frames) marked.erase(marked.begin());
      marked[header.frame_num] = planned.display_index;
    }
  }
}

}  // namespace
}  // namespace cudah264
