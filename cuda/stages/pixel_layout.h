// How each pixel format lies in memory, and what the conversion kernel is to make of it.
#pragma once

#include <cstddef>

#include "common/pipeline/image.h"
#include "cuda/kernels/ingest/convert.h"

namespace cudah264 {

// An image's planes, wherever they are.
struct ImagePlanes {
  struct Rows {
    const uint8_t* first = nullptr;
    ptrdiff_t stride = 0;
    size_t row_bytes = 0;
    int count = 0;
  };

  int count = 0;
  Rows planes[3];
};

// Throws an Error where the image cannot be one of its format and size.
ImagePlanes planes_of(const Image& image);

// The chroma_sample_loc_type of the image once it is converted for a stream in `coded`.
int converted_chroma_location(const Image& image, const h264::Colour& coded);

// The kernel that turns the image, whose planes are at `planes`, into `out`.
Convert conversion_of(const Image& image, const ImagePlanes& planes, const h264::VideoFormat& coded,
                      const Picture& out);

}  // namespace cudah264
