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
constexpr int kRangeShift = 32 - kRangeBits;          // Brings a normalised range to the top of a word.
constexpr int kWordBits = 32;                         // Written at a time.
constexpr size_t kSpareBytes = 2 * sizeof(uint64_t);  // For the bits that are queued, and a flush.

// Of a draft's codILow, as many as fit beside the bits that may be queued.
constexpr int kBitsAtOnce = 22;
// A lead-in is coded twice. One guess in 70 outlives this much output, and one in 12 half as much.
constexpr size_t kLeadInBytes = 16;
constexpr size_t kLeadInStep = 32;

// A context's state is kept as the index of its first step. A Bin's lowest byte counts on from there.
constexpr uint16_t first_step(int state) { return 3 * state; }

// One addition keeps two counts: the queued bits in its lowest byte, and the bins above that.
constexpr int kOneBin = 256;

// 9.3.4.2 for one state and one Bin. The new range is (range & keep) + change[qCodIRangeIdx].
struct Step {
  uint64_t changes;  // Four of 16 bits: picking one with a shift is quicker than loading it.
  int16_t keep;
  uint16_t next_state;
  int32_t counts;  // To be added to the new range's leading zeros.
};

constexpr auto kSteps = [] {
  constexpr int kBypassCounts = kOneBin + 1;
  constexpr uint16_t kIdle = first_step(kIdleState);
  std::array<Step, kIdle + 2 * kMaxBypassBins + 1> steps{};
  for (int state = 0; state < kIdleState; ++state) {
    const int mps = state % 2;
    Step* row = &steps[first_step(state)];
    Step& likely = row[mps];
    Step& unlikely = row[1 - mps];
    likely = {0, -1, first_step(state_after(state, mps)), kOneBin - kRangeShift};
    unlikely = {0, 0, first_step(state_after(state, 1 - mps)), likely.counts};
    for (int q = 0; q < 4; ++q) {
      likely.changes |= uint64_t{static_cast<uint16_t>(-kRangeTabLps[state / 2][q])} << (16 * q);
      unlikely.changes |= uint64_t{kRangeTabLps[state / 2][q]} << (16 * q);
    }
    row[then_bypass(0, 1)] = row[0];
    row[then_bypass(0, 1)].counts += kBypassCounts;
  }
  for (int count = 1; count <= kMaxBypassBins; ++count) {
    steps[kIdle + then_bypass(0, count)] = {0, -1, kIdle, count * kBypassCounts - kRangeShift};
  }
  return steps;
}();

// Writes the highest `bits` of the `held` in `low`, after adding its carry to the bytes before `next`.
inline void write_highest(uint64_t& low, int held, int bits, uint8_t*& next) {
  if (low >> held != 0) {
    for (uint8_t* byte = next - 1; ++*byte == 0;) --byte;
  }
  store_big_endian(next, low << (64 - held));
  next += (bits + 7) / 8;
  low &= (uint64_t{1} << (held - bits)) - 1;
}

}  // namespace

CabacEngine::CabacEngine(const ContextStates& states, BitWriter& out) : out_(out), steps_(states.size()) {
  std::ranges::transform(states, steps_.begin(), first_step);
}

void CabacEngine::encode(std::span<const Bin> bins) {
  out_.reserve(bins.size_bytes() + kSpareBytes);
  with_bit_instructions([this, bins] {
    uint64_t low = low_;
    uint64_t range = range_;
    uint32_t top_range = range_ << kRangeShift;
    uint64_t counts = queued_;
    uint8_t* next = out_.position();
    uint16_t* const states = steps_.data();
    for (const Bin bin : bins) {
      uint16_t& state = states[bin >> 16];
      const Step& step = kSteps[size_t{state} + (bin & 0xFF)];
      state = step.next_state;

      const auto change = static_cast<int16_t>(step.changes >> (top_range >> 25 & 0x30));
      const auto keep = static_cast<uint64_t>(step.keep);
      const uint64_t narrowed = (range & keep) + change;
      low += (range - narrowed) & ~keep;
      const int zeros = __builtin_clz(narrowed);
      top_range = static_cast<uint32_t>(narrowed) << zeros;
      range = top_range >> kRangeShift;

      const uint32_t added = zeros + step.counts;
      low = (low << (added & 63)) + (bin >> 8 & 0xFF) * range;
      counts += added;
      if ((counts & kWordBits) != 0) [[unlikely]] {
        write_highest(low, static_cast<int>(counts % kOneBin) + kRangeBits, kWordBits, next);
        counts -= kWordBits;
      }
    }
    out_.advance_to(next);
    low_ = low;
    range_ = range;
    queued_ = static_cast<int>(counts % kOneBin);
    bins_ += counts / kOneBin;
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
  engine.low_ = 0;
  engine.queued_ = 0;
  engine.bins_ = 0;
  engine.encode(bins.subspan(lead_in));
  const size_t low_bits = out.bits() + engine.queued_ + kRangeBits;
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
  uint64_t low = low_ + bits_at(draft.low, 0, kRangeBits);
  int queued = queued_;
  uint8_t* next = out_.position();
  const uint8_t* const added = draft.low;
  for (size_t bit = kRangeBits, end = draft.low_bits; bit < end; bit += kBitsAtOnce) {
    const auto count = static_cast<int>(std::min<size_t>(kBitsAtOnce, end - bit));
    low = (low << count) + bits_at(added, bit, count);
    queued += count;
    if (queued >= kWordBits) {
      write_highest(low, queued + kRangeBits, kWordBits, next);
      queued -= kWordBits;
    }
  }
  out_.advance_to(next);
  low_ = low;
  queued_ = queued;
}

void CabacEngine::encode_pcm(std::span<const uint8_t> samples) {
  terminate();
  out_.reserve(samples.size() + kSpareBytes);
  out_.put_bytes(samples);
}

void CabacEngine::flush_low() {
  uint8_t* next = out_.position();
  write_highest(low_, queued_ + kRangeBits, queued_ + kRangeBits, next);
  out_.advance_to(next);
  queued_ = 0;
}

void CabacEngine::terminate() {  // 9.3.4.5
  // The flush writes all of codILow with its last bit set, which at a slice's end is rbsp_stop_one_bit.
  low_ = (low_ + range_ - 2) | 1;
  flush_low();
  range_ = kInitialRange;
  ++bins_;
}

}  // namespace cudah264::h264
