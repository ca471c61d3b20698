// The motions that a macroblock's neighbours suggest, and what their headers cost.
#pragma once

#include "cuda/kernels/decide/decide.h"
#include "cuda/kernels/primitives/place.h"

namespace cudah264 {

// The whole warp works these out at once. They are all 16x16: the true predictor for the likely proposal's
// references, the motions of the neighbours A, B and C, and that of a P picture's skip. Lanes 2s and 2s + 1
// take the two lists of the s-th.
class Suggestions {
 public:
  static constexpr int kOfNeighbours = 4;  // So many come from them,
  static constexpr int kOfSkip = 4;        // and this is the number of the last.

  DEVICE Suggestions(const ReferenceLists& references, const h264::Border& border,
                     const h264::MacroblockMotion& likely, const h264::MacroblockMotion& inferred) {
    Lanes<int> list_bits;
    words_ = per_lane([&](int lane) {
      const int list = lane % 2;
      const int which = lane / 2;
      const h264::Neighbours near = h264::neighbours_of(0, border.lists[list], nullptr);
      const uint32_t own = (which == 0 ? likely : inferred).lists[list][0].word;
      Motion motion{which == 1 ? near.a.word : which == 2 ? near.b.word : which == 3 ? near.c.word : own};
      const Motion predicted = h264::predict_motion(0, motion.ref(), near);
      motion.word = which == 0 && motion.used() ? predicted.word : motion.word;
      const int bits = ref_bits(references, list, motion.ref()) +
                       vector_bits(motion.x() - predicted.x(), motion.y() - predicted.y());
      list_bits[lane] = motion.used() ? bits : 0;
      return motion.word;
    });
    bits_ = group_sum<2>(list_bits);
    find_fresh(likely, inferred);
  }

  // A bit for each of the neighbours' suggestions that is not intra, the skip's, the likely one or an earlier
  // one.
  [[nodiscard]] DEVICE uint32_t fresh() const { return fresh_; }

  // In each lane, one list of the suggestion which_of(lane).
  template <class Which, class List>
  [[nodiscard]] DEVICE Lanes<uint32_t> motion(Which which_of, List list_of) const {
    return shuffle(words_, [&](int lane) { return 2 * which_of(lane) + list_of(lane); });
  }

  // In each lane, the bits of that suggestion's references and vectors.
  template <class Which>
  [[nodiscard]] DEVICE Lanes<int> bits(Which which_of) const {
    return shuffle(bits_, [&](int lane) { return 2 * which_of(lane); });
  }

 private:
  // Lane 8s + i compares list i % 2 of suggestion s with what is known.
  DEVICE void find_fresh(const h264::MacroblockMotion& likely, const h264::MacroblockMotion& inferred) {
    const auto spread = motion([](int lane) { return lane / 8; }, [](int lane) { return lane % 2; });
    const auto earlier = shuffle(words_, [](int lane) { return lane % 8; });
    const auto equals = [&](int lane, const h264::MacroblockMotion& other) {
      return spread[lane] == other.lists[lane % 2][lane / 2 % 4].word;
    };
    const uint32_t as_skip = ballot([&](int lane) { return equals(lane, inferred); });
    const uint32_t as_likely = ballot([&](int lane) { return equals(lane, likely); });
    const uint32_t as_other = ballot([&](int lane) { return spread[lane] == earlier[lane]; });
    const uint32_t used = ballot([&](int lane) { return Motion{spread[lane]}.used(); });
    fresh_ = ballot([&](int lane) {
      const int s = lane % kOfNeighbours;
      const uint32_t pairs = as_other >> (8 * s);
      const bool repeated = (pairs & pairs >> 1 & 0x55 & ((1 << 2 * s) - 1)) != 0;
      return lane == s && byte_of(used, s) != 0 && byte_of(as_skip, s) != 255 &&
             byte_of(as_likely, s) != 255 && !repeated;
    });
  }

  Lanes<uint32_t> words_;
  Lanes<int> bits_;
  uint32_t fresh_;
};

}  // namespace cudah264
