// The work that the planner describes for a device, and what it is told in return.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "common/h264/headers/syntax.h"

namespace cudah264 {

// A rectangle of pixels whose QP is to differ from the rest of the picture's.
struct Region {
  int x = 0;
  int y = 0;
  int width = 0;
  int height = 0;
  int delta_qp = 0;
};

// The least and the greatest sample of a float image, where its black is 0 and its white is 1.
struct SampleExtremes {
  float lowest = 0;
  float highest = 0;
};

// A source picture on the device, with what the lookahead learns of it and, later, its reconstruction.
class DevicePicture {
 public:
  explicit DevicePicture(int64_t display_index) : display_index_(display_index) {}
  virtual ~DevicePicture() = default;
  [[nodiscard]] int64_t display_index() const { return display_index_; }

 private:
  int64_t display_index_;
};
using PictureRef = std::shared_ptr<DevicePicture>;

// What the device measures of each picture.
struct SourceStatistics {
  std::array<int64_t, 3> mean{};      // By plane, in 256ths of a level.
  std::array<int64_t, 3> variance{};  // In 65536ths.
  int64_t intra_cost = 0;
  SampleExtremes extremes{};
};

// A picture predicted from the past, from both sides, or from nothing.
struct Prediction {
  PictureRef picture;
  PictureRef past;
  PictureRef future;
  std::array<h264::Weights, 2> weights;  // For the past and the future.

  [[nodiscard]] bool weighted() const { return weights != decltype(weights){}; }
};

// The SATD that a prediction leaves, at half size.
struct PredictionCost {
  int64_t cost = 0;
  int64_t unweighted_cost = 0;  // Only where the prediction had weights.
};

// What the planner needs to know before it can go on. However much it asks, it costs one wait for the device.
struct Question {
  // A picture that has just come in, or null. The device lets go of the caller's image for it.
  PictureRef new_picture;
  // Pictures whose statistics are wanted, up to a window of them. Each is asked about once, and no later than
  // the first prediction that names it.
  std::vector<PictureRef> unmeasured;
  // The device searches coarse motion for these and estimates their costs. The motion stays with the
  // pictures, and replaces that of any earlier estimate from the same references.
  std::vector<Prediction> predictions;
  // The searches also try how this picture moved from the one before it, where that has been estimated.
  PictureRef motion_hint;
  // The statistics of the first prediction's past, where that prediction is of the one unmeasured picture and
  // may have weights. The device then finds them itself, as fade_weights() would.
  std::optional<SourceStatistics> fades_from;
};

// The most predictions that a question holds for each frame of a window.
inline constexpr int kMostPredictionsPerFrame = 3;

struct Answer {
  std::vector<SourceStatistics> statistics;  // One for each unmeasured picture.
  std::vector<PredictionCost> costs;         // One for each prediction.
};

// Tells the device which predictions a window has taken, so that it can forget the others. Later questions
// name only the window's anchor and the pictures after it, unless the stream has layers or a recovery window.
struct Choice {
  PictureRef former_anchor;             // Null before the first window.
  std::vector<Prediction> predictions;  // One for each picture of the window, in display order.
  std::vector<PictureRef> undecided;    // Those that have come in after it.
};

// The most pairs of pictures that the device holds estimates between, until the next choice. A pair stands
// for a P picture and for the B picture half way. A window has two long pairs at most. The others come from
// halving, in this window or in ones that a cut has ended early, so they span no more than half a window.
constexpr int most_open_pairs(int window) {
  const int half = (window + 1) / 2;
  return 2 + half * (window + 1) - half * (half + 1) / 2;
}

// Asks the device to work out anew how much the later pictures here are predicted from each macroblock of the
// earlier ones. That is its importance, which x264 calls the macroblock tree.
struct Propagation {
  // Each has been estimated, and stands before the pictures that it is predicted from.
  std::vector<Prediction> predictions;
  int qp = 0;  // About the one that they will get, in 256ths.
};

// All that the device needs to code a picture.
struct PicturePlan {
  struct Entry {
    PictureRef picture;
    h264::Weights weights;
  };

  PictureRef picture;
  h264::SliceType type = h264::SliceType::I;
  int layer = 0;  // In the pyramid; 0 for I and P pictures.
  int rank = 0;   // 0 for the pictures that others lean on most.
  bool cut = false;
  bool may_scroll = false;  // The scene has stood still of late, as a screen does.
  bool reference = true;
  std::vector<Entry> lists[2];  // The prediction from the first of each has been estimated.
  int qp = 0;                   // In 256ths.
  int qp_min = 0;
  int qp_max = 51;
  int refresh_first_row = 0;
  int refresh_end_row = 0;
  std::vector<Region> regions;  // In the coded picture's pixels. The first that covers a macroblock counts.
};

}  // namespace cudah264
