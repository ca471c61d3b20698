// Writes whole access units.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/h264/headers/syntax.h"
#include "common/h264/macroblock.h"

namespace cudah264 {
class WorkerPool;
}

namespace cudah264::h264 {

class Bands;

struct CodedMacroblocks {
  std::span<const Macroblock> records;  // In raster order.
  std::span<const uint16_t> payload;
};

struct AccessUnit {
  SliceHeader header;
  Sei sei;
  int slices = 1;
  bool delimiter = true;
  bool parameter_sets = false;
};

// What gives a picture the same bytes sooner, for more work.
struct Helpers {
  WorkerPool& workers;
  int threads;
  Bands& bands;
};

// Safe to call for several pictures at once, each with bands of its own or none.
std::vector<uint8_t> write_access_unit(const Sequence& sequence, const AccessUnit& unit,
                                       const CodedMacroblocks& macroblocks, NalFormat format,
                                       const Helpers* helpers = nullptr);

}  // namespace cudah264::h264
