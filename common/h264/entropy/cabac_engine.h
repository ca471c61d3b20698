// The arithmetic coder of 9.3.4.
//
// The device has listed the bins, and the coder runs through the list in loops that have no branch on them.
// Each block of bins takes three steps: the contexts adapt, the interval narrows in small groups of bins, and
// the groups are added to codILow.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/h264/bit_writer.h"
#include "common/h264/entropy/cabac_contexts.h"
#include "common/h264/entropy/slice_data.h"

namespace cudah264::h264 {

class CabacEngine {
 public:
  // Bins that were coded before the range at their start was known. An unlikely value leaves one of only four
  // ranges, so a wrong guess is soon forgotten. From there on the bins add the same to codILow, whatever it
  // was.
  struct Draft {
    size_t lead_in = 0;  // The bins that went to forget the guess.
    uint32_t first_range = 0;
    const uint8_t* low = nullptr;  // What the others add.
    size_t low_bits = 0;
    uint32_t last_range = 0;
    int64_t bins = 0;
    ContextStates states;
  };

  // The draft points into `storage`.
  static Draft draft(const ContextStates& states, std::span<const Bin> bins, RbspStorage& storage);

  // `out` is byte-aligned.
  CabacEngine(ContextStates states, BitWriter& out);

  void encode(std::span<const Bin> bins);
  // The same, by way of a draft of these bins from the present states. False where it was of no use.
  bool encode(std::span<const Bin> bins, const Draft& draft);
  // Before any samples comes the bin of mb_type that terminates.
  void encode(const BinRun& run);
  // Codes a terminating 1, flushes and aligns `out`. Coding may then begin anew, with the same contexts.
  void terminate();

  [[nodiscard]] int64_t bins() const { return bins_; }

 private:
  static constexpr uint32_t kInitialRange = 510;

  // The part of codILow that is not yet written: nine bits, then the queued ones, then a carry.
  struct Low {
    uint64_t value = 0;
    int queued = 0;

    void shift_and_add(int shift, uint64_t addend, uint8_t*& next);
    void write(int bits, uint8_t*& next);
  };

  void add_groups(std::span<const uint64_t> ends);
  void add_low(const Draft& draft);
  void flush_low();

  BitWriter& out_;
  Low low_;
  uint32_t range_ = kInitialRange;
  int64_t bins_ = 0;
  ContextStates states_;
};

}  // namespace cudah264::h264
