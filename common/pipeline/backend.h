// What the encoder asks of the device that does its pixel work.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "common/h264/headers/access_unit.h"
#include "common/pipeline/encoder.h"

namespace cudah264 {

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

struct SourceStatistics {
  std::array<int64_t, 3> mean{};      // By plane, in 256ths of a level.
  std::array<int64_t, 3> variance{};  // In 65536ths.
  int64_t intra_cost = 0;
  SampleExtremes extremes{};
};

// A picture predicted from the past, from both sides, or from nothing.
struct Prediction {
  DevicePicture* picture = nullptr;
  DevicePicture* past = nullptr;
  DevicePicture* future = nullptr;
  h264::Weights weights;  // Of the past, where there is no future.
};

struct PredictionCost {
  int64_t cost = 0;
  int64_t unweighted_cost = 0;  // Where there were weights.
};

struct PicturePlan {
  struct Entry {
    PictureRef picture;
    h264::Weights weights;
  };

  PictureRef picture;
  h264::SliceType type = h264::SliceType::I;
  bool cut = false;
  bool reference = true;
  std::vector<Entry> lists[2];  // The prediction from the first of each has been estimated.
  int qp = 0;                   // In 256ths.
  int qp_min = 0;
  int qp_max = 51;
  int refresh_first_row = 0;
  int refresh_end_row = 0;
  std::vector<Region> regions;  // In the coded picture's pixels. The first that covers a macroblock counts.
};

struct CodedPicture {
  h264::CodedMacroblocks macroblocks;
  int slice_qp = 0;
  double mean_qp = 0;
  std::array<uint64_t, 3> squared_errors{};  // With Options::measure_psnr.
  std::span<const uint8_t> reconstruction;   // With Options::keep_reconstruction.
};

// A picture on its way through the device.
class Coding {
 public:
  virtual ~Coding() = default;
  // Blocks, and then frees the device's share. Called once. The result lives as long as this object.
  virtual CodedPicture finish() = 0;
};

// One thread calls prepare(), and one the others but stage_times(). Others may finish codings meanwhile.
// Pictures and codings may be dropped on any thread, before the backend is.
class Backend {
 public:
  virtual ~Backend() = default;

  // Starts to take in a picture. Pageable pixels have been read on return.
  virtual PictureRef prepare(const Image& image, const Filters& filters, int64_t display_index) = 0;
  // Blocks until the picture is in. Comes once, before any use of it but estimate().
  virtual SourceStatistics measure(DevicePicture& picture) = 0;

  // Searches coarse motion for the predictions and prices them. Blocks.
  virtual std::vector<PredictionCost> estimate(std::span<const Prediction> predictions) = 0;
  // Takes back the last estimate(), which was of this picture alone.
  virtual void forget_estimate(DevicePicture& picture) = 0;
  // Works out anew how much each picture is leant on by the others here. Each was estimated, and stands
  // before the pictures that it is predicted from. `qp` is about the one that they will get.
  virtual void propagate(std::span<const Prediction> predictions, int qp) = 0;

  // Starts to code a picture whose references have been started. Once it and all that were started after it
  // have finished, a picture may be coded again.
  virtual std::unique_ptr<Coding> code(const PicturePlan& plan) = 0;

  [[nodiscard]] virtual std::vector<StageTime> stage_times(int64_t frames) const = 0;
};

}  // namespace cudah264
