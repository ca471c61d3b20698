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

// Whatever a Bin does to the interval (9.3.4.2 and 9.3.4.4) is linear in codIRange and codIRangeLPS.
struct Narrowing {
  Interval by_range;
  Interval by_quarter[4];  // By qCodIRangeIdx.
};

// A decision has no sign behind it, or either one. The symbols 0, 2 and 3 stand for those.
constexpr int kSigns = 3;
constexpr int kSymbols = 1 << kSymbolBits;
constexpr int bypass_bins_of(unsigned symbol) { return symbol < 2 ? 0 : std::bit_width(symbol) - 1; }

// What each unit of the range that a decision leaves comes to, after the bypass bins of `symbol`.
constexpr Interval unit_after(unsigned symbol) {
  const int count = bypass_bins_of(symbol);
  return (kRangeUnit + symbol % (1U << count) * kLowUnit) >> count;
}

// Those of bypass bins alone come first. The others go by sign, by pStateIdx, and by whether the value is
// unlikely.
constexpr int narrowing_index(int state, unsigned symbol) {
  if (state == kIdleState) return static_cast<int>(symbol);
  const int unlikely = (symbol == 1) != (state % 2 == 1) ? 1 : 0;
  return kSymbols + (std::max<int>(symbol, 1) - 1) * kIdleState + state / 2 * 2 + unlikely;
}

constexpr auto kNarrowings = [] {
  std::array<Narrowing, kSymbols + kSigns * kIdleState> all{};
  for (unsigned symbol = 0; symbol < kSymbols; ++symbol)
    all[symbol].by_range = unit_after(symbol) - kRangeUnit;
  for (int state = 0; state < kIdleState; state += 2) {
    for (const unsigned symbol : {0, 2, 3}) {
      const Interval unit = unit_after(symbol);
      Narrowing& likely = all[narrowing_index(state, symbol)];
      Narrowing& unlikely = all[narrowing_index(state + 1, symbol)];
      likely.by_range = unit - kRangeUnit;
      unlikely.by_range = kLowUnit - kRangeUnit;
      for (int q = 0; q < 4; ++q) {
        likely.by_quarter[q] = -unit * kRangeTabLps[state / 2][q];
        unlikely.by_quarter[q] = (unit - kLowUnit) * kRangeTabLps[state / 2][q];
      }
    }
  }
  return all;
}();

using NarrowingOffset = uint16_t;  // In bytes, into kNarrowings.
constexpr NarrowingOffset kNoNarrowing = 0;

// What a symbol does in a state. From the top are the number of its bins in 16 bits, the next state's first
// step in 32, and a NarrowingOffset. Adding up a block's steps therefore counts its bins.
using Step = uint64_t;

constexpr uint32_t first_step(int state) { return 4 * state; }  // A context has the symbols 0 to 3.

constexpr auto kSteps = [] {
  std::array<Step, first_step(kIdleState) + kSymbols> steps{};
  for (int state = 0; state <= kIdleState; ++state) {
    const bool idle = state == kIdleState;
    for (int symbol = 0; symbol < (idle ? kSymbols : 4); ++symbol) {
      const Step bins = (idle ? 0 : 1) + bypass_bins_of(symbol);
      const Step next = first_step(state_after(state, symbol == 1 ? 1 : 0));
      steps[first_step(state) + symbol] =
          bins << 48 | next << 16 | narrowing_index(state, symbol) * sizeof(Narrowing);
    }
  }
  return steps;
}();

// Takes the contexts through a block's bins, one at a call, and notes how each narrows the interval.
struct Adapter {
  const Bin* next;
  NarrowingOffset* out;
  uint32_t* states;
  Step sum = 0;

  void operator()() {
    const unsigned bin = *next++;
    uint32_t& state = states[bin >> kSymbolBits];
    const Step step = kSteps[state + bin % kSymbols];
    *out++ = step;
    sum += step;
    state = step >> 16;
  }
  [[nodiscard]] int bins() const { return static_cast<int>(sum >> 48); }
};

inline Interval narrow(Interval interval, NarrowingOffset offset) {
  const auto* narrowing =
      reinterpret_cast<const Narrowing*>(reinterpret_cast<const char*>(kNarrowings.data()) + offset);
  interval += (interval >> kRangeShift) * narrowing->by_range +
              narrowing->by_quarter[(interval >> (kRangeShift + 6)) - 4];
  return interval << __builtin_clzll(interval);
}

constexpr size_t kPairBins = size_t{2} * kGroupBins;  // A group in each half of a block.
// Longer blocks have fewer guesses to mend, but crowd the first-level cache.
constexpr size_t kBlockBins = 170 * kPairBins;

// Leaves the interval at the end of each group in `ends`, and calls meanwhile() once for each bin. A bin has
// to wait for the range that the last one left, so the two halves go side by side, the second from a guess.
template <class Meanwhile>
void narrow_halves(Interval before, const NarrowingOffset* offsets, size_t half_groups, Interval* ends,
                   Meanwhile&& meanwhile) {
  Interval first = before;
  Interval second = before;
  for (size_t group = 0; group < half_groups; ++group) {
    first = begin_group(first);
    second = begin_group(second);
#pragma GCC unroll 8
    for (size_t bin = 0; bin < kGroupBins; ++bin) {
      first = narrow(first, offsets[group * kGroupBins + bin]);
      meanwhile();
      second = narrow(second, offsets[(half_groups + group) * kGroupBins + bin]);
      meanwhile();
    }
    ends[group] = first;
    ends[half_groups + group] = second;
  }
  // The second half begins again from its true range, until that has come to agree with the guess.
  for (size_t group = half_groups; group < 2 * half_groups; ++group) {
    first = begin_group(first);
    for (size_t bin = 0; bin < kGroupBins; ++bin) first = narrow(first, offsets[group * kGroupBins + bin]);
    if ((std::exchange(ends[group], first) ^ first) < kRangeUnit) break;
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

CabacEngine::CabacEngine(const ContextStates& states, BitWriter& out) : out_(out), steps_(states.size()) {
  std::ranges::transform(states, steps_.begin(), first_step);
}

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
    NarrowingOffset offsets[2][kBlockBins + kPairBins];
    Interval ends[kBlockBins / kGroupBins];
    size_t pairs = 0;  // Of groups, in the block that has been adapted.
    for (size_t done = 0, turn = 0; done < bins.size() || pairs > 0; turn ^= 1) {
      const size_t count = std::min(kBlockBins, bins.size() - done);
      Adapter adapt{bins.data() + done, offsets[turn], steps_.data()};
      if (count == kBlockBins && pairs > 0) {
        narrow_halves(range_ * kRangeUnit, offsets[turn ^ 1], kBlockBins / kPairBins, ends, adapt);
      } else {
        narrow_halves(range_ * kRangeUnit, offsets[turn ^ 1], pairs, ends, [] {});
        for (size_t i = 0; i < count; ++i) adapt();
        std::fill_n(adapt.out, kPairBins, kNoNarrowing);
      }
      if (pairs > 0) add_groups({ends, 2 * pairs});
      bins_ += adapt.bins();
      done += count;
      pairs = (count + kPairBins - 1) / kPairBins;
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
  return {lead_in,       first_range,  out.bytes().data(),      low_bits,
          engine.range_, engine.bins_, std::move(engine.steps_)};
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
  steps_ = draft.steps;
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
