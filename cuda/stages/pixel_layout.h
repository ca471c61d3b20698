// How each pixel format lies in memory, and what the conversion kernel is to make of it.
#pragma once

#include <array>
#include <cstddef>

#include "common/pipeline/image.h"
#include "cuda/kernels/ingest/convert.h"
#include "cuda/kernels/ingest/tone_map.h"

namespace cudah264 {

// An image's planes, wherever they are.
struct ImagePlanes {
  // Samples that lie so far apart in a row that they are picked out one by one, and then adjoin.
  struct Scatter {
    ptrdiff_t step = 0;  // 0 where the row is copied as it is.
    int sample_bytes = 0;
  };

  struct Rows {
    const uint8_t* first = nullptr;
    ptrdiff_t stride = 0;
    size_t row_bytes = 0;
    int count = 0;
    Scatter scatter{};
  };

  int count = 0;
  Rows planes[3];
};

// Throws an Error where the image is too small or too large.
void check_size(const Image& image);

// Throws an Error where the image cannot be one of its format and size. This and conversion_of() are for the
// formats that rgb_layout.h does not describe.
ImagePlanes planes_of(const Image& image);

inline Subsampling subsampling_of(const h264::VideoFormat& format) {
  return {format.plane_shift(1), format.plane_shift(1)};
}

// RGB and grey count as having none.
Subsampling subsampling_of(PixelFormat format);

// Of the image once it is converted for a stream in `coded`: along each axis, the coarser of the two.
Subsampling converted_subsampling(const Image& image, const h264::VideoFormat& coded);

// The chroma_sample_loc_type of the image once it is converted for a stream in `coded`.
int converted_chroma_location(const Image& image, const h264::Colour& coded);

// The kernel that turns the image, whose planes are at `planes`, into `out`.
Convert conversion_of(const Image& image, const ImagePlanes& planes, const h264::VideoFormat& coded,
                      const Picture& out);

// How the tone mapper reads the image, whose planes are at `planes`.
SignalLayout signal_of(const Image& image, const ImagePlanes& planes);
// The same for RGB of 8 or 16 bits, but for the channels, which are left to fill in.
SignalLayout rgb_signal(int bits, bool full_range);

// What R, G and B of so many bits give to one of Y, Cb and Cr, as in Component.
struct RgbWeights {
  std::array<int, 3> weights;
  int bias;
};
RgbWeights rgb_weights(int component, bool full_range, int bits, const h264::VideoFormat& coded);

// Fills in the taps, as in Component, that put chroma at this location. They start as zeros.
void set_chroma_taps(int (&column_taps)[3], int (&row_taps)[4], int chroma_location);

}  // namespace cudah264
