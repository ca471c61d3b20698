#include "tests/cuda/plain_coding.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "common/h264/tables/transform.h"

namespace cudah264::plain {
namespace {

using h264::Motion;

int size_of(int plane) { return plane == 0 ? 16 : 8; }

template <class F>
void each_sample(F visit) {
  for (int plane = 0; plane < 3; ++plane) {
    for (int y = 0; y < size_of(plane); ++y) {
      for (int x = 0; x < size_of(plane); ++x) visit(plane, x, y);
    }
  }
}

// 8.4.2.2.1, at a position in half samples.
int half_sample(const Frame& frame, int x, int y) {
  constexpr int kTaps[2][6] = {{0, 0, 32, 0, 0, 0}, {1, -5, 20, 20, -5, 1}};
  int total = 512;
  for (int down = 0; down < 6; ++down) {
    for (int across = 0; across < 6; ++across) {
      const int weight = kTaps[x & 1][across] * kTaps[y & 1][down];
      if (weight != 0) total += weight * frame.at(0, (x >> 1) + across - 2, (y >> 1) + down - 2);
    }
  }
  return clip_sample(total >> 10);
}

// The same in quarter samples. A diagonal position takes the two that are half samples in one direction only.
int quarter_sample(const Frame& frame, int x, int y) {
  if (x % 2 == 0 && y % 2 == 0) return half_sample(frame, x / 2, y / 2);
  if (x % 2 == 0 || y % 2 == 0)
    return (half_sample(frame, x >> 1, y >> 1) + half_sample(frame, (x + 1) >> 1, (y + 1) >> 1) + 1) / 2;
  const auto half = [](int at) { return at >> 1 | 1; };
  const auto nearest_integer = [](int at) { return 2 * ((at + 2) >> 2); };
  return (half_sample(frame, half(x), nearest_integer(y)) + half_sample(frame, nearest_integer(x), half(y)) +
          1) /
         2;
}

// 8.4.2.2.2, in eighth samples.
int chroma_sample(const Frame& frame, int plane, int x, int y) {
  const auto across = [&](int line) {
    return (8 - (x & 7)) * frame.at(plane, x >> 3, line) + (x & 7) * frame.at(plane, (x >> 3) + 1, line);
  };
  return ((8 - (y & 7)) * across(y >> 3) + (y & 7) * across((y >> 3) + 1) + 32) >> 6;
}

using Matrix = int[4][4];
constexpr Matrix kHadamard4 = {{1, 1, 1, 1}, {1, 1, -1, -1}, {1, -1, -1, 1}, {1, -1, 1, -1}};
constexpr Matrix kCore4 = {{1, 1, 1, 1}, {2, 1, -1, -2}, {1, -1, -1, 1}, {1, -2, 2, -1}};

// Frequency (u, v) of the difference in one 4x4 block.
int coefficient(const Matrix& basis, const Pixels& a, const Pixels& b, int plane, int block, int u, int v) {
  int total = 0;
  for (int i = 0; i < 16; ++i) {
    const int x = h264::block_x(block) + i % 4;
    const int y = h264::block_y(block) + i / 4;
    total += basis[u][i % 4] * basis[v][i / 4] * (a[plane][y][x] - b[plane][y][x]);
  }
  return total;
}

// In 64ths of a quantiser step.
int in_steps(int value, int forward_scale, int shift) {
  return static_cast<int>(int64_t{value} * forward_scale / (int64_t{1} << shift));
}

int dropped_error(int value) { return std::min(std::abs(value), 511) * std::min(std::abs(value), 2047); }

// The error that a level leaves, over that of dropping the coefficient.
int error_change(int value, int level) {
  const int size = std::abs(value);
  if (level == 1 && size > 511) return error_change(511, 1);
  return (size - 64 * level) * (size - 64 * level) - dropped_error(value);
}

int rounded(int value, int least) { return std::max(least, (std::abs(value) + 29) / 64); }
int doublings(int level) { return static_cast<int>(std::bit_width(static_cast<unsigned>(level))) - 1; }

struct Block {
  std::vector<int> levels;
  int change = 0;  // What coding it adds to the cost of dropping it, so never above zero.
  int dropped = 0;
};

// Tries every place for a block's last level, and every place for the last one that is over one, or none.
Block choose(const std::vector<int>& scaled, const PositionPrices* positions, const MagnitudePrices& prices,
             const MacroblockQp& qp) {
  constexpr int kNever = 1 << 26;
  const int unit = (qp.bit_cost + 8) / 16;
  const int count = static_cast<int>(scaled.size());
  using Choice = std::pair<int, int>;  // A cost and a level.
  const auto choice = [&](int i, int turn, int length) {
    const int size = std::abs(scaled[i]);
    const int contexts = i + 1 < turn ? 1 : 0;
    const int flags = i + 1 == length ? positions[i].last : positions[i].level;
    const int level = rounded(size, 2);
    const int beyond_two = std::min(prices.more * (level - 2), 40 * doublings(level));
    const Choice zero{unit * positions[i].zero, 0};
    const Choice one{size > 36 ? error_change(size, 1) + unit * (flags + prices.one[contexts]) : kNever, 1};
    const Choice larger{
        size > 88 ? error_change(size, level) + unit * (flags + prices.two[contexts] + beyond_two) : kNever,
        level};
    return i + 1 == turn     ? larger
           : i + 1 == length ? one
           : i < turn        ? std::min({zero, one, larger})
                             : std::min(zero, one);
  };
  Block block;
  for (const int value : scaled) block.dropped += dropped_error(value);
  for (int length = 1; length <= count; ++length) {
    for (int turn = 0; turn <= length && std::abs(scaled[length - 1]) > 36; ++turn) {
      if (turn > 0 && std::abs(scaled[turn - 1]) <= 88) continue;
      int cost = unit * prices.block;
      for (int i = 0; i < length; ++i) cost += choice(i, turn, length).first;
      if (cost >= block.change) continue;
      block.change = cost;
      block.levels.resize(length);
      for (int i = 0; i < length; ++i)
        block.levels[i] = choice(i, turn, length).second * (scaled[i] < 0 ? -1 : 1);
    }
  }
  return block;
}

Block choose_dc(int scaled, const LevelPrices& prices, const MacroblockQp& qp) {
  const int level = rounded(scaled, 1);
  const int change = error_change(scaled, level) +
                     distortion_of_price(prices.nonzero + prices.doubling * doublings(level), qp);
  return change < 0 ? Block{{scaled < 0 ? -level : level}, change, dropped_error(scaled)}
                    : Block{{}, 0, dropped_error(scaled)};
}

// Blocks that one part of coded_block_pattern switches on together.
struct Group {
  SlotLevels levels{};
  int change = 0;
  int dropped = 0;

  void add(const Block& block, int slot, size_t first = 0) {
    for (size_t i = 0; i < block.levels.size(); ++i)
      levels[slot + (first + i) / 16][(first + i) % 16] = block.levels[i];
    change += block.change;
    dropped += block.dropped;
  }
  void add(const Group& other) {
    for (int i = 0; i < 16 * h264::kSlots; ++i) levels[i / 16][i % 16] += other.levels[i / 16][i % 16];
    change += other.change;
    dropped += other.dropped;
  }
  [[nodiscard]] Group if_worth(int overhead) const {
    return change + overhead < 0 ? Group{levels, change + overhead, dropped} : Group{{}, 0, dropped};
  }
};

struct Quantiser {
  const Pixels& source;
  const Pixels& prediction;
  const MacroblockQp& qp;
  const ResidualPrices& prices;
  const PriceTable& table;

  [[nodiscard]] Block choose_as(int kind, const std::vector<int>& scaled, int first = 0) const {
    return choose(scaled, &table.positions[first_position_of(kind) + first], table.magnitudes[kind], qp);
  }

  [[nodiscard]] int cost(int price) const { return distortion_of_price(price, qp); }

  [[nodiscard]] std::vector<int> scan_4x4(int plane, int block) const {
    const int step = plane == 0 ? qp.qp : qp.chroma_qp;
    std::vector<int> scaled(16);
    for (int i = 0; i < 16; ++i) {
      scaled[h264::scan_position(4, i % 4, i / 4)] =
          in_steps(coefficient(kCore4, source, prediction, plane, block, i % 4, i / 4),
                   h264::scale_4x4(step % 6, i % 2 + i / 4 % 2).forward, 9 + step / 6);
    }
    return scaled;
  }

  [[nodiscard]] std::vector<int> scan_8x8(int quadrant) const {
    std::vector<int> scaled(64);
    for (int u = 0; u < 8; ++u) {
      int column[8] = {};
      for (int i = 0; i < 64; ++i) {
        const int x = 8 * (quadrant % 2) + i % 8;
        const int y = 8 * (quadrant / 2) + i / 8;
        column[i / 8] += h264::basis_8(u, i % 8) * (source[0][y][x] - prediction[0][y][x]);
      }
      h264::forward_8(column);
      for (int v = 0; v < 8; ++v) {
        scaled[h264::scan_position(8, u, v)] =
            in_steps(column[v], h264::scale_8x8(qp.qp % 6, u, v).forward, 13 + qp.qp / 6);
      }
    }
    return scaled;
  }

  [[nodiscard]] Group luma_4x4() const {
    Group luma;
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      Group group;
      for (int block = 4 * quadrant; block < 4 * quadrant + 4; ++block) {
        group.add(choose_as(kLuma4x4Kind, scan_4x4(0, block)), h264::kLumaSlot + block);
      }
      luma.add(group.if_worth(cost(prices.block_group)));
    }
    return luma;
  }

  [[nodiscard]] Group luma_8x8() const {
    Group luma;
    for (int quadrant = 0; quadrant < 4; ++quadrant) {
      luma.add(choose_as(kLuma8x8Kind, scan_8x8(quadrant)), h264::kLumaSlot + 4 * quadrant);
    }
    return luma;
  }

  [[nodiscard]] Group chroma() const {
    const LevelPrices& levels = prices.levels_4x4;
    Group all;
    Group ac;
    for (int i = 0; i < 8; ++i) {
      const int plane = 1 + i / 4;
      const std::vector<int> scaled = scan_4x4(plane, i % 4);
      ac.add(choose_as(kChromaKind, {scaled.begin() + 1, scaled.end()}, 1), h264::kChromaAcSlot + i, 1);
      int dc = 0;
      for (int block = 0; block < 4; ++block) {
        const int sign = std::popcount(static_cast<unsigned>(block & i)) % 2 == 0 ? 1 : -1;
        dc += sign * coefficient(kCore4, source, prediction, plane, block, 0, 0);
      }
      const int scaled_dc = in_steps(dc, h264::scale_4x4(qp.chroma_qp % 6, 0).forward, 10 + qp.chroma_qp / 6);
      all.add(choose_dc(scaled_dc, levels, qp), h264::kChromaDcSlot + i / 4, i % 4);
    }
    all.add(ac.if_worth(2 * cost(prices.block_group)));
    return all.if_worth(cost(prices.block_group) + cost(levels.block));
  }
};

int weighed(int cost, int weight) { return cost + cost / 16 * (weight - 256) / 16; }

// In 256ths: how much more the error counts for the roughness that the prediction's quadrants lack.
int texture_weight(const Pixels& source, const Pixels& prediction, int strength) {
  int lost[4] = {};
  for (int y = 0; y < 16; ++y) {
    for (int x = 0; x < 16; ++x) {
      const auto steps = [&](const Pixels& of) {
        return (x % 4 > 0 ? std::abs(of[0][y][x] - of[0][y][x - 1]) : 0) +
               (y % 4 > 0 ? std::abs(of[0][y][x] - of[0][y - 1][x]) : 0);
      };
      lost[x / 8 + 2 * (y / 8)] += steps(source) - steps(prediction);
    }
  }
  int loss = 0;
  for (const int one : lost) loss += std::max(one, 0);
  return 256 + strength * std::min(256, 256 * loss / (sad(source, prediction) + 64)) / 256;
}

int exp_golomb_length(int code_number) { return 2 * static_cast<int>(std::bit_width(code_number + 1U)) - 1; }

}  // namespace

int Frame::at(int plane, int x, int y) const {
  const Plane view = geometry.plane(const_cast<uint8_t*>(bytes.data()), plane);
  return *view.at(clip3(0, view.width - 1, x), clip3(0, view.height - 1, y));
}

Pixels read(const Frame& frame, int macroblock) {
  const int columns = frame.geometry.columns;
  Pixels pixels{};
  each_sample([&](int plane, int x, int y) {
    pixels[plane][y][x] =
        frame.at(plane, macroblock % columns * size_of(plane) + x, macroblock / columns * size_of(plane) + y);
  });
  return pixels;
}

void write(Frame& frame, int macroblock, const Pixels& pixels) {
  const int columns = frame.geometry.columns;
  each_sample([&](int plane, int x, int y) {
    *frame.geometry.plane(frame.bytes.data(), plane)
         .at(macroblock % columns * size_of(plane) + x, macroblock / columns * size_of(plane) + y) =
        static_cast<uint8_t>(clip_sample(pixels[plane][y][x]));
  });
}

Pixels predict(const Lists& lists, int macroblock, const h264::MacroblockMotion& motion) {
  const int columns = lists[0][0].geometry.columns;
  Pixels pixels{};
  each_sample([&](int plane, int x, int y) {
    const int size = size_of(plane);
    int total = 0;
    int count = 0;
    for (int list = 0; list < 2; ++list) {
      const Motion one = motion.lists[list][2 * x / size + 2 * (2 * y / size)];
      if (!one.used()) continue;
      const int from_x = 64 * (macroblock % columns) + 64 / size * x + one.x();
      const int from_y = 64 * (macroblock / columns) + 64 / size * y + one.y();
      const Frame& frame = lists[list].at(one.ref());
      total +=
          plane == 0 ? quarter_sample(frame, from_x, from_y) : chroma_sample(frame, plane, from_x, from_y);
      ++count;
    }
    pixels[plane][y][x] = count == 2 ? (total + 1) / 2 : total;
  });
  return pixels;
}

h264::MacroblockMotion uniform(Motion past, Motion future) {
  return {{{past, past, past, past}, {future, future, future, future}}};
}

int sad(const Pixels& a, const Pixels& b, int shape, int partition) {
  int total = 0;
  for (int y = 0; y < 16; ++y) {
    for (int x = 0; x < 16; ++x) {
      if (h264::partition_of(shape, x / 8 + 2 * (y / 8)) == partition)
        total += std::abs(a[0][y][x] - b[0][y][x]);
    }
  }
  return total;
}

int satd(const Pixels& a, const Pixels& b) {
  int total = 0;
  for (int i = 0; i < 256; ++i) total += std::abs(coefficient(kHadamard4, a, b, 0, i / 16, i % 4, i / 4 % 4));
  return total / 2;
}

int vector_length(int dx, int dy) {
  const auto length = [](int value) { return exp_golomb_length(value > 0 ? 2 * value - 1 : -2 * value); };
  return length(dx) + length(dy);
}

int reference_length(int ref, int list_length) { return list_length == 1 ? 0 : exp_golomb_length(ref); }

int distortion_of_price(int sixteenths, const MacroblockQp& qp) { return sixteenths * (qp.bit_cost / 4) / 4; }
int sad_of_bits(int bits, const MacroblockQp& qp) { return bits * qp.sad_per_bit / 16; }

h264::QuarterPel guess(const Geometry& geometry, int macroblock,
                       const std::vector<h264::QuarterPel>& vectors) {
  const int column = macroblock % geometry.columns;
  const int above = macroblock >= geometry.columns ? macroblock - geometry.columns : macroblock;
  const h264::QuarterPel a = vectors[column > 0 ? macroblock - 1 : above];
  const h264::QuarterPel b = vectors[above];
  const h264::QuarterPel c = vectors[column + 1 < geometry.columns ? above + 1 : above];
  return h264::quarter_pel(h264::median(a.x, b.x, c.x), h264::median(a.y, b.y, c.y));
}

Residual quantise(const Pixels& source, const Pixels& prediction, MacroblockQp qp,
                  const ResidualCoding& coding, const PriceTable& table) {
  const int weight = texture_weight(source, prediction, coding.texture_weight);
  qp.bit_cost = qp.bit_cost * 256 / weight;
  const Quantiser quantiser{source, prediction, qp, coding.prices, table};
  const Group small = quantiser.luma_4x4();
  const Group large = coding.transform_8x8 ? quantiser.luma_8x8() : Group{};
  const bool use_8x8 = large.change < 0 && large.dropped + large.change < small.dropped + small.change;
  Group all = quantiser.chroma();
  const int dropped = small.dropped + all.dropped;
  all.add(use_8x8 ? large : small);
  const int overhead = quantiser.cost(coding.prices.any_levels);
  return {all.if_worth(overhead).levels, use_8x8,
          weighed(std::min(dropped, all.dropped + all.change + overhead), weight), weighed(dropped, weight)};
}

Residual estimate(const Pixels& source, const Pixels& prediction, const MacroblockQp& qp,
                  const ResidualCoding& coding) {
  const Quantiser quantiser{source, prediction, qp, coding.prices, {}};
  int coded = 0;
  int dropped = 0;
  for (int plane = 0; plane < 3; ++plane) {
    for (int block = 0; block < (plane == 0 ? 16 : 4); ++block) {
      int kept = quantiser.cost(16);
      int error = 0;
      for (const int value : quantiser.scan_4x4(plane, block)) {
        const int as_level = quantiser.cost(40) + quantiser.cost(20) / 64 * std::min(std::abs(value), 511);
        kept += std::min(as_level, dropped_error(value));
        error += dropped_error(value);
      }
      coded += std::min(kept, error);
      dropped += error;
    }
  }
  const int weight = texture_weight(source, prediction, coding.texture_weight);
  return {.coded = weighed(coded, weight), .dropped = weighed(dropped, weight)};
}

}  // namespace cudah264::plain
