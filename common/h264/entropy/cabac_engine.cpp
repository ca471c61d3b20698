#include "common/h264/entropy/cabac_engine.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "common/h264/bit_instructions.h"
#include "common/h264/tables/cabac_tables.h"

namespace cudah264::h264 {
namespace {

constexpr int kRangeBits = 9;
constexpr size_t kSpareBytes = 2 * sizeof(uint64_t);  // For the bits that are queued, and a flush.

// A lead-in is coded twice. One guess in 70 outlives this much output, and one in 12 half as much.
constexpr size_t kLeadInBytes = 16;
constexpr size_t kLeadInStep = 64;

// codIRange in the highest nine bits. Below it are a marking 1, what the bins of one group have added to
// codILow, and room for the halves that bypass bins make. One shift renormalises all of it, and the mark then
// shows how far the group has shifted.
using Interval = uint64_t;

constexpr int kRangeShift = 64 - kRangeBits;
constexpr int kMarkShift = kRangeBits + kMaxBypassBins;
// With its sign, a bin shifts by 7 only from a range below 384, and then leaves one that is not.
constexpr int kMostShiftOfTwoBins = 7 + 6;
constexpr int kGroupBins = (kRangeShift - 1 - kMarkShift) / kMostShiftOfTwoBins * 2;

constexpr Interval kRangeUnit = Interval{1} << kRangeShift;
constexpr Interval kLowUnit = Interval{1} << kMaxBypassBins;

// Keeps only the range.
constexpr Interval begin_group(Interval last) { return (last & -kRangeUnit) | Interval{1} << kMarkShift; }

constexpr int kSymbols = 1 << kSymbolBits;
constexpr int bypass_bins_of(unsigned symbol) { return symbol < 2 ? 0 : std::bit_width(symbol) - 1; }

// What each unit of the range that a decision leaves comes to, after the bypass bins of `symbol`.
constexpr Interval unit_after(unsigned symbol) {
  const int count = bypass_bins_of(symbol);
  return (kRangeUnit + symbol % (1U << count) * kLowUnit) >> count;
}

// A state with a symbol. A context has the symbols 0 to 3, and those of bypass bins alone come last.
using Step = uint16_t;

constexpr size_t first_step(size_t state) { return 4 * state; }
constexpr int kSteps = first_step(kIdleState) + kSymbols;
constexpr Step kNoStep = first_step(kIdleState);

// Whatever a step does to the interval (9.3.4.2 and 9.3.4.4) is linear in codIRange and codIRangeLPS.
struct alignas(64) StepTables {
  Interval by_quarter[kSteps][4];  // By qCodIRangeIdx.
  Interval by_range[kSteps];
  uint32_t bins[kSteps];
  ContextState next[kSteps];
};

constexpr StepTables kTables = [] {
  StepTables tables{};
  for (int step = 0; step < kSteps; ++step) {
    const int state = std::min<int>(step / 4, kIdleState);
    const unsigned symbol = step - first_step(state);
    const int value = symbol == 1 ? 1 : 0;
    const bool idle = state == kIdleState;
    const bool likely = idle || value == state % 2;
    const Interval unit = unit_after(symbol);
    tables.bins[step] = (idle ? 0 : 1) + bypass_bins_of(symbol);
    tables.next[step] = state_after(state, value);
    tables.by_range[step] = (likely ? unit : kLowUnit) - kRangeUnit;
    for (int q = 0; q < 4 && !idle; ++q) {
      tables.by_quarter[step][q] = (likely ? -unit : unit - kLowUnit) * kRangeTabLps[state / 2][q];
    }
  }
  return tables;
}();

// Takes the contexts through a block's bins, one at a call, and notes each one's step.
struct Adapter {
  const Bin* next;
  Step* out;
  ContextState* states;
  uint32_t bins = 0;

  void operator()() {
    const size_t bin = *next++;
    const size_t step = first_step(states[bin >> kSymbolBits]) + bin % kSymbols;
    *out++ = step;
    states[bin >> kSymbolBits] = kTables.next[step];
    bins += kTables.bins[step];
    asm("" : "+r"(bins));  // Otherwise GCC puts the terms aside on the stack, to add them up later.
  }
};

inline Interval narrow(Interval interval, size_t step) {
  interval += (interval >> kRangeShift) * kTables.by_range[step] +
              kTables.by_quarter[step][(interval >> (kRangeShift + 6)) - 4];
  return interval << __builtin_clzll(interval);
}

constexpr size_t kParts = 3;
constexpr size_t kRoundBins = kParts * kGroupBins;  // A group in each part of a block.
// Longer blocks have fewer guesses to mend, but crowd the first-level cache.
constexpr size_t kBlockBins = 170 * kRoundBins;

// Leaves the interval at the end of each group in `ends`, and calls meanwhile() once for each bin. A bin has
// to wait for the range that the last one left, so the parts go side by side, all but the first from a guess.
template <class Meanwhile>
void narrow_parts(Interval before, const Step* steps, size_t part_groups, Interval* ends,
                  Meanwhile&& meanwhile) {
  Interval intervals[kParts];
  std::ranges::fill(intervals, before);
  for (size_t group = 0; group < part_groups; ++group) {
    for (Interval& interval : intervals) interval = begin_group(interval);
#pragma GCC unroll 8
    for (size_t bin = 0; bin < kGroupBins; ++bin) {
#pragma GCC unroll 8
      for (size_t part = 0; part < kParts; ++part) {
        intervals[part] = narrow(intervals[part], steps[(part * part_groups + group) * kGroupBins + bin]);
        meanwhile();
      }
    }
    for (size_t part = 0; part < kParts; ++part) ends[part * part_groups + group] = intervals[part];
  }
  // Each later part begins again from its true range, until that has come to agree with the guess.
  for (size_t part = 1; part < kParts; ++part) {
    for (size_t group = part * part_groups; group < (part + 1) * part_groups; ++group) {
      Interval interval = begin_group(ends[group - 1]);
      for (size_t bin = 0; bin < kGroupBins; ++bin)
        interval = narrow(interval, steps[group * kGroupBins + bin]);
      if ((std::exchange(ends[group], interval) ^ interval) < kRangeUnit) break;
    }
  }
}

}  // namespace

// Writes the highest `bits` that are held, after adding the carry to the bytes before `next`.
inline void CabacEngine::Low::write(int bits, uint8_t*& next) {
  const int held = queued + kRangeBits;
  if (value >> held != 0) {
    for (uint8_t* byte = next - 1; ++*byte == 0;) --byte;
  }
  store_big_endian(next, value << (64 - held));
  next += (bits + 7) / 8;
  value &= (uint64_t{1} << (held - bits)) - 1;
  queued -= bits;
}

inline void CabacEngine::Low::shift_and_add(int shift, uint64_t addend, uint8_t*& next) {
  if (queued + shift >= 64 - kRangeBits) [[unlikely]]
    write(queued & ~7, next);
  value = (value << shift) + addend;
  queued += shift;
}

CabacEngine::CabacEngine(ContextStates states, BitWriter& out) : out_(out), states_(std::move(states)) {}

inline void CabacEngine::add_groups(std::span<const Interval> ends) {
  out_.reserve(ends.size() * kGroupBins + kSpareBytes);
  Low low = low_;
  uint8_t* next = out_.position();
#pragma GCC unroll 4
  for (const Interval end : ends) {
    const uint64_t marked = end % kRangeUnit / kLowUnit;
    const int mark = 63 - __builtin_clzll(marked);
    low.shift_and_add(mark - kRangeBits, marked & ((uint64_t{1} << mark) - 1), next);
  }
  low.write(low.queued & ~7, next);
  out_.advance_to(next);
  low_ = low;
  range_ = ends.back() >> kRangeShift;
}

// Adapting the contexts mostly waits for memory, so each block's is done amid the arithmetic of the one
// before.
void CabacEngine::encode(std::span<const Bin> bins) {
  with_bit_instructions([this, bins] {
    Step steps[2][kBlockBins + kRoundBins];
    Interval ends[kBlockBins / kGroupBins];
    size_t rounds = 0;  // Of groups, in the block that has been adapted.
    for (size_t done = 0, turn = 0; done < bins.size() || rounds > 0; turn ^= 1) {
      const size_t count = std::min(kBlockBins, bins.size() - done);
      Adapter adapt{bins.data() + done, steps[turn], states_.data()};
      if (count == kBlockBins && rounds > 0) {
        narrow_parts(range_ * kRangeUnit, steps[turn ^ 1], kBlockBins / kRoundBins, ends, adapt);
      } else {
        narrow_parts(range_ * kRangeUnit, steps[turn ^ 1], rounds, ends, [] {});
        for (size_t i = 0; i < count; ++i) adapt();
        std::fill_n(adapt.out, kRoundBins, kNoStep);
      }
      if (rounds > 0) add_groups({ends, kParts * rounds});
      bins_ += adapt.bins;
      done += count;
      rounds = (count + kRoundBins - 1) / kRoundBins;
    }
  });
}

CabacEngine::Draft CabacEngine::draft(const ContextStates& states, std::span<const Bin> bins,
                                      RbspStorage& storage) {
  BitWriter out(storage);
  CabacEngine engine(states, out);
  size_t lead_in = 0;
  while (lead_in < bins.size() && out.bytes().size() < kLeadInBytes) {
    const size_t count = std::min(kLeadInStep, bins.size() - lead_in);
    engine.encode(bins.subspan(lead_in, count));
    lead_in += count;
  }

  const uint32_t first_range = engine.range_;
  out = BitWriter(storage);
  engine.low_ = {};
  engine.bins_ = 0;
  engine.encode(bins.subspan(lead_in));
  const size_t low_bits = out.bits() + engine.low_.queued + kRangeBits;
  engine.flush_low();
  return {lead_in,       first_range,  out.bytes().data(),       low_bits,
          engine.range_, engine.bins_, std::move(engine.states_)};
}

bool CabacEngine::encode(std::span<const Bin> bins, const Draft& draft) {
  encode(bins.first(draft.lead_in));
  if (range_ != draft.first_range) {
    encode(bins.subspan(draft.lead_in));
    return false;
  }
  add_low(draft);
  range_ = draft.last_range;
  bins_ += draft.bins;
  states_ = draft.states;
  return true;
}

void CabacEngine::add_low(const Draft& draft) {
  out_.reserve(draft.low_bits / 8 + kSpareBytes);
  constexpr int kBitsAtOnce = 40;
  Low low = low_;
  uint8_t* next = out_.position();
  const uint8_t* const added = draft.low;
  low.value += bits_at(added, 0, kRangeBits);
  for (size_t bit = kRangeBits, end = draft.low_bits; bit < end; bit += kBitsAtOnce) {
    const auto count = static_cast<int>(std::min<size_t>(kBitsAtOnce, end - bit));
    low.shift_and_add(count, bits_at(added, bit, count), next);
  }
  out_.advance_to(next);
  low_ = low;
}

void CabacEngine::encode(const BinRun& run) {
  encode(run.bins);
  if (run.pcm.empty()) return;
  terminate();
  out_.reserve(run.pcm.size() + kSpareBytes);
  out_.put_bytes(run.pcm);
}

void CabacEngine::flush_low() {
  out_.reserve(kSpareBytes);
  uint8_t* next = out_.position();
  low_.write(low_.queued + kRangeBits, next);
  out_.advance_to(next);
  low_ = {};
}

void CabacEngine::terminate() {  // 9.3.4.5
  // The flush writes all of codILow with its last bit set, which at a slice's end is rbsp_stop_one_bit.
  low_.value = (low_.value + range_ - 2) | 1;
  flush_low();
  range_ = kInitialRange;
  ++bins_;
}

}  // namespace cudah264::h264
