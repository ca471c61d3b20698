#include "cuda/kernels/ingest/tone_map.h"

#include "cuda/warp/kernel.h"

namespace cudah264 {
namespace {

constexpr int kWhite = 1 << kLightBits;

// A channel's sample, in 16 bits.
DEVICE int sample_at(const SignalLayout& in, int channel, int x, int y) {
  const ColourChannel& from = in.channels[channel];
  const uint8_t* at = from.origin + (y * from.stride + x * from.step);
  if (in.sample_bits == 8) return at[0] << 8;
  return ((at[0] | at[1] << 8) << (16 - in.sample_bits)) & 0xffff;
}

// The two chroma samples on either side of a pixel along one axis, and the second one's weight in eighths.
struct Between {
  int first;
  int second;
  int eighths;
};

// Chroma has `count` samples, of which the first lies `offset` half pixels into the picture. With a `step` of
// 2, only those of the pixel's own field count.
DEVICE Between chroma_around(int pixel, int halvings, int offset, int step, int count) {
  if (halvings == 0) return {pixel, pixel, 0};
  const int field = pixel & (step - 1);
  const int eighths = (2 * pixel - offset - 4 * field) * (2 / step);
  const int last = greater(count - 1 - field, 0) / step;
  const auto sample = [&](int index) { return lesser(clip3(0, last, index) * step + field, count - 1); };
  return {sample(eighths >> 3), sample((eighths >> 3) + 1), eighths & 7};
}

DEVICE int chroma_at(const SignalLayout& in, int channel, const Between& columns, const Between& rows) {
  const auto mix = [](const Between& between, const auto& at) {
    return (8 - between.eighths) * at(between.first) + between.eighths * at(between.second);
  };
  const auto in_row = [&](int y) {
    return mix(columns, [&](int x) { return sample_at(in, channel, x, y); });
  };
  return (mix(rows, in_row) + 32) >> 6;
}

DEVICE int64_t product(const int (&row)[3], const int (&column)[3]) {
  return int64_t{row[0]} * column[0] + int64_t{row[1]} * column[1] + int64_t{row[2]} * column[2];
}

DEVICE int rounded(int64_t value, int bits) {
  return static_cast<int>((value + (int64_t{1} << (bits - 1))) >> bits);
}

DEVICE int value_at(const LightCurve& curve, int light) {
  constexpr int kFractionBits = 10;
  const auto bits = static_cast<uint32_t>(greater(light, 1));
  const int octave = highest_bit(bits);
  const auto within =
      static_cast<int>(bits << (31 - octave) << 1 >> (32 - LightCurve::kStepBits - kFractionBits));
  const int* point = curve.points + ((octave << LightCurve::kStepBits) + (within >> kFractionBits));
  return point[0] +
         rounded(int64_t{point[1] - point[0]} * (within & ((1 << kFractionBits) - 1)), kFractionBits);
}

DEVICE void amplify(int (&light)[3], int gain) {
  UNROLL for (int& part : light) part = rounded(int64_t{part} * gain, kLightBits);
}

// From a pixel's samples, less their zeros, to its SDR light.
DEVICE void map_pixel(const ToneMap& kernel, const int (&samples)[3], int (&light)[3]) {
  const ToneTables& tables = *kernel.tables;
  int wide[3];
  UNROLL for (int c = 0; c < 3; ++c) {
    const int signal = rounded(product(kernel.in.weights[c], samples), SignalLayout::kWeightBits);
    wide[c] = tables.light_of_signal[clip3(0, ToneTables::kTopSignal, signal)];
  }
  UNROLL for (int c = 0; c < 3; ++c) light[c] = rounded(product(kernel.gamut[c], wide), ToneMap::kGamutBits);
  if (kernel.scene_light) {
    const int luminance_weights[3] = {13933, 46871, 4732};  // BT.709's, in 16 bits.
    amplify(light, value_at(tables.display_gain, rounded(product(luminance_weights, light), 16)));
  }
  // One gain for all three keeps the hue, and leaves none above white.
  amplify(light, value_at(tables.compression, greater(light[0], greater(light[1], light[2]))));
}

// A lane takes a column of the tile at a time, so that the warp's reads and writes adjoin.
DEVICE void tone_map(const ToneMap& kernel, NoScratch& /*scratch*/, int item) {
  const SignalLayout& in = kernel.in;
  const Tile tile = ToneMap::Tiles::locate(kernel.size, kernel.size, item);
  const Extent chroma_size = kernel.size.of_plane(1, in.chroma);
  // Figure E-1.
  const int column_offset = in.chroma_location % 2;
  const int row_offset = in.chroma_location < 2 ? 1 : in.chroma_location < 4 ? 0 : 2;

  each_index(lesser(ToneMap::Tiles::kWidth, kernel.size.width - tile.x), [&](int column) {
    const int x = tile.x + column;
    const Between columns = chroma_around(x, in.chroma.across, column_offset, 1, chroma_size.width);
    NO_UNROLL for (int y = tile.y; y < lesser(tile.y + ToneMap::Tiles::kHeight, kernel.size.height); ++y) {
      const Between rows =
          chroma_around(y, in.chroma.down, row_offset, in.interlaced ? 2 : 1, chroma_size.height);
      const int samples[3] = {sample_at(in, 0, x, y) - in.zeros[0],
                              chroma_at(in, 1, columns, rows) - in.zeros[1],
                              chroma_at(in, 2, columns, rows) - in.zeros[2]};
      int light[3];
      map_pixel(kernel, samples, light);
      // What BT.709 cannot show is negative here, and is clipped.
      UNROLL for (int c = 0; c < 3; ++c) {
        const int signal =
            light[c] > 0 ? value_at(kernel.tables->signal_of_light, lesser(light[c], kWhite)) : 0;
        kernel.out[c][y * kernel.out_stride + x] = static_cast<uint16_t>(signal);
      }
    }
  });
}

}  // namespace

WARP_KERNEL(ToneMap, NoScratch, tone_map)

}  // namespace cudah264
