// Chooses each picture's QP.
//
// Sizes are known only some pictures after their QP was needed. So that the stream never depends on timing,
// a plan uses only the sizes that lie feedback_distance() or more behind it, however early others arrive.
// A picture that would still empty the decoder's buffer is refused, and coded again with all that follow it.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "common/control/settings/options.h"
#include "common/h264/headers/syntax.h"

namespace cudah264 {

// QPs are fixed-point. Above 51 they only make bits dearer; at kDropEverythingQp no residual is sent.
inline constexpr int kQpOne = 256;
inline constexpr int kDropEverythingQp = 70 * kQpOne;

struct RatePicture {
  h264::SliceType type = h264::SliceType::I;
  int layer = 0;            // 0 for I and P pictures; from 1, a B picture's depth in the pyramid.
  bool cut = false;         // The first picture of a scene.
  int64_t cost = 0;         // The lookahead's SATD at half size, by the picture's own kind of prediction.
  int64_t intra_cost = 0;   // The same by intra prediction alone.
  int qp_offset = 0;        // Where the picture should lie against the stream's base QP.
  int quality_offset = 0;   // The base QP of constant quality, less RateTargets::quantizer.
  int64_t interval_ns = 0;  // Since the previous picture was decoded, by the timestamps. Above 0.
  int64_t fixed_bits = 0;   // SEI, which no QP makes smaller.
  RateTargets targets;
};

// The rate at which the decoder's buffer fills, or 0 where nothing caps the stream.
int peak_bitrate_kbps(const RateTargets& targets);

class RateControl {
 public:
  explicit RateControl(const h264::VideoFormat& format);
  ~RateControl();
  RateControl(const RateControl&) = delete;
  RateControl& operator=(const RateControl&) = delete;

  // plan(next) may be called once fewer than this many planned pictures are not settled. At least 1.
  [[nodiscard]] int feedback_distance(const RatePicture& next) const;

  // The QP of the next picture in decoding order, its qp_offset included. `upcoming` follow it.
  int plan(const RatePicture& next, std::span<const RatePicture> upcoming);

  // Takes the size of the oldest picture that is not settled. False refuses it: every plan that is not
  // settled is forgotten, and planning resumes at that picture. No picture is refused for ever.
  bool settle(int64_t bits);

 private:
  class Model;
  std::unique_ptr<Model> model_;
};

}  // namespace cudah264
