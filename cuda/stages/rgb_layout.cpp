#include "cuda/stages/rgb_layout.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <span>
#include <sstream>
#include <string>

#include "common/support/error.h"

namespace cudah264 {
namespace {

// No address space is larger, and a side's worth of such distances fits in 64 bits.
constexpr ptrdiff_t kMaxDistance = ptrdiff_t{1} << 47;

// Samples up to this many apart are uploaded with the gaps between them, which is quicker than picking them
// out.
constexpr ptrdiff_t kMaxPixelSamples = 4;

constexpr double kMaxExtreme = 1024;

SampleType sample_type(PixelFormat format) {
  // clang-format off
  switch (format) {
    case PixelFormat::RgbPlanar16: return SampleType::Word;
    case PixelFormat::RgbFloat16:  return SampleType::Float16;
    case PixelFormat::RgbBfloat16: return SampleType::Bfloat16;
    case PixelFormat::RgbFloat32:  return SampleType::Float32;
    default:                       return SampleType::Byte;
  }
  // clang-format on
}

ptrdiff_t address_of(const ColourChannel& channel) { return reinterpret_cast<intptr_t>(channel.origin); }

ColourChannel checked_channel(const Image& image, int index, int sample_bytes) {
  const std::string name = "plane " + std::to_string(index);
  const ColourChannel channel{image.planes[index], image.strides[index],
                              image.sample_steps[index] != 0 ? image.sample_steps[index] : sample_bytes};
  if (channel.origin == nullptr) throw Error(Error::Kind::Input, "the image lacks " + name);
  for (const ptrdiff_t distance : {channel.stride, channel.step}) {
    if (distance < -kMaxDistance || distance > kMaxDistance) {
      throw Error(Error::Kind::Input, name + " of the image has a stride or sample step of " +
                                          std::to_string(distance) + " bytes, which no memory holds");
    }
  }
  if ((address_of(channel) | channel.stride | channel.step) % sample_bytes != 0) {
    throw Error(Error::Kind::Input, "the address, stride and sample step of " + name +
                                        " of the image must be multiples of its samples' " +
                                        std::to_string(sample_bytes) + " bytes");
  }
  return channel;
}

FloatScale float_scale(SampleType type, float black, float white) {
  const auto refuse = [&](const char* reason) {
    std::ostringstream message;
    message << "the image has black at " << black << " and white at " << white << ", " << reason;
    throw Error(Error::Kind::Input, message.str());
  };
  if (!std::isfinite(black) || !std::isfinite(white)) refuse("and both must be finite");
  if (black >= white) refuse("and white must be the greater");

  // Both are below 2 to the power of `top`, as every subnormal number has to be too.
  int top = 0;
  std::frexp(std::max(std::abs(black), std::abs(white)), &top);
  top = std::max(top, 2 - exponent_bias(type));
  const auto fixed = [&](double value) {
    return static_cast<int>(std::ldexp(value, FloatScale::kFixedBits - top));
  };
  const auto span = static_cast<uint32_t>(fixed(white) - fixed(black));
  if (span == 0) refuse("which its samples cannot tell apart");
  const int shift = std::countl_zero(span) - 1;
  return {top + exponent_bias(type) - 1, fixed(black), fixed(white), shift,
          static_cast<uint32_t>(std::lround(std::ldexp(FloatScale::kWhiteLevel, 32) / (span << shift)))};
}

double value_of_rank(int rank, SampleType type) {
  const int absolute = std::abs(rank);
  if (absolute >= infinity_bits(type)) return std::copysign(HUGE_VAL, rank);
  const int exponent = std::max(absolute >> fraction_bits(type), 1);
  const int significand = absolute - ((exponent - 1) << fraction_bits(type));
  return std::ldexp(rank < 0 ? -significand : significand,
                    exponent - exponent_bias(type) - fraction_bits(type));
}

bool move_alike(std::span<const ColourChannel> channels) {
  return std::ranges::all_of(channels, [&](const ColourChannel& channel) {
    return channel.stride == channels[0].stride && channel.step == channels[0].step;
  });
}

// The bytes from the first of the channels' origins to the last.
ptrdiff_t spread_of(std::span<const ColourChannel> channels) {
  const auto [first, last] = std::ranges::minmax(channels, {}, address_of);
  return address_of(last) - address_of(first);
}

bool is_transposed(const ColourChannel& channel) {
  return channel.stride != 0 && std::abs(channel.stride) < std::abs(channel.step);
}

ptrdiff_t inner_step(const ColourChannel& channel) {
  return is_transposed(channel) ? channel.stride : channel.step;
}

// ConvertRgb::pixel_samples, for channels in the order of their addresses.
int pixel_samples(std::span<const ColourChannel> channels, ptrdiff_t sample_bytes) {
  if (std::ranges::all_of(channels,
                          [&](const ColourChannel& channel) { return channel.step == sample_bytes; }))
    return 1;
  const ptrdiff_t samples = channels[0].step / sample_bytes;
  const bool adjoin = address_of(channels[1]) - address_of(channels[0]) == sample_bytes &&
                      address_of(channels[2]) - address_of(channels[1]) == sample_bytes;
  return adjoin && move_alike(channels) && (samples == 3 || samples == 4) ? static_cast<int>(samples) : 0;
}

}  // namespace

RgbLayout::RgbLayout(const Image& image) : image_(image), type_(sample_type(image.format)) {
  check_size(image);
  for (int i = 0; i < 3; ++i) channels_[i] = checked_channel(image, i, bytes_of(type_));
  if (is_float(type_)) scale_ = float_scale(type_, image.black, image.white);

  const ptrdiff_t spread = spread_of(channels_);
  const ptrdiff_t pixel_bytes = std::abs(inner_step(channels_[0]));
  const bool interleaved = spread < pixel_bytes && pixel_bytes <= kMaxPixelSamples * bytes_of(type_);
  if (move_alike(channels_) && (spread == 0 || interleaved)) {
    add_plane(0, 3);
  } else {
    for (int i = 0; i < 3; ++i) add_plane(i, i + 1);
  }
}

void RgbLayout::add_plane(int first_channel, int end_channel) {
  const auto members = std::span(channels_).subspan(first_channel, end_channel - first_channel);
  const ColourChannel lowest = std::ranges::min(members, {}, address_of);
  const int sample_bytes = bytes_of(type_);
  const bool transposed = is_transposed(lowest);
  const int length = transposed ? image_.height : image_.width;

  ImagePlanes::Rows& rows = planes_.planes[planes_.count];
  rows.stride = transposed ? lowest.step : lowest.stride;
  rows.count = rows.stride == 0 ? 1 : transposed ? image_.width : image_.height;
  ptrdiff_t step = inner_step(lowest);
  if (std::abs(step) > kMaxPixelSamples * sample_bytes) {
    rows.scatter = {step, sample_bytes};
    step = sample_bytes;
  }
  // A row that runs backwards begins with its last sample.
  const ptrdiff_t reach = (length - 1) * std::abs(step);
  const ptrdiff_t before = step < 0 ? reach : 0;
  rows.first = lowest.origin - before;
  rows.row_bytes = reach + spread_of(members) + sample_bytes;

  for (int i = first_channel; i < end_channel; ++i) {
    places_[i] = {planes_.count, before + address_of(channels_[i]) - address_of(lowest), step, transposed};
  }
  ++planes_.count;
}

std::array<ColourChannel, 3> RgbLayout::channels_at(const ImagePlanes& moved) const {
  std::array<ColourChannel, 3> channels = channels_;
  for (int i = 0; i < 3 && image_.memory != MemoryKind::Device; ++i) {
    const ChannelPlace& place = places_[i];
    const ImagePlanes::Rows& rows = moved.planes[place.plane];
    const ptrdiff_t stride = rows.count > 1 ? rows.stride : 0;
    channels[i] = {rows.first + place.offset, stride, place.step};
    if (place.transposed) std::swap(channels[i].stride, channels[i].step);
  }
  return channels;
}

SignalLayout RgbLayout::signal(const ImagePlanes& moved) const {
  SignalLayout signal = rgb_signal(8 * bytes_of(type_), image_.colour.full_range);
  std::ranges::copy(channels_at(moved), signal.channels);
  return signal;
}

ConvertRgb RgbLayout::conversion(const ImagePlanes& moved, const h264::VideoFormat& coded,
                                 const Picture& out) const {
  const std::array<ColourChannel, 3> channels = channels_at(moved);
  // The kernel takes the channels in the order of their addresses, so that BGR is as quick as RGB.
  std::array order{0, 1, 2};
  std::ranges::sort(order, {}, [&](int i) { return address_of(channels[i]); });

  ConvertRgb kernel{};
  kernel.type = type_;
  kernel.size = {image_.width, image_.height};
  kernel.out = out;
  kernel.scale = scale_;
  for (int plane = 0; plane < 3; ++plane) {
    const RgbWeights row = rgb_weights(plane, is_float(type_) || image_.colour.full_range,
                                       type_ == SampleType::Word ? 16 : 8, coded);
    for (int i = 0; i < 3; ++i) kernel.weights[plane][i] = row.weights[order[i]];
    kernel.biases[plane] = row.bias;
  }
  for (int i = 0; i < 3; ++i) kernel.channels[i] = channels[order[i]];
  kernel.pixel_samples = pixel_samples(kernel.channels, bytes_of(type_));
  set_chroma_taps(kernel.column_taps, kernel.row_taps, coded.colour.chroma_location);
  return kernel;
}

SampleExtremes extremes_of(const RankRange& range, SampleType type, float black, float white) {
  const auto normalised = [&](int rank) {
    const double value = (value_of_rank(rank, type) - black) / (double{white} - black);
    return static_cast<float>(std::clamp(value, -kMaxExtreme, kMaxExtreme));
  };
  return {normalised(range.lowest), normalised(range.highest)};
}

}  // namespace cudah264
