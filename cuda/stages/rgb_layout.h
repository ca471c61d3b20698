// How planar and float RGB lies in memory, and what its conversion kernel is to make of it.
#pragma once

#include <array>

#include "common/pipeline/image.h"
#include "cuda/kernels/ingest/convert_rgb.h"
#include "cuda/stages/pixel_layout.h"

namespace cudah264 {

// Whether the format is one of those that have Image::sample_steps.
inline bool has_sample_steps(PixelFormat format) {
  return format >= PixelFormat::RgbPlanar && is_rgb(format);
}

class RgbLayout {
 public:
  // Throws an Error where the image cannot be one of its format and size.
  explicit RgbLayout(const Image& image);

  // The memory that holds the samples. Channels that interleave, or are the same, share a plane. The rows of
  // a plane are the image's columns where those are the denser.
  [[nodiscard]] const ImagePlanes& planes() const { return planes_; }

  // The kernel that turns the image, whose planes() are now at `moved`, into `out`. Its tally and range are
  // left to fill in.
  [[nodiscard]] ConvertRgb conversion(const ImagePlanes& moved, const h264::VideoFormat& coded,
                                      const Picture& out) const;

  // How the tone mapper reads the image there. It is not for floats.
  [[nodiscard]] SignalLayout signal(const ImagePlanes& moved) const;

 private:
  // Where a channel is within planes(), in a form that holds wherever those are moved to.
  struct ChannelPlace {
    int plane = 0;
    ptrdiff_t offset = 0;  // Of the image's first sample.
    ptrdiff_t step = 0;    // Along a row of the plane.
    bool transposed = false;
  };

  void add_plane(int first_channel, int end_channel);
  [[nodiscard]] std::array<ColourChannel, 3> channels_at(const ImagePlanes& moved) const;

  const Image& image_;
  SampleType type_;
  FloatScale scale_{};
  std::array<ColourChannel, 3> channels_{};
  std::array<ChannelPlace, 3> places_{};
  ImagePlanes planes_;
};

// What the ranks that the kernel found stand for.
SampleExtremes extremes_of(const RankRange& range, SampleType type, float black, float white);

}  // namespace cudah264
