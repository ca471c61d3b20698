// Images in host memory, and an Ingest to pass them through.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <ostream>
#include <span>
#include <vector>

#include "common/pipeline/device_context.h"
#include "cuda/device/buffers.h"
#include "cuda/stages/ingest.h"

namespace cudah264 {

// Bytes in rows, with no gaps.
struct Grid {
  int width = 0;
  int height = 0;
  std::vector<uint8_t> bytes;

  Grid() = default;
  Grid(int columns, int rows, const std::function<int(int x, int y)>& value);
  static Grid noise(int columns, int rows, uint32_t seed);

  // Beyond the edges, the nearest byte.
  [[nodiscard]] int at(int x, int y) const;
  bool operator==(const Grid&) const = default;
};
void PrintTo(const Grid& grid, std::ostream* out);  // NOLINT(readability-identifier-naming): GoogleTest's.

int greatest_difference(const Grid& a, const Grid& b);
// Over the size of `reference`.
double psnr(const Grid& grid, const Grid& reference);

using Grids = std::vector<Grid>;

struct TestImage {
  PixelFormat format = PixelFormat::I420;
  Extent size{};
  Grids planes;
  h264::Colour colour;
  std::vector<Region> regions;
  float black = 0;
  float white = 1;
  int peak_nits = kUsualPeakNits;
  FieldOrder field_order = FieldOrder::Progressive;

  static TestImage i420(Extent size, const std::function<int(int plane, int x, int y)>& value);
  static TestImage noise(PixelFormat format, Extent size, uint32_t seed);
  // For the formats that have sample steps, from each sample's bits.
  static TestImage planar_rgb(PixelFormat format, Extent size,
                              const std::function<uint32_t(int plane, int x, int y)>& bits);
  [[nodiscard]] uint32_t bits_at(int plane, int x, int y) const;
};

// What a format's pointers and strides have to be multiples of.
int sample_bytes(PixelFormat format);

double float_value(PixelFormat format, uint32_t bits);
// Of the float next to `value`, towards zero.
uint32_t float_bits(PixelFormat format, float value);

// How an image lies in memory.
struct Placement {
  MemoryKind memory = MemoryKind::Pageable;
  bool aligned = true;
  bool bottom_up = false;
};

class IngestRig {
 public:
  IngestRig(const std::shared_ptr<DeviceContext>& context, Extent coded, const h264::Colour& colour = {},
            h264::Chroma chroma = h264::Chroma::Yuv420);

  // Y, Cb and Cr, in whole macroblocks.
  Grids run(const TestImage& source, const Filters& filters = {}, const Placement& placement = {});
  Grids run(const Image& image, const Filters& filters = {});
  [[nodiscard]] std::vector<std::string> kernels_used() const;
  // Of the last image.
  [[nodiscard]] SampleExtremes extremes() const { return extremes_; }

  // A copy of `bytes` in memory of this kind, of exactly their size.
  std::shared_ptr<uint8_t[]> place(std::span<const uint8_t> bytes, MemoryKind memory);

 private:
  h264::VideoFormat format_;
  std::unique_ptr<Device> device_;
  WorkerPool workers_{2};
  Ingest ingest_;
  PictureBuffer target_;
  SampleExtremes extremes_;
  std::unique_ptr<Queue> queue_;
};

}  // namespace cudah264
