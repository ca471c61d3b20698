// One macroblock's samples in scratch memory.
//
// To move them, lane 8q + r takes row r of luma quadrant q, and row r % 4 of that quadrant in chroma
// component r / 4.
#pragma once

#include "cuda/kernels/primitives/place.h"

namespace cudah264 {

struct alignas(16) Samples {
  uint8_t luma[16][16];
  uint8_t chroma[2][8][8];
};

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

DEVICE SampleRows read_rows(const Geometry& geometry, uint8_t* buffer, const Place& place, int lane) {
  const RowPlace at = row_place(lane);
  return {load<Bytes8>(geometry.luma(buffer).at(16 * place.column + at.x, 16 * place.row + at.y)),
          load<uint32_t>(geometry.chroma(buffer, at.component)
                             .at(8 * place.column + at.chroma_x, 8 * place.row + at.chroma_y))};
}

DEVICE void read_source(const CurrentPicture& picture, const Place& place, Samples& samples) {
  each_lane(
      [&](int lane) { put_rows(samples, lane, read_rows(picture.geometry, picture.source, place, lane)); });
}

DEVICE void write_samples(const Geometry& geometry, uint8_t* buffer, const Place& place,
                          const Samples& samples) {
  each_lane([&](int lane) {
    const RowPlace at = row_place(lane);
    const SampleRows rows = get_rows(samples, lane);
    store(geometry.luma(buffer).at(16 * place.column + at.x, 16 * place.row + at.y), rows.luma);
    store(
        geometry.chroma(buffer, at.component).at(8 * place.column + at.chroma_x, 8 * place.row + at.chroma_y),
        rows.chroma);
  });
}

}  // namespace cudah264
