#include "cuda/kernels/ingest/background_blur.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kPeakWeight = 127;  // The most that dot4 takes.

// 4x4 samples. A line runs in the direction of the blur.
struct Cell {
  uint32_t lines[4];
};

DEVICE Cell transposed(const Cell& cell) {
  Cell result{};
  UNROLL for (int i = 0; i < 4; ++i) {
    result.lines[i] = pack4(byte_of(cell.lines[0], i), byte_of(cell.lines[1], i), byte_of(cell.lines[2], i),
                            byte_of(cell.lines[3], i));
  }
  return result;
}

DEVICE Cell load_cell(const Plane& plane, int x, int y, bool vertical) {
  Cell cell{};
  UNROLL for (int row = 0; row < 4; ++row) cell.lines[row] = load<uint32_t>(plane.at(x, y + row));
  return vertical ? transposed(cell) : cell;
}

// From a square of luma samples to the nearest box: 0 where they touch. An octagon stands in for the circle.
DEVICE int distance_to_boxes(const BackgroundBlur& kernel, int x, int y, int side) {
  int nearest = kernel.full_distance;
  for (int i = 0; i < kernel.box_count; ++i) {
    const BackgroundBlur::Box& box = kernel.boxes[i];
    const int across = greater(0, greater(box.left - x - side, x - box.right));
    const int down = greater(0, greater(box.top - y - side, y - box.bottom));
    nearest = lesser(nearest, greater(across, down) + lesser(across, down) * 3 / 8);
  }
  return nearest;
}

// A triangular filter whose weights reach 0 at `reach` sixteenths of a sample. What lies outside the plane
// has no weight.
DEVICE Cell blur_cell(const Plane& in, int x, int y, bool vertical, int reach) {
  const int slope = kPeakWeight * 16 * 256 / reach;
  const int span = round_up(reach / 16, 4);
  const int position = vertical ? y : x;
  const int last = lesser(span, (vertical ? in.height : in.width) - 4 - position);

  int sums[4][4] = {};
  int totals[4] = {};
  for (int offset = greater(-span, -position); offset <= last; offset += 4) {
    const Cell cell = load_cell(in, vertical ? x : x + offset, vertical ? y + offset : y, vertical);
    const auto weight = [&](int step) {
      return greater(0, kPeakWeight - ((magnitude(offset + step) * slope + 128) >> 8));
    };
    UNROLL for (int i = 0; i < 4; ++i) {
      const uint32_t weights = pack4(weight(-i), weight(1 - i), weight(2 - i), weight(3 - i));
      totals[i] = dot4(0x01010101, weights, totals[i]);
      UNROLL for (int line = 0; line < 4; ++line) sums[line][i] =
          dot4(cell.lines[line], weights, sums[line][i]);
    }
  }

  Cell result{};
  UNROLL for (int line = 0; line < 4; ++line) {
    const auto mean = [&](int i) { return (sums[line][i] + totals[i] / 2) / totals[i]; };
    result.lines[line] = pack4(mean(0), mean(1), mean(2), mean(3));
  }
  return vertical ? transposed(result) : result;
}

// A lane takes a cell.
DEVICE void blur_background(const BackgroundBlur& kernel, NoScratch& /*scratch*/, int item) {
  const Tile tile = BackgroundBlur::Tiles::locate(kernel.out, item);
  const Plane& out = kernel.out.planes[tile.plane];
  const int scale = tile.plane == 0 || kernel.out.full_chroma() ? 1 : 2;
  each_lane([&](int lane) {
    const int x = tile.x + 4 * lane;
    if (x >= out.width) return;
    const int distance = distance_to_boxes(kernel, x * scale, tile.y * scale, 4 * scale);
    // A reach of one sample changes nothing.
    const int reach = 16 + kernel.full_reach * distance / (kernel.full_distance * scale);
    const Cell cell = blur_cell(kernel.in.planes[tile.plane], x, tile.y, kernel.vertical, reach);
    UNROLL for (int row = 0; row < 4; ++row) store(out.at(x, tile.y + row), cell.lines[row]);
  });
}

}  // namespace

WARP_KERNEL(BackgroundBlur, NoScratch, blur_background)

}  // namespace cudah264
