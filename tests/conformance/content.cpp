#include "tests/conformance/content.h"

#include <array>
#include <cstdlib>

#include "tests/conformance/random.h"

namespace cudah264::conformance {
namespace {

uint32_t hash(uint32_t x, uint32_t y, uint32_t seed) {
  uint32_t mixed = x * 0x9E3779B1U + y * 0x85EBCA77U + seed * 0xC2B2AE3DU;
  mixed = (mixed ^ mixed >> 15) * 0x2C1B3C6DU;
  return (mixed ^ mixed >> 13) * 0x297A2D39U >> 8;
}

// Random values from -128 to 127 on a grid of 2^log2_pitch quarter pixels, joined smoothly.
int smooth_noise(int x, int y, int log2_pitch, uint32_t seed) {
  const int pitch = 1 << log2_pitch;
  const auto corner = [&](int right, int down) {
    const int weight = (right != 0 ? x & (pitch - 1) : pitch - (x & (pitch - 1))) *
                       (down != 0 ? y & (pitch - 1) : pitch - (y & (pitch - 1)));
    return weight * static_cast<int>(hash((x >> log2_pitch) + right, (y >> log2_pitch) + down, seed) & 255);
  };
  return ((corner(0, 0) + corner(1, 0) + corner(0, 1) + corner(1, 1)) >> (2 * log2_pitch)) - 128;
}

class Scene {
 public:
  // Speeds are in quarter pixels a frame.
  Scene(const h264::VideoFormat& format, uint32_t seed, int speed) : full_chroma_(format.full_chroma()) {
    Random random(seed);
    for (Layer& layer : layers_) {
      layer = {.seed = static_cast<uint32_t>(random.between(0, 1 << 30)),
               .left = random.between(0, 4 * format.width),
               .top = random.between(0, 4 * format.height),
               .side = random.between(8, 2 * greater(format.height, 16)),
               .speed_x = random.between(-speed, speed),
               .speed_y = random.between(-speed, speed),
               .brightness = random.between(70, 180),
               .detail = random.between(1, 5)};
    }
  }

  // At a position in luma pixels.
  [[nodiscard]] int sample(int plane, int x, int y, int frame) const {
    for (const Layer& layer : layers_) {
      const int u = 4 * x - layer.left - frame * layer.speed_x;
      const int v = 4 * y - layer.top - frame * layer.speed_y;
      const bool covers = std::abs(u) < layer.side / 2 && std::abs(v) < layer.side / 2;
      if (!covers && &layer != &layers_.back()) continue;
      const int coarse = smooth_noise(u, v, 6, layer.seed + plane) / 3;
      if (plane > 0 && !full_chroma_) return 128 + coarse;
      const int detail = smooth_noise(u, v, 3, layer.seed + plane) * layer.detail / 16;
      return (plane == 0 ? layer.brightness : 128) + coarse + detail;
    }
    return 0;
  }

 private:
  struct Layer {
    uint32_t seed;
    int left;
    int top;
    int side;
    int speed_x;
    int speed_y;
    int brightness;
    int detail;
  };
  bool full_chroma_;
  std::array<Layer, 4> layers_{};  // From the front. The last is the background, and has no edge.
};

int harsh_sample(int plane, int x, int y, uint32_t seed) {
  const uint32_t choice = hash(x / 16, y / 16, seed + plane);
  const int size = 1 << (choice >> 4) % 4;
  const uint32_t patterns[] = {0, 1U * (x / size), 1U * (y / size), 1U * (x / size + y / size),
                               hash(x, y, seed)};
  return ((patterns[(choice >> 8) % 5] ^ choice) & 1) * 255;
}

template <class Sample>
Bytes draw(const h264::VideoFormat& format, const Sample& sample) {
  Bytes picture;
  for (int plane = 0; plane < 3; ++plane) {
    const int step = 1 << format.plane_shift(plane);
    for (int y = 0; y < format.height; y += step) {
      for (int x = 0; x < format.width; x += step) picture.push_back(clip_sample(sample(plane, x, y)));
    }
  }
  return picture;
}

}  // namespace

Pictures make_clip(Content content, const h264::VideoFormat& format, int frames, uint32_t seed,
                   int scene_frames) {
  constexpr int kFadeFrames = 10;
  const int speed = content == Content::Still ? 0 : content == Content::Racing ? 160 : 11;
  Pictures clip;
  for (int frame = 0; frame < frames; ++frame) {
    const bool cuts = content == Content::Cuts;
    const Scene scene(format, seed + (cuts ? frame / scene_frames : 0), speed);
    const int light =
        content == Content::Fade ? std::abs(frame % (2 * kFadeFrames) - kFadeFrames) : kFadeFrames;
    clip.push_back(draw(format, [&](int plane, int x, int y) -> int {
      if (content == Content::Noise) return hash(x, y, seed + 3 * frame + plane) & 255;
      if (content == Content::Harsh) return harsh_sample(plane, x, y, seed + 3 * frame);
      const int black = plane == 0 ? 16 : 128;
      return black +
             (scene.sample(plane, x, y, cuts ? frame % scene_frames : frame) - black) * light / kFadeFrames;
    }));
  }
  return clip;
}

}  // namespace cudah264::conformance
