// The contexts' probability states, apart from the arithmetic coder: they depend on the bins alone.
#pragma once

#include <span>
#include <vector>

#include "common/h264/entropy/cabac_bin.h"
#include "common/h264/macroblock.h"
#include "common/h264/tables/cabac_tables.h"

namespace cudah264::h264 {

// Twice pStateIdx, plus valMPS.
using ContextState = uint8_t;
using ContextStates = std::vector<ContextState>;  // context_count() of them.

// Neither of these ever changes.
inline constexpr ContextState kTerminateState = 2 * 63;  // Table 9-44 gives it a range of 2.
inline constexpr ContextState kIdleState = 2 * 64;       // That of kNoContext, with a range of 0.

constexpr ContextState state_after(int state, int value) {  // Table 9-45
  if (state >= kTerminateState) return state;
  const int p_state_idx = state / 2;
  const int val_mps = state % 2;
  if (value == val_mps) return p_state_idx < 62 ? state + 2 : state;
  return 2 * kTransIdxLps[p_state_idx] + (p_state_idx == 0 ? value : val_mps);
}

ContextStates initial_states(SliceType type, int slice_qp, bool full_chroma = false);

// The values that some bins gave each context, packed so that states can be taken through several at a step.
class ContextHistory {
 public:
  // This comes first.
  void restart(int contexts);
  void add(std::span<const Bin> bins);
  // Takes `states` to where coding the bins would leave them.
  void advance(ContextStates& states) const;

  [[nodiscard]] size_t bytes_held() const { return full_.capacity() * sizeof(Run); }

 private:
  // A 1, and then up to 63 values, the oldest first.
  using Values = uint64_t;
  static constexpr Values kNoValues = 1;

  struct Run {
    Values values;
    uint32_t context;
  };

  std::vector<Run> full_;
  std::vector<Values> latest_;
};

}  // namespace cudah264::h264
