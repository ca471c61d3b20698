#include "cuda/stages/ingest.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "cuda/kernels/ingest/background_blur.h"
#include "cuda/kernels/ingest/denoise.h"
#include "cuda/stages/scaler.h"
#include "cuda/stages/upload.h"

namespace cudah264 {
namespace {

constexpr int kFullStrength = 100;

// As parts of the picture's shorter side, so that the blur looks the same at any size.
constexpr int kSidesPerBlurReach = 36;
constexpr int kSidesPerBlurDistance = 4;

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

}  // namespace

class Ingest::Stages {
 public:
  Stages(Device& device, WorkerPool& workers, const h264::VideoFormat& format)
      : device_(device), format_(format), uploader_(device, workers), scaler_(device, format) {}

  // The blur takes `target` to the spare picture and back, and the denoiser takes the spare one to `target`.
  void run(const Image& image, const Filters& filters, const Picture& target, Queue& queue) {
    if (filters.denoise > 0) {
      const Denoise denoise{coded_picture(spare_, queue), target, coded_picture(previous_, queue),
                            has_previous_, std::min(filters.denoise, kFullStrength)};
      convert_and_scale(image, denoise.in, queue);
      queue.launch(denoise, denoise.items());
    } else {
      convert_and_scale(image, target, queue);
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
  }

 private:
  Picture coded_picture(PictureBuffer& buffer, Queue& queue) {
    return buffer.reserve({format_.width, format_.height}, device_, queue);
  }

  void convert_and_scale(const Image& image, const Picture& out, Queue& queue) {
    const ImagePlanes planes = uploader_.upload(image, queue);
    // An odd side grows by a repeated line instead.
    const bool scaling =
        round_up(image.width, 2) != format_.width || round_up(image.height, 2) != format_.height;
    const Picture converted = scaling ? unscaled_.reserve({image.width, image.height}, device_, queue) : out;
    const Convert convert = conversion_of(image, planes, format_, converted);
    queue.launch(convert, convert.items());
    if (scaling) {
      scaler_.run({image.width, image.height, converted_chroma_location(image, format_.colour)}, converted,
                  out, queue);
    }
  }

  Device& device_;
  h264::VideoFormat format_;
  Uploader uploader_;
  Scaler scaler_;
  PictureBuffer unscaled_;
  PictureBuffer spare_;
  PictureBuffer previous_;
  bool has_previous_ = false;
};

Ingest::Ingest(Device& device, WorkerPool& workers, const h264::VideoFormat& format)
    : stages_(std::make_unique<Stages>(device, workers, format)) {}

Ingest::~Ingest() = default;

void Ingest::run(const Image& image, const Filters& filters, const Picture& target, Queue& queue) {
  stages_->run(image, filters, target, queue);
}

}  // namespace cudah264
