// Predicts a picture's size from the lookahead's costs, and learns from true sizes.
//
// A size has three parts. Headers cost the same at any QP. What is new in the picture costs in proportion to
// its prediction's SATD. And where its QP is finer than its references', it pays a share of what intra coding
// would for the difference: that is nearly all that a still scene costs.
#pragma once

#include <array>
#include <cstdint>

#include "common/control/rate/rate_picture.h"

namespace cudah264 {

inline constexpr int kCoarsestRealQp = 51 * kQpOne;

inline constexpr int kIntraKind = 0;  // Also any picture that begins a scene.
inline constexpr int kPKind = 1;      // B pictures, or the upper temporal layers, follow by layer.
inline constexpr int kPictureKinds = 5;
int kind_of(const RatePicture& picture);

// Whether a P picture hardly differs from its reference.
bool is_still(const RatePicture& picture);

// The QP, not above 51, to which the references have been refined after `picture` is coded at `qp`.
int refined_qp_after(const RatePicture& picture, int qp, int refined_qp);

// What is left of the picture's patch after that, or the one that it makes if it is a `sudden` change.
Patch patch_after(const RatePicture& picture, int qp, int refined_qp, bool sudden);

class RatePredictor {
 public:
  // What was learnt of bits for each unit of cost holds at any size.
  void resize(int macroblocks);

  [[nodiscard]] int64_t bits(const RatePicture& picture, int qp, int refined_qp) const;

  void learn(const RatePicture& picture, int qp, int refined_qp, int64_t bits);

  // The size of the last key frame that was learnt from, or 0.
  [[nodiscard]] int64_t key_bits() const { return key_bits_; }

 private:
  // What a nominal size has to be multiplied by. Large pictures count for more than small ones, and recent
  // ones for more than old ones.
  struct Gain {
    int log2 = 0;  // In 256ths.
    int64_t weight = 0;

    void add(int64_t nominal_bits, int64_t predicted_bits, int64_t true_bits);
  };
  // Before their own gains.
  struct Parts {
    int64_t familiar = 0;  // For as much cost as this kind of picture has had of late.
    int64_t surprise = 0;  // For the rest, at the price of intra coding.
    int64_t refinement = 0;
  };

  [[nodiscard]] int64_t header_bits(const RatePicture& picture) const;
  [[nodiscard]] int64_t nominal_bits(int kind, int64_t cost, int qp) const;
  [[nodiscard]] Parts parts(const RatePicture& picture, int qp, int refined_qp) const;

  int macroblocks_ = 0;
  std::array<Gain, kPictureKinds> gains_;
  std::array<int64_t, kPictureKinds> usual_costs_{};
  Gain refinement_gain_;
  int64_t key_bits_ = 0;
  int surprise_log2_ = 0;  // How much cheaper than intra coding a run of surprises has been, as in a scroll.
};

}  // namespace cudah264
