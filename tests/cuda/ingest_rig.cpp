#include "tests/cuda/ingest_rig.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "cuda/stages/pixel_layout.h"

namespace cudah264 {

Grid::Grid(int columns, int rows, const std::function<int(int, int)>& value) : width(columns), height(rows) {
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) bytes.push_back(static_cast<uint8_t>(clip_sample(value(x, y))));
  }
}

Grid Grid::noise(int columns, int rows, uint32_t seed) {
  std::mt19937 random(seed);
  return {columns, rows, [&](int, int) { return static_cast<int>(random() & 255); }};
}

int Grid::at(int x, int y) const { return bytes[clip3(0, height - 1, y) * width + clip3(0, width - 1, x)]; }

void PrintTo(const Grid& grid, std::ostream* out) { *out << grid.width << "x" << grid.height << " bytes"; }

int greatest_difference(const Grid& a, const Grid& b) {
  int greatest = 0;
  for (int y = 0; y < std::max(a.height, b.height); ++y) {
    for (int x = 0; x < std::max(a.width, b.width); ++x) {
      greatest = std::max(greatest, std::abs(a.at(x, y) - b.at(x, y)));
    }
  }
  return greatest;
}

double psnr(const Grid& grid, const Grid& reference) {
  double error = 0;
  for (int y = 0; y < reference.height; ++y) {
    for (int x = 0; x < reference.width; ++x) error += std::pow(grid.at(x, y) - reference.at(x, y), 2);
  }
  return 10 * std::log10(255.0 * 255.0 * reference.width * reference.height / error);
}

TestImage TestImage::i420(Extent size, const std::function<int(int, int, int)>& value) {
  TestImage image{.size = size};
  for (int plane = 0; plane < 3; ++plane) {
    image.planes.emplace_back(size.of_plane(plane).width, size.of_plane(plane).height,
                              [&](int x, int y) { return value(plane, x, y); });
  }
  return image;
}

TestImage TestImage::noise(PixelFormat format, Extent size, uint32_t seed) {
  const int width = size.width;
  const int height = size.height;
  const int half_width = size.of_plane(1).width;
  const int half_height = size.of_plane(1).height;
  const auto bytes_by_plane = [&]() -> std::vector<Extent> {
    using enum PixelFormat;
    // clang-format off
    switch (format) {
      case I420:             return {size, size.of_plane(1), size.of_plane(2)};
      case Y42B:             return {size, {half_width, height}, {half_width, height}};
      case Y444:             return {size, size, size};
      case NV12:             return {size, {2 * half_width, half_height}};
      case P010: case P016:  return {{2 * width, height}, {4 * half_width, half_height}};
      case I420_10:          return {{2 * width, height}, {2 * half_width, half_height},
                                     {2 * half_width, half_height}};
      case I422_10:          return {{2 * width, height}, {2 * half_width, height}, {2 * half_width, height}};
      case RgbPlanar: case RgbPlanar16: case RgbFloat16: case RgbBfloat16: case RgbFloat32:
                             return std::vector<Extent>(3, {sample_bytes(format) * width, height});
      case Y444_10:
      case Y444_16:          return std::vector<Extent>(3, {2 * width, height});
      case YUY2: case UYVY:  return {{4 * half_width, height}};
      case Gray8:            return {size};
      case RGB: case BGR:    return {{3 * width, height}};
      default:               return {{4 * width, height}};
    }
    // clang-format on
  };
  TestImage image{.format = format, .size = size};
  for (const Extent bytes : bytes_by_plane())
    image.planes.push_back(Grid::noise(bytes.width, bytes.height, seed++));
  return image;
}

TestImage TestImage::planar_rgb(PixelFormat format, Extent size,
                                const std::function<uint32_t(int, int, int)>& bits) {
  const int bytes = sample_bytes(format);
  TestImage image{.format = format, .size = size, .colour = {.full_range = true}};
  for (int plane = 0; plane < 3; ++plane) {
    uint32_t sample = 0;
    image.planes.emplace_back(bytes * size.width, size.height, [&](int x, int y) {
      sample = x % bytes == 0 ? bits(plane, x / bytes, y) : sample >> 8;
      return static_cast<int>(sample & 255);
    });
  }
  return image;
}

uint32_t TestImage::bits_at(int plane, int x, int y) const {
  const int bytes = sample_bytes(format);
  uint32_t bits = 0;
  for (int i = bytes - 1; i >= 0; --i) bits = bits << 8 | planes[plane].at(bytes * x + i, y);
  return bits;
}

int sample_bytes(PixelFormat format) {
  return format == PixelFormat::RgbFloat32 ? 4 : format > PixelFormat::RgbPlanar ? 2 : 1;
}

// A half's fields, put in a float's places, make a number 2 to the power of 112 times smaller.
double float_value(PixelFormat format, uint32_t bits) {
  if (format == PixelFormat::RgbFloat32) return std::bit_cast<float>(bits);
  if (format == PixelFormat::RgbBfloat16) return std::bit_cast<float>(bits << 16);
  const uint32_t not_finite = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
  return std::ldexp(std::bit_cast<float>((bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | not_finite), 112);
}

uint32_t float_bits(PixelFormat format, float value) {
  if (format == PixelFormat::RgbFloat32) return std::bit_cast<uint32_t>(value);
  if (format == PixelFormat::RgbBfloat16) return std::bit_cast<uint32_t>(value) >> 16;
  const auto bits = std::bit_cast<uint32_t>(std::ldexp(value, -112));
  return (bits >> 16 & 0x8000) | (bits >> 13 & 0x7fff);
}

IngestRig::IngestRig(const std::shared_ptr<DeviceContext>& context, Extent coded, const h264::Colour& colour,
                     h264::Chroma chroma)
    : format_{.width = coded.width, .height = coded.height, .colour = colour, .chroma = chroma},
      device_(context->open(2)),
      ingest_(*device_, workers_, format_),
      queue_(device_->make_queue(Priority::Normal)) {}

std::shared_ptr<uint8_t[]> IngestRig::place(std::span<const uint8_t> bytes, MemoryKind memory) {
  auto host = memory == MemoryKind::Pageable ? std::make_shared<uint8_t[]>(bytes.size())
                                             : device_->allocate_pinned<uint8_t>(bytes.size());
  std::ranges::copy(bytes, host.get());
  if (memory != MemoryKind::Device) return host;
  auto copy = device_->allocate<uint8_t>(bytes.size());
  queue_->copy(copy.get(), host.get(), bytes.size());
  wait_until_idle(*device_, *queue_);
  return copy;
}

// Each plane ends with its last pixel, so that a sanitizer sees any read beyond it.
Grids IngestRig::run(const TestImage& source, const Filters& filters, const Placement& placement) {
  Image image{.format = source.format,
              .width = source.size.width,
              .height = source.size.height,
              .black = source.black,
              .white = source.white,
              .colour = source.colour,
              .peak_nits = source.peak_nits,
              .field_order = source.field_order,
              .memory = placement.memory,
              .regions = source.regions};
  std::vector<std::shared_ptr<uint8_t[]>> blocks;
  for (size_t plane = 0; plane < source.planes.size(); ++plane) {
    const Grid& grid = source.planes[plane];
    const ptrdiff_t skew = placement.aligned ? 0 : sample_bytes(source.format);
    const ptrdiff_t stride = round_up(grid.width, 32) + skew;
    const size_t bytes = skew + (grid.height - 1) * stride + grid.width;
    const ptrdiff_t first = skew + (placement.bottom_up ? (grid.height - 1) * stride : 0);
    image.strides[plane] = placement.bottom_up ? -stride : stride;

    std::vector<uint8_t> host(bytes);
    for (ptrdiff_t y = 0; y < grid.height; ++y) {
      std::copy_n(&grid.bytes[y * grid.width], grid.width, &host[first + y * image.strides[plane]]);
    }
    image.planes[plane] = blocks.emplace_back(place(host, placement.memory)).get() + first;
  }
  return run(image, filters);
}

Grids IngestRig::run(const Image& image, const Filters& filters) {
  const Picture target =
      target_.reserve({format_.width, format_.height}, *device_, *queue_, subsampling_of(format_));
  const ExtremesReader read_extremes = ingest_.run(image, filters, target, *queue_);

  Grids result;
  for (const Plane& plane : target.planes) {
    const auto host = device_->allocate_pinned<uint8_t>(static_cast<size_t>(plane.width) * plane.height);
    queue_->copy_rows(host.get(), plane.width, plane.origin, plane.stride, plane.width, plane.height);
    wait_until_idle(*device_, *queue_);
    result.emplace_back(plane.width, plane.height, [&](int x, int y) { return host[y * plane.width + x]; });
  }
  extremes_ = read_extremes();
  return result;
}

std::vector<std::string> IngestRig::kernels_used() const {
  std::vector<std::string> names;
  for (const KernelTime& time : device_->kernel_times()) names.push_back(time.name);
  return names;
}

}  // namespace cudah264
