#include "cuda/stages/pixel_layout.h"

#include <array>
#include <cmath>
#include <cstdlib>
#include <string>

#include "common/support/error.h"

namespace cudah264 {
namespace {

// Level 6.2's longest side fits, and offsets within a plane stay within an int.
constexpr int kMaxSide = (1 << 15) - 16;

enum class Model { Yuv, Grey, Rgb };

struct ComponentPlace {
  int plane;
  int pixel_bytes;
  int offset;  // Within the pixel.
};

struct Layout {
  Model model;
  std::array<ComponentPlace, 3> places;  // Of Y, Cb and Cr, or of R, G and B.
  int chroma_shift_x = 0;
  int chroma_shift_y = 0;
  int bits = 8;               // More than 8 are the high ones of a little-endian word,
  bool low_ten_bits = false;  // unless this is set.
};

Layout rgb_layout(int pixel_bytes, int red, int green, int blue) {
  return {Model::Rgb, {{{0, pixel_bytes, red}, {0, pixel_bytes, green}, {0, pixel_bytes, blue}}}};
}

Layout layout_of(PixelFormat format) {
  constexpr std::array<ComponentPlace, 3> kPlanar{{{0, 1, 0}, {1, 1, 0}, {2, 1, 0}}};
  constexpr std::array<ComponentPlace, 3> kPlanarWords{{{0, 2, 0}, {1, 2, 0}, {2, 2, 0}}};
  constexpr std::array<ComponentPlace, 3> kSemiplanarWords{{{0, 2, 0}, {1, 4, 0}, {1, 4, 2}}};
  // clang-format off
  switch (format) {
    case PixelFormat::I420:    return {Model::Yuv, kPlanar, 1, 1};
    case PixelFormat::Y42B:    return {Model::Yuv, kPlanar, 1, 0};
    case PixelFormat::Y444:    return {Model::Yuv, kPlanar, 0, 0};
    case PixelFormat::NV12:    return {Model::Yuv, {{{0, 1, 0}, {1, 2, 0}, {1, 2, 1}}}, 1, 1};
    case PixelFormat::P010:    return {Model::Yuv, kSemiplanarWords, 1, 1, 10};
    case PixelFormat::P016:    return {Model::Yuv, kSemiplanarWords, 1, 1, 16};
    case PixelFormat::Y444_16: return {Model::Yuv, kPlanarWords, 0, 0, 16};
    case PixelFormat::YUY2:    return {Model::Yuv, {{{0, 2, 0}, {0, 4, 1}, {0, 4, 3}}}, 1, 0};
    case PixelFormat::UYVY:    return {Model::Yuv, {{{0, 2, 1}, {0, 4, 0}, {0, 4, 2}}}, 1, 0};
    case PixelFormat::Gray8:   return {Model::Grey, {{{0, 1, 0}, {0, 1, 0}, {0, 1, 0}}}, 0, 0};
    case PixelFormat::RGB:     return rgb_layout(3, 0, 1, 2);
    case PixelFormat::BGR:     return rgb_layout(3, 2, 1, 0);
    case PixelFormat::RGBx:    return rgb_layout(4, 0, 1, 2);
    case PixelFormat::BGRx:    return rgb_layout(4, 2, 1, 0);
    case PixelFormat::xRGB:    return rgb_layout(4, 1, 2, 3);
    case PixelFormat::xBGR:    return rgb_layout(4, 3, 2, 1);
    case PixelFormat::I420_10: return {Model::Yuv, kPlanarWords, 1, 1, 10, true};
    case PixelFormat::I422_10: return {Model::Yuv, kPlanarWords, 1, 0, 10, true};
    case PixelFormat::Y444_10: return {Model::Yuv, kPlanarWords, 0, 0, 10, true};
    case PixelFormat::VUYA:    return {Model::Yuv, {{{0, 4, 2}, {0, 4, 1}, {0, 4, 0}}}, 0, 0};
    default:                   break;
  }
  // clang-format on
  throw Error(Error::Kind::Input, "the image has an unknown pixel format");
}

Extent component_size(const Image& image, const Layout& layout, int component) {
  if (component == 0) return {image.width, image.height};
  return {divide_up(image.width, 1 << layout.chroma_shift_x),
          divide_up(image.height, 1 << layout.chroma_shift_y)};
}

// Where a signal's zero lies and how far its whole range reaches, in steps of an 8-bit sample (E.2.1).
struct Range {
  double zero;
  double span;
};

Range range_of(bool full_range, bool chroma, int bits = 8) {
  if (full_range) return {chroma ? 128.0 : 0.0, 256.0 - std::ldexp(256.0, -bits)};
  return chroma ? Range{128, 224} : Range{16, 219};
}

// What red and blue give to luma.
using LumaWeights = std::array<double, 2>;
constexpr LumaWeights kBt709{0.2126, 0.0722};
constexpr LumaWeights kBt601{0.299, 0.114};
constexpr LumaWeights kBt2020{0.2627, 0.0593};

// Table E-5.
LumaWeights luma_weights(int matrix, const LumaWeights& otherwise) {
  // clang-format off
  switch (matrix) {
    case 1:          return kBt709;
    case 4:          return {0.30, 0.11};
    case 5: case 6:  return kBt601;
    case 7:          return {0.212, 0.087};
    case 9:          return kBt2020;
    default:         return otherwise;
  }
  // clang-format on
}

bool is_gbr(const h264::VideoFormat& coded) { return coded.full_chroma() && coded.colour.matrix == 0; }

// Whether a coded plane holds a difference of colours, whose zero is in the middle of its range.
bool is_difference(const h264::VideoFormat& coded, int component) { return component > 0 && !is_gbr(coded); }

// What R, G and B give to Y, Cb or Cr, or to G, B or R.
std::array<double, 3> matrix_row(const h264::VideoFormat& coded, int component) {
  if (is_gbr(coded)) {
    std::array<double, 3> row{};
    row[(component + 1) % 3] = 1;
    return row;
  }
  const LumaWeights& players_guess = coded.height > 576 ? kBt709 : kBt601;
  const auto [red, blue] = luma_weights(coded.colour.matrix, players_guess);
  const double green = 1 - red - blue;
  if (component == 0) return {red, green, blue};
  if (component == 1) return {-red / (2 - 2 * blue), -green / (2 - 2 * blue), 0.5};
  return {0.5, -green / (2 - 2 * red), -blue / (2 - 2 * red)};
}

int fixed_point(double value) {
  return static_cast<int>(std::lround(std::ldexp(value, Component::kWeightBits)));
}

void set_weights(Component& to, int component, const Image& image, const Layout& layout,
                 const h264::VideoFormat& coded) {
  if (layout.model == Model::Rgb) {
    const RgbWeights row = rgb_weights(component, image.colour.full_range, layout.bits, coded);
    for (int i = 0; i < 3; ++i) to.weights[layout.places[i].offset] = row.weights[i];
    to.bias = row.bias;
    return;
  }
  if (is_gbr(coded) && layout.model == Model::Yuv && (image.colour.matrix != 0 || layout.chroma_shift_x > 0))
    throw Error(Error::Kind::Input, "the stream is coded as RGB, so it cannot take an image in YUV");
  const bool chroma = is_difference(coded, component);
  const Range in = range_of(image.colour.full_range, chroma, layout.bits);
  const Range out = range_of(coded.colour.full_range, chroma);
  // Grey has no colour, whatever its level.
  const double gain = chroma && layout.model == Model::Grey ? 0 : out.span / in.span;
  int* weight = to.weights + layout.places[component].offset;
  if (layout.bits > 8) *weight++ = fixed_point(gain / 256);
  *weight = fixed_point(gain);
  to.bias = fixed_point(out.zero - gain * in.zero);
}

// Says what a channel gives to R', G' and B', for each step of 1 in its whole range.
void set_signal_weights(SignalLayout& signal, int channel, const Range& range,
                        const std::array<double, 3>& gains) {
  signal.zeros[channel] = static_cast<int>(256 * range.zero);
  const double steps = std::ldexp(ToneTables::kTopSignal / (256 * range.span), SignalLayout::kWeightBits);
  for (int i = 0; i < 3; ++i) signal.weights[i][channel] = static_cast<int>(std::lround(steps * gains[i]));
}

}  // namespace

SignalLayout rgb_signal(int bits, bool full_range) {
  SignalLayout signal{.sample_bits = bits, .chroma = kFullChroma};
  const Range range = range_of(full_range, false, bits);
  set_signal_weights(signal, 0, range, {1, 0, 0});
  set_signal_weights(signal, 1, range, {0, 1, 0});
  set_signal_weights(signal, 2, range, {0, 0, 1});
  return signal;
}

SignalLayout signal_of(const Image& image, const ImagePlanes& planes) {
  const Layout layout = layout_of(image.format);
  const bool full_range = image.colour.full_range;
  // Grey is read as RGB whose channels are all the same.
  SignalLayout signal = rgb_signal(layout.bits, full_range);
  if (layout.model == Model::Yuv) {
    signal = {.sample_bits = layout.bits == 8 || layout.low_ten_bits ? layout.bits : 16,
              .chroma = subsampling_of(image.format),
              .chroma_location = image.colour.chroma_location,
              .interlaced = image.field_order != FieldOrder::Progressive};
    const auto [red, blue] = luma_weights(image.colour.matrix, kBt2020);
    const double green = 1 - red - blue;
    const Range chroma = range_of(full_range, true, layout.bits);
    set_signal_weights(signal, 0, range_of(full_range, false, layout.bits), {1, 1, 1});
    set_signal_weights(signal, 1, chroma, {0, -2 * blue * (1 - blue) / green, 2 * (1 - blue)});
    set_signal_weights(signal, 2, chroma, {2 * (1 - red), -2 * red * (1 - red) / green, 0});
  }
  for (int channel = 0; channel < 3; ++channel) {
    const ComponentPlace& place = layout.places[channel];
    const ImagePlanes::Rows& rows = planes.planes[place.plane];
    signal.channels[channel] = {rows.first + place.offset, rows.stride, place.pixel_bytes};
  }
  return signal;
}

RgbWeights rgb_weights(int component, bool full_range, int bits, const h264::VideoFormat& coded) {
  const Range in = range_of(full_range, false, bits);
  const bool chroma = is_difference(coded, component);
  const Range out = range_of(coded.colour.full_range, chroma);
  const double gain = out.span / in.span;
  const std::array<double, 3> row = matrix_row(coded, component);
  // A row for chroma sums to zero, so the level of black does not reach it.
  return {{fixed_point(gain * row[0]), fixed_point(gain * row[1]), fixed_point(gain * row[2])},
          fixed_point(chroma ? out.zero : out.zero - gain * in.zero)};
}

// Figure E-1: odd locations lie between two columns; 0 and 1 lie between two rows, 2 and 3 on the upper one,
// and 4 and 5 on the lower.
void set_chroma_taps(int (&column_taps)[3], int (&row_taps)[4], int chroma_location) {
  const auto set = [](int* taps, bool between) {
    taps[0] = between ? 0 : 1;
    taps[1] = 2;
    taps[2] = between ? 2 : 1;
  };
  set(column_taps, chroma_location % 2 == 1);
  set(row_taps + (chroma_location >= 4 ? 1 : 0), chroma_location < 2);
}

void check_size(const Image& image) {
  if (image.width < 1 || image.height < 1 || image.width > kMaxSide || image.height > kMaxSide) {
    throw Error(Error::Kind::Input, "an image of " + std::to_string(image.width) + "x" +
                                        std::to_string(image.height) + " is outside the range of 1 to " +
                                        std::to_string(kMaxSide) + " pixels a side");
  }
}

ImagePlanes planes_of(const Image& image) {
  check_size(image);
  const Layout layout = layout_of(image.format);
  ImagePlanes result;
  for (int component = 0; component < 3; ++component) {
    const ComponentPlace& place = layout.places[component];
    const Extent size = component_size(image, layout, component);
    ImagePlanes::Rows& rows = result.planes[place.plane];
    rows = {image.planes[place.plane], image.strides[place.plane],
            greater(rows.row_bytes, static_cast<size_t>(size.width) * place.pixel_bytes),
            greater(rows.count, size.height)};
    result.count = place.plane + 1;
  }
  for (int plane = 0; plane < result.count; ++plane) {
    const ImagePlanes::Rows& rows = result.planes[plane];
    if (rows.first == nullptr)
      throw Error(Error::Kind::Input, "the image lacks plane " + std::to_string(plane));
    if (static_cast<size_t>(std::abs(rows.stride)) < rows.row_bytes) {
      throw Error(Error::Kind::Input, "plane " + std::to_string(plane) + " of the image has a stride of " +
                                          std::to_string(rows.stride) + " bytes, and rows of " +
                                          std::to_string(rows.row_bytes));
    }
  }
  return result;
}

Subsampling subsampling_of(PixelFormat format) {
  if (is_rgb(format)) return kFullChroma;
  const Layout layout = layout_of(format);
  return {layout.chroma_shift_x, layout.chroma_shift_y};
}

Subsampling converted_subsampling(const Image& image, const h264::VideoFormat& coded) {
  return coded.full_chroma() ? subsampling_of(image.format) : subsampling_of(coded);
}

int converted_chroma_location(const Image& image, const h264::Colour& coded) {
  if (is_rgb(image.format)) return coded.chroma_location;
  const Layout layout = layout_of(image.format);
  const int own = image.colour.chroma_location;
  return (layout.chroma_shift_x > 0 ? own : coded.chroma_location) % 2 +
         (layout.chroma_shift_y > 0 ? own : coded.chroma_location) / 2 * 2;
}

Convert conversion_of(const Image& image, const ImagePlanes& planes, const h264::VideoFormat& coded,
                      const Picture& out) {
  const Layout layout = layout_of(image.format);
  Convert kernel{.components = {}, .size = {image.width, image.height}, .out = out};
  for (int component = 0; component < 3; ++component) {
    const ComponentPlace& place = layout.places[component];
    Component& to = kernel.components[component];
    to.origin = planes.planes[place.plane].first;
    to.stride = planes.planes[place.plane].stride;
    to.size = component_size(image, layout, component);
    to.pixel_bytes = place.pixel_bytes;
    to.low_ten_bits = layout.low_ten_bits;
    const bool filtered = component > 0 && layout.model != Model::Grey;
    to.halve_columns = filtered && layout.chroma_shift_x < subsampling_of(out).across;
    to.halve_rows = filtered && layout.chroma_shift_y < subsampling_of(out).down;
    set_weights(to, component, image, layout, coded);
    set_chroma_taps(to.column_taps, to.row_taps, coded.colour.chroma_location);
  }
  return kernel;
}

}  // namespace cudah264
