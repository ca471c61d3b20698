#include <cstdio>
#include <stdexcept>
#include <vector>

#include "bench/kernels/commands.h"
#include "cuda/device/buffers.h"
#include "cuda/stages/ingest.h"

namespace cudah264::bench {
namespace {

size_t area(Extent size) { return static_cast<size_t>(size.width) * size.height; }

}  // namespace

void filter_frames(DeviceContext& context, Extent in, Extent out, const Filters& filters, FieldOrder order) {
  const auto device = context.open(0);
  WorkerPool workers(0);
  Ingest ingest(*device, workers, {.width = out.width, .height = out.height});
  PictureBuffer target;
  const auto filtered = device->allocate_pinned<uint8_t>(area(out));
  const auto queue = device->make_queue(Priority::Normal);
  const Picture picture = target.reserve(out, *device, *queue);

  std::vector<uint8_t> frame(area(in) * 3 / 2);
  Image image{PixelFormat::I420,
              in.width,
              in.height,
              {frame.data(), &frame[area(in)], &frame[area(in) * 5 / 4]},
              {in.width, in.width / 2, in.width / 2}};
  image.field_order = order;
  size_t bytes = 0;
  while ((bytes = std::fread(frame.data(), 1, frame.size(), stdin)) == frame.size()) {
    ingest.run(image, filters, picture, *queue);
    for (int plane = 0; plane < 3; ++plane) {
      const Extent size = out.of_plane(plane);
      queue->copy_rows(filtered.get(), size.width, picture.planes[plane].origin, picture.planes[plane].stride,
                       size.width, size.height);
      wait_until_idle(*device, *queue);
      if (std::fwrite(filtered.get(), area(size), 1, stdout) != 1)
        throw std::runtime_error("cannot write a frame");
    }
  }
  if (bytes > 0) throw std::runtime_error("the last frame is cut off");
}

}  // namespace cudah264::bench
