#include "cuda/stages/ingest.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cuda/device/pool.h"
#include "cuda/kernels/ingest/background_blur.h"
#include "cuda/kernels/ingest/denoise.h"
#include "cuda/stages/deinterlacer.h"
#include "cuda/stages/rgb_layout.h"
#include "cuda/stages/scaler.h"
#include "cuda/stages/tone_mapper.h"
#include "cuda/stages/upload.h"

namespace cudah264 {
namespace {

constexpr int kFullStrength = 100;

// As parts of the picture's shorter side, so that the blur looks the same at any size.
constexpr int kSidesPerBlurReach = 36;
constexpr int kSidesPerBlurDistance = 4;

// An odd side is not scaled to the next even one, but grows by a repeated line.
bool side_fits(int image_side, int coded_side) {
  return image_side == coded_side || round_up(image_side, 2) == coded_side;
}

// The coded samples that an image's pixels from `start` to `start + length` touch, along one axis.
std::pair<int16_t, int16_t> coded_span(int64_t start, int64_t length, int image_side, int coded_side) {
  const int64_t low = std::clamp<int64_t>(start, 0, image_side);
  const int64_t high = std::clamp<int64_t>(start + length, 0, image_side);
  if (high <= low) return {0, 0};
  return {low * coded_side / image_side, (high * coded_side + image_side - 1) / image_side};
}

// Empty where nothing is to be blurred. Its pictures and direction are left to fill in.
std::optional<BackgroundBlur> plan_blur(const Image& image, int strength, const h264::VideoFormat& format) {
  if (strength <= 0) return std::nullopt;
  const int side = std::min(format.width, format.height);
  BackgroundBlur blur{
      .full_reach = 16 * side * std::min(strength, kFullStrength) / (kFullStrength * kSidesPerBlurReach),
      .full_distance = divide_up(side, kSidesPerBlurDistance)};
  for (const Region& region : image.regions) {
    const auto [left, right] = coded_span(region.x, region.width, image.width, format.width);
    const auto [top, bottom] = coded_span(region.y, region.height, image.height, format.height);
    if (left == right || top == bottom) continue;
    if (blur.box_count < BackgroundBlur::kMaxBoxes) {
      blur.boxes[blur.box_count++] = {left, top, right, bottom};
    } else {
      // The last box grows to hold the rest, so that no region is ever blurred.
      BackgroundBlur::Box& last = blur.boxes[BackgroundBlur::kMaxBoxes - 1];
      last = {std::min(last.left, left), std::min(last.top, top), std::max(last.right, right),
              std::max(last.bottom, bottom)};
    }
  }
  return blur.box_count > 0 ? std::optional(blur) : std::nullopt;
}

// The memory through which the conversion of floats reports their range. Other formats allocate none.
class RangeMemory {
 public:
  explicit RangeMemory(Device& device) : device_(device) {}

  RankTally* tally(Queue& queue) {
    if (!tally_) {
      tally_ = device_.allocate<RankTally>(1);
      queue.clear(tally_.get(), sizeof(RankTally));
    }
    return tally_.get();
  }

  // Pinning takes long, so one allocation serves many images.
  std::shared_ptr<RankRange> take_range() {
    const auto lease = ranges_.take([&] {
      if (made_ % kRangesPerBlock == 0) block_ = device_.allocate_pinned<RankRange>(kRangesPerBlock);
      return std::shared_ptr<RankRange>(block_, &block_[made_++ % kRangesPerBlock]);
    });
    return {lease, lease->get()};
  }

 private:
  static constexpr int kRangesPerBlock = 256;

  Device& device_;
  std::shared_ptr<RankTally[]> tally_;
  std::shared_ptr<RankRange[]> block_;
  int made_ = 0;
  Pool<std::shared_ptr<RankRange>> ranges_;
};

}  // namespace

ImagePlanes memory_of(const Image& image) {
  return has_sample_steps(image.format) ? RgbLayout(image).planes() : planes_of(image);
}

class Ingest::Stages {
 public:
  Stages(Device& device, WorkerPool& workers, const h264::VideoFormat& format, bool lossless)
      : device_(device),
        format_(format),
        uploader_(device, workers),
        ranges_(device),
        tone_mapper_(device),
        deinterlacer_(device, format.colour),
        scaler_(device, format, lossless) {}

  // The blur takes `target` to the spare picture and back, and the denoiser takes the spare one to `target`.
  ExtremesReader run(const Image& image, const Filters& filters, const Picture& target, Queue& queue) {
    ExtremesReader extremes;
    if (filters.denoise > 0) {
      const Denoise denoise{coded_picture(spare_, queue), target, coded_picture(previous_, queue),
                            has_previous_, std::min(filters.denoise, kFullStrength)};
      extremes = bring_in(image, filters, denoise.in, queue);
      queue.launch(denoise, denoise.items());
    } else {
      extremes = bring_in(image, filters, target, queue);
    }
    has_previous_ = filters.denoise > 0;

    if (std::optional<BackgroundBlur> blur = plan_blur(image, filters.background_blur, format_)) {
      blur->in = target;
      blur->out = coded_picture(spare_, queue);
      queue.launch(*blur, blur->items());
      std::swap(blur->in, blur->out);
      blur->vertical = true;
      queue.launch(*blur, blur->items());
    }
    return extremes;
  }

 private:
  Picture coded_picture(PictureBuffer& buffer, Queue& queue) {
    return buffer.reserve({format_.width, format_.height}, device_, queue, subsampling_of(format_));
  }

  // Each of these steps leaves an image on the device for the next.
  ExtremesReader bring_in(const Image& image, const Filters& filters, const Picture& out, Queue& queue) {
    const ImagePlanes moved = uploader_.upload(image, memory_of(image), queue);
    if (!filters.tone_map || !can_tone_map(image.format, image.colour))
      return deinterlace_and_scale(image, moved, filters, out, queue);
    const Image mapped = tone_mapper_.run(image, moved, queue);
    return deinterlace_and_scale(mapped, memory_of(mapped), filters, out, queue);
  }

  ExtremesReader deinterlace_and_scale(const Image& image, const ImagePlanes& moved, const Filters& filters,
                                       const Picture& out, Queue& queue) {
    follows_fields_ = follows_fields(image, filters, follows_fields_);
    if (!follows_fields_) {
      deinterlacer_.forget();
      return convert_and_scale(image, moved, out, queue);
    }
    ExtremesReader extremes = convert(image, moved, deinterlacer_.next_frame(image, queue), queue);
    if (image.field_order == FieldOrder::Progressive) {
      convert_and_scale(image, moved, out, queue);
    } else {
      const Image progressive = deinterlacer_.run(image, queue);
      convert_and_scale(progressive, memory_of(progressive), out, queue);
    }
    return extremes;
  }

  ExtremesReader convert(const Image& image, const ImagePlanes& moved, const Picture& out, Queue& queue) {
    if (has_sample_steps(image.format)) {
      ConvertRgb kernel = RgbLayout(image).conversion(moved, format_, out);
      if (is_float(kernel.type)) return convert_floats(image, kernel, queue);
      queue.launch(kernel, kernel.items());
    } else {
      const Convert kernel = conversion_of(image, moved, format_, out);
      queue.launch(kernel, kernel.items());
    }
    return [] { return SampleExtremes{}; };
  }

  ExtremesReader convert_floats(const Image& image, ConvertRgb& kernel, Queue& queue) {
    const std::shared_ptr<RankRange> range = ranges_.take_range();
    kernel.tally = ranges_.tally(queue);
    kernel.range = range.get();
    queue.launch(kernel, kernel.items());
    return [range, type = kernel.type, black = image.black, white = image.white] {
      return extremes_of(*range, type, black, white);
    };
  }

  ExtremesReader convert_and_scale(const Image& image, const ImagePlanes& moved, const Picture& out,
                                   Queue& queue) {
    const bool fits = side_fits(image.width, format_.width) && side_fits(image.height, format_.height);
    const Subsampling chroma = converted_subsampling(image, format_);
    if (fits && chroma == subsampling_of(format_)) return convert(image, moved, out, queue);

    const Extent size = fits ? Extent{format_.width, format_.height} : Extent{image.width, image.height};
    const Picture unscaled = unscaled_.reserve(size, device_, queue, chroma);
    ExtremesReader extremes = convert(image, moved, unscaled, queue);
    scaler_.run({size.width, size.height, chroma, converted_chroma_location(image, format_.colour)}, unscaled,
                out, queue);
    return extremes;
  }

  Device& device_;
  h264::VideoFormat format_;
  Uploader uploader_;
  RangeMemory ranges_;
  ToneMapper tone_mapper_;
  Deinterlacer deinterlacer_;
  bool follows_fields_ = false;
  Scaler scaler_;
  PictureBuffer unscaled_;
  PictureBuffer spare_;
  PictureBuffer previous_;
  bool has_previous_ = false;
};

Ingest::Ingest(Device& device, WorkerPool& workers, const h264::VideoFormat& format, bool lossless)
    : stages_(std::make_unique<Stages>(device, workers, format, lossless)) {}

Ingest::~Ingest() = default;

ExtremesReader Ingest::run(const Image& image, const Filters& filters, const Picture& target, Queue& queue) {
  return stages_->run(image, filters, target, queue);
}

}  // namespace cudah264
