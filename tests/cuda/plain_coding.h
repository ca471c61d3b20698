// Prediction and residual coding, one sample at a time and with no lanes, for checking the kernels against.
#pragma once

#include <array>
#include <vector>

#include "cuda/kernels/primitives/picture_views.h"

namespace cudah264::plain {

// A picture on the host, in the layout of a reference. Its margins are never read.
struct Frame {
  explicit Frame(const Geometry& geometry) : geometry(geometry), bytes(geometry.reference_bytes()) {}

  // Beyond the picture, the nearest sample inside it.
  [[nodiscard]] int at(int plane, int x, int y) const;

  Geometry geometry;
  std::vector<uint8_t> bytes;
};

// A macroblock's samples by plane, line and column. Chroma fills only 8x8.
using Pixels = std::array<std::array<std::array<int, 16>, 16>, 3>;

Pixels read(const Frame& frame, int macroblock);
void write(Frame& frame, int macroblock, const Pixels& pixels);

// 8.4.2, with no explicit weights and with the two lists weighing the same.
using Lists = std::array<std::vector<Frame>, 2>;
Pixels predict(const Lists& lists, int macroblock, const h264::MacroblockMotion& motion);

h264::MacroblockMotion uniform(h264::Motion past, h264::Motion future = h264::Motion::unused());

// Of luma. The SAD is that of the quadrants in one partition.
int sad(const Pixels& a, const Pixels& b, int shape = 0, int partition = 0);
int satd(const Pixels& a, const Pixels& b);

// The lengths of a vector difference's two se(v), and of a reference index in a list of this length.
int vector_length(int dx, int dy);
int reference_length(int ref, int list_length);

int distortion_of_price(int sixteenths, const MacroblockQp& qp);
int sad_of_bits(int bits, const MacroblockQp& qp);

// What the neighbours' vectors suggest before any is final: the median of left, above and above right.
h264::QuarterPel guess(const Geometry& geometry, int macroblock,
                       const std::vector<h264::QuarterPel>& vectors);

using SlotLevels = std::array<std::array<int, 16>, h264::kSlots>;

struct Residual {
  SlotLevels levels{};
  bool transform_8x8 = false;
  int coded = 0;    // The distortion that is left, plus the price of the levels.
  int dropped = 0;  // The distortion with no levels.
};

// The levels of an inter macroblock. `table` is the host's copy of the coding's.
Residual quantise(const Pixels& source, const Pixels& prediction, MacroblockQp qp,
                  const ResidualCoding& coding, const PriceTable& table);

// What estimate_residual() gives, which has no levels.
Residual estimate(const Pixels& source, const Pixels& prediction, const MacroblockQp& qp,
                  const ResidualCoding& coding);

}  // namespace cudah264::plain
