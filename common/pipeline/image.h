// Raw pictures as callers hand them in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "common/control/gop/device_work.h"
#include "common/h264/headers/syntax.h"

namespace cudah264 {

// Planes come in the order Y, Cb, Cr or R, G, B, so YV12 is I420 with two pointers swapped.
// The numbers are those of cudah264_pixel_format.
enum class PixelFormat {
  I420,
  Y42B,
  Y444,
  NV12,
  P010,
  P016,
  Y444_16,
  YUY2,
  UYVY,
  Gray8,
  RGB,
  BGR,
  RGBx,
  BGRx,
  xRGB,
  xBGR,     // Alpha counts as x.
  I420_10,  // These three use the low 10 bits of each word.
  I422_10,
  Y444_10,
  VUYA,
  RgbPlanar,  // These five may have any Image::sample_steps.
  RgbPlanar16,
  RgbFloat16,
  RgbBfloat16,
  RgbFloat32,
};

inline bool is_rgb(PixelFormat format) {
  return (format >= PixelFormat::RGB && format <= PixelFormat::xBGR) ||
         (format >= PixelFormat::RgbPlanar && format <= PixelFormat::RgbFloat32);
}

// Code points of Table E-4.
inline constexpr int kPqTransfer = 16;
inline constexpr int kHlgTransfer = 18;

inline constexpr int kUsualPeakNits = 1000;  // Most HDR10 is graded for this.

inline bool is_hdr(const h264::Colour& colour) {
  return colour.transfer == kPqTransfer || colour.transfer == kHlgTransfer;
}

// Matrices from 10 on, such as ICtCp, are not linear in R', G' and B', and nor do we read YCgCo's.
inline bool can_tone_map(PixelFormat format, const h264::Colour& colour) {
  const bool readable =
      is_rgb(format) ? format < PixelFormat::RgbFloat16 : colour.matrix < 8 || colour.matrix == 9;
  return is_hdr(colour) && readable;
}

enum class FieldOrder { Progressive, TopFirst, BottomFirst };

enum class MemoryKind {
  Pageable,  // Copied before submit() returns, unless the image has a loan.
  Pinned,    // From DeviceContext::allocate_pinned(): read in place.
  Device,    // On the encoder's device, in its context: read in place.
};

// Lets pageable pixels be read after submit() has returned. Readers hold the mutex.
struct PixelLoan {
  std::mutex mutex;
  bool recalled = false;  // The frame was not taken, and its pixels may be gone.
};

struct Image {
  PixelFormat format = PixelFormat::I420;
  int width = 0;  // May be odd, and may differ from the coded size.
  int height = 0;
  const uint8_t* planes[3] = {};
  ptrdiff_t strides[3] = {};
  // For planar and float RGB: the bytes from one sample to the next in a row, or 0 where they adjoin.
  ptrdiff_t sample_steps[3] = {};
  // For float RGB. Samples beyond them are clamped.
  float black = 0;
  float white = 1;
  h264::Colour colour;             // The input's own. RGB becomes the matrix and range of the coded format.
  int peak_nits = kUsualPeakNits;  // For PQ: the brightest light in the stream, up to 10,000.
  FieldOrder field_order = FieldOrder::Progressive;
  MemoryKind memory = MemoryKind::Pageable;
  // Device memory: the CUstream that writes it, null for the default one. The GPU waits for it, not the CPU.
  void* producer_stream = nullptr;
  // Keeps pinned and device memory alive. Dropped, on any thread, once the pixels have been read.
  std::shared_ptr<void> owner;
  std::shared_ptr<PixelLoan> loan;  // It keeps the pixels alive in the same way.
  std::vector<Region> regions;      // In the pixels of this image.
};

// The filters ahead of the encoder. Strengths are from 0 to 100.
struct Filters {
  int denoise = 0;
  int background_blur = 0;
  bool deinterlace = false;  // For images that have a field order.
  bool tone_map = false;     // For images that can_tone_map().

  bool operator==(const Filters&) const = default;
};

// What is known of a stream's images before the first has come.
struct ExpectedInput {
  PixelFormat format = PixelFormat::I420;
  int width = 0;
  int height = 0;
  h264::Colour colour;
  Filters filters;

  bool operator==(const ExpectedInput&) const = default;
};

}  // namespace cudah264
