// A picture as rate control sees it.
#pragma once

#include <cstdint>

#include "common/control/settings/options.h"
#include "common/control/time/pace.h"
#include "common/h264/headers/syntax.h"

namespace cudah264 {

// QPs are fixed-point. Above 51 they only make bits dearer; at kDropEverythingQp no residual is sent.
inline constexpr int kQpOne = 256;
inline constexpr int kDropEverythingQp = 70 * kQpOne;

// A part of a still scene that was coded more coarsely than the rest, as a new window is.
struct Patch {
  int64_t intra_cost = 0;  // 0 where there is none.
  int qp = 0;              // To which it has been refined,
  int rest_qp = 0;         // and the rest of the scene.
};

struct RatePicture {
  h264::SliceType type = h264::SliceType::I;
  int layer = 0;           // A B picture's depth in the pyramid, from 1, or a P picture's temporal layer.
  bool cut = false;        // The first picture of a scene.
  bool repair = false;     // It repairs a loss, and should be small beside a key frame.
  int64_t cost = 0;        // The lookahead's SATD at half size, by the picture's own kind of prediction.
  int64_t intra_cost = 0;  // The same by intra prediction alone.
  int qp_offset = 0;       // Where the picture should lie against the stream's base QP.
  int quality_offset = 0;  // The base QP of constant quality, less RateTargets::quantizer.
  Pace pace;
  int64_t fixed_bits = 0;  // SEI, which no QP makes smaller.
  RateTargets targets;
  Patch patch{};  // In its references. Rate control fills this in.
};

}  // namespace cudah264
