#include "cuda/stages/tone_mapper.h"

#include <array>
#include <cmath>

#include "cuda/stages/rgb_layout.h"
#include "cuda/stages/tone_curves.h"

namespace cudah264 {
namespace {

constexpr int kRowAlignment = 32;  // In samples: what a warp writes at once.

using Matrix = std::array<std::array<double, 3>, 3>;

// From linear light in these primaries (Table E-3) to BT.709's. HDR that names none is in BT.2020's.
Matrix gamut_matrix(int primaries) {
  switch (primaries) {
    case 2:
    case 9:
      return {{{1.660491, -0.587641, -0.072850},
               {-0.124550, 1.132900, -0.008349},
               {-0.018151, -0.100579, 1.118730}}};
    case 11:  // P3, whose white is taken for the display's in either case.
    case 12:
      return {{{1.224940, -0.224940, 0}, {-0.042057, 1.042057, 0}, {-0.019638, -0.078636, 1.098274}}};
    default:  // BT.709's own, and those of standard definition, which are close to them.
      return {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}};
  }
}

// Each row sums to exactly one, so that grey stays grey.
void set_gamut(int (&gamut)[3][3], int primaries) {
  const Matrix matrix = gamut_matrix(primaries);
  for (int row = 0; row < 3; ++row) {
    gamut[row][row] = 1 << ToneMap::kGamutBits;
    for (const int column : {(row + 1) % 3, (row + 2) % 3}) {
      gamut[row][column] =
          static_cast<int>(std::lround(std::ldexp(matrix[row][column], ToneMap::kGamutBits)));
      gamut[row][row] -= gamut[row][column];
    }
  }
}

}  // namespace

const ToneTables* ToneMapper::tables_for(const Image& image, Queue& queue) {
  ToneTables* tables = tables_.reserve(1, device_, queue);
  const std::pair wanted{image.colour.transfer, image.peak_nits};
  if (tables_made_for_ == wanted) return tables;
  tables_made_for_.reset();
  const auto pinned = device_.allocate_pinned<ToneTables>(1);
  fill_tone_tables(image.colour.transfer == kHlgTransfer, image.peak_nits, pinned[0]);
  queue.copy(tables, pinned.get(), sizeof(ToneTables));
  wait_until_idle(device_, queue);
  tables_made_for_ = wanted;
  return tables;
}

Image ToneMapper::run(const Image& image, const ImagePlanes& moved, Queue& queue) {
  ToneMap kernel{
      .in = has_sample_steps(image.format) ? RgbLayout(image).signal(moved) : signal_of(image, moved),
      .size = {image.width, image.height},
      .tables = tables_for(image, queue),
      .scene_light = image.colour.transfer == kHlgTransfer,
      .out_stride = round_up(image.width, kRowAlignment)};
  set_gamut(kernel.gamut, image.colour.primaries);

  Image result{.format = PixelFormat::RgbPlanar16,
               .width = image.width,
               .height = image.height,
               .colour = {.primaries = 1, .transfer = 1, .full_range = true},
               .field_order = image.field_order,
               .memory = MemoryKind::Device};
  const size_t plane_samples = static_cast<size_t>(kernel.out_stride) * image.height;
  uint16_t* samples = mapped_.reserve(3 * plane_samples, device_, queue);
  for (int plane = 0; plane < 3; ++plane) {
    kernel.out[plane] = samples + plane * plane_samples;
    result.planes[plane] = reinterpret_cast<const uint8_t*>(kernel.out[plane]);
    result.strides[plane] = ptrdiff_t{kernel.out_stride} * 2;
  }
  queue.launch(kernel, kernel.items());
  return result;
}

}  // namespace cudah264
