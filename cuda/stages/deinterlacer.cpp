#include "cuda/stages/deinterlacer.h"

#include "cuda/kernels/ingest/deinterlace.h"
#include "cuda/stages/pixel_layout.h"

namespace cudah264 {

Picture Deinterlacer::next_frame(const Image& image, Queue& queue) {
  const Shape shape{{image.width, image.height}, subsampling_of(image.format)};
  has_previous_ = std::exchange(latest_shape_, std::nullopt) == shape;
  std::swap(latest_, previous_);
  const Picture picture = latest_.reserve(shape.first, device_, queue, shape.second);
  latest_shape_ = shape;
  return picture;
}

Image Deinterlacer::run(const Image& image, Queue& queue) {
  const Extent size{image.width, image.height};
  const Subsampling chroma = subsampling_of(image.format);
  const auto picture = [&](PictureBuffer& buffer) { return buffer.reserve(size, device_, queue, chroma); };
  const Deinterlace kernel{.in = picture(latest_),
                           .previous = picture(previous_),
                           .out = picture(progressive_),
                           .size = size,
                           .kept_parity = image.field_order == FieldOrder::TopFirst ? 0 : 1,
                           .has_previous = has_previous_};
  queue.launch(kernel, kernel.items());

  using enum PixelFormat;
  Image result{.format = chroma.down > 0     ? I420
                         : chroma.across > 0 ? Y42B
                                             : Y444,
               .width = size.width,
               .height = size.height,
               .colour = colour_,
               .memory = MemoryKind::Device};
  result.colour.chroma_location = image.colour.chroma_location;
  for (int plane = 0; plane < 3; ++plane) {
    result.planes[plane] = kernel.out.planes[plane].origin;
    result.strides[plane] = kernel.out.planes[plane].stride;
  }
  return result;
}

}  // namespace cudah264
