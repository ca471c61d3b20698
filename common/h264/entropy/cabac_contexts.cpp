#include "common/h264/entropy/cabac_contexts.h"

#include <algorithm>
#include <array>
#include <bit>

namespace cudah264::h264 {
namespace {

// More take fewer steps, but a larger table, which each thread has to fetch anew for each picture.
constexpr int kStepValues = 5;
constexpr unsigned kFullStep = 1 << kStepValues;

// By a 1 with up to kStepValues values behind it, and by state.
constexpr auto kStatesAfter = [] {
  std::array<std::array<ContextState, kIdleState + 1>, size_t{2} * kFullStep> after{};
  for (int state = 0; state <= kIdleState; ++state) after[1][state] = state;
  for (size_t values = 2; values < after.size(); ++values) {
    const ContextState* before = after[values / 2].data();
    ContextState* row = after[values].data();
    for (int state = 0; state <= kIdleState; ++state) {
      row[state] = state_after(before[state], static_cast<int>(values % 2));
    }
  }
  return after;
}();

ContextState state_after_run(ContextState state, uint64_t values) {
  int later = (63 - std::countl_zero(values)) / kStepValues * kStepValues;
  state = kStatesAfter[values >> later][state];
  while ((later -= kStepValues) >= 0) state = kStatesAfter[kFullStep + (values >> later) % kFullStep][state];
  return state;
}

}  // namespace

ContextStates initial_states(SliceType type, int slice_qp, bool full_chroma) {  // 9.3.1.1
  const auto& table = type == SliceType::I ? kIntraContextInit : kInterContextInit;
  ContextStates states(context_count(full_chroma));
  for (int context = 0; context < kContexts; ++context) {
    const int state = clip3(1, 126, (table[context].m * clip3(0, 51, slice_qp) >> 4) + table[context].n);
    states[context] = state <= 63 ? 2 * (63 - state) : 2 * (state - 64) + 1;
  }
  states[kTerminateContext] = kTerminateState;
  states[kNoContext] = kIdleState;
  if (!full_chroma) return states;
  // Tables 9-25 to 9-33 repeat the values of luma's contexts, and for 8x8 blocks' flags those of 4x4 blocks'.
  constexpr int kCodedBlockFlag4x4 = 93;
  std::copy_n(&states[kCodedBlockFlag4x4], 4, &states[kCodedBlockFlag8x8]);
  for (const int plane : {1, 2}) {
    std::copy_n(&states[kFirstResidualContext], kPlaneStride,
                &states[kFirstResidualContext + plane * kPlaneStride]);
  }
  return states;
}

void ContextHistory::restart(int contexts) {
  full_.clear();
  latest_.assign(contexts, kNoValues);
}

void ContextHistory::add(std::span<const Bin> bins) {
  Values* const all = latest_.data();
  for (const Bin bin : bins) {
    Values& latest = all[context_of(bin)];
    latest = 2 * latest + value_of(bin);
    if (latest >> 63 != 0) [[unlikely]] {
      full_.push_back({latest, context_of(bin)});
      latest = kNoValues;
    }
  }
}

void ContextHistory::advance(ContextStates& states) const {
  for (const Run& run : full_) states[run.context] = state_after_run(states[run.context], run.values);
  for (size_t context = 0; context < latest_.size(); ++context) {
    if (latest_[context] != kNoValues) states[context] = state_after_run(states[context], latest_[context]);
  }
}

}  // namespace cudah264::h264
