// What the encoder asks of the device that does its pixel work.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/control/gop/device_work.h"
#include "common/h264/headers/access_unit.h"
#include "common/pipeline/image.h"

namespace cudah264 {

// A picture as it comes back from the device, with everything decided and no bit yet written.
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

struct StageTime {
  std::string name;
  double microseconds_per_frame = 0;
};

// One stream's memory and queues on a device. Its calls start work and return; only wait_for_answer() and
// Coding::finish() wait for results.
//
// One thread calls prepare(), one calls code(), and one the planner's four. Others may finish codings
// meanwhile.
// Pictures and codings may be dropped on any thread, before the backend is.
class Backend {
 public:
  virtual ~Backend() = default;

  // Starts to take in a picture. Pageable pixels that are not on loan have been read on return.
  virtual PictureRef prepare(const Image& image, const Filters& filters, int64_t display_index) = 0;

  // Starts the work that a question needs. Its answer must be taken before the next one is asked.
  virtual void ask(const Question& question) = 0;
  virtual Answer wait_for_answer(const Question& question) = 0;

  virtual void choose(const Choice& choice) = 0;
  virtual void propagate(const Propagation& propagation) = 0;

  // Starts to code a picture whose references have been started. Once it and all that were started after it
  // have finished, a picture may be coded again.
  virtual std::unique_ptr<Coding> code(const PicturePlan& plan) = 0;

  // Whether these two calls would do with the device memory that the stream has. If not, they take more.
  [[nodiscard]] virtual bool has_room_to_prepare() const { return true; }
  [[nodiscard]] virtual bool has_room_to_code(const PicturePlan& /*plan*/) const { return true; }

  [[nodiscard]] virtual std::vector<StageTime> stage_times(int64_t frames) const = 0;
};

}  // namespace cudah264
