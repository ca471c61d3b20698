// One macroblock's samples in scratch memory.
//
// To move them, lane 8q + r takes row r of luma quadrant q, and row r % 4 of that quadrant in chroma
// component r / 4.
#pragma once

#include "cuda/kernels/primitives/coding_mode.h"
#include "cuda/kernels/primitives/place.h"

namespace cudah264 {

// One full plane. In 4:4:4, Cb and Cr each stand in the `luma` of their own, and `chroma` is not used.
struct alignas(16) Samples {
  uint8_t luma[16][16];
  uint8_t chroma[2][8][8];
};

// A value for each of a mode's full planes.
template <class T, class Mode>
struct ByPlane {
  T values[Mode::kPlanes];

  DEVICE T& operator[](int plane) { return values[plane]; }
  DEVICE const T& operator[](int plane) const { return values[plane]; }
};

template <class Mode>
using Planes = ByPlane<Samples, Mode>;

DEVICE uint8_t* bytes_of(Samples& samples) { return reinterpret_cast<uint8_t*>(&samples); }

struct RowPlace {
  int x;  // Within the macroblock.
  int y;
  int component;
  int chroma_x;
  int chroma_y;
};

DEVICE RowPlace row_place(int lane) {
  const int right = (lane >> 3) & 1;
  const int lower = lane >> 4;
  return {8 * right, 8 * lower + (lane & 7), (lane >> 2) & 1, 4 * right, 4 * lower + (lane & 3)};
}

// One lane's share.
struct SampleRows {
  Bytes8 luma;
  uint32_t chroma;
};

DEVICE void put_rows(Samples& samples, int lane, const SampleRows& rows) {
  const RowPlace at = row_place(lane);
  store(&samples.luma[at.y][at.x], rows.luma);
  store(&samples.chroma[at.component][at.chroma_y][at.chroma_x], rows.chroma);
}

DEVICE SampleRows get_rows(const Samples& samples, int lane) {
  const RowPlace at = row_place(lane);
  return {load<Bytes8>(&samples.luma[at.y][at.x]),
          load<uint32_t>(&samples.chroma[at.component][at.chroma_y][at.chroma_x])};
}

template <class Mode>
DEVICE SampleRows read_rows(const Geometry& geometry, uint8_t* buffer, const Place& place, int plane,
                            int lane) {
  const RowPlace at = row_place(lane);
  SampleRows rows{
      load<Bytes8>(geometry.full_plane(buffer, plane).at(16 * place.column + at.x, 16 * place.row + at.y)),
      0};
  if constexpr (Mode::kSmallChroma) {
    rows.chroma = load<uint32_t>(geometry.chroma(buffer, at.component)
                                     .at(8 * place.column + at.chroma_x, 8 * place.row + at.chroma_y));
  }
  return rows;
}

template <class Mode>
DEVICE void read_source(const CurrentPicture& picture, const Place& place, Planes<Mode>& samples) {
  each_lane([&](int lane) {
    UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane)
        put_rows(samples[plane], lane, read_rows<Mode>(picture.geometry, picture.source, place, plane, lane));
  });
}

template <class Mode>
DEVICE void write_samples(const Geometry& geometry, uint8_t* buffer, const Place& place,
                          const Planes<Mode>& samples) {
  each_lane([&](int lane) {
    const RowPlace at = row_place(lane);
    UNROLL for (int plane = 0; plane < Mode::kPlanes; ++plane) {
      const SampleRows rows = get_rows(samples[plane], lane);
      store(geometry.full_plane(buffer, plane).at(16 * place.column + at.x, 16 * place.row + at.y),
            rows.luma);
      if constexpr (Mode::kSmallChroma) {
        store(geometry.chroma(buffer, at.component)
                  .at(8 * place.column + at.chroma_x, 8 * place.row + at.chroma_y),
              rows.chroma);
      }
    }
  });
}

}  // namespace cudah264
