// Takes records and levels that a test has made through the kernel that lists CABAC's bins.
#pragma once

#include <algorithm>
#include <vector>

#include "common/h264/entropy/syntax_values.h"
#include "common/h264/headers/access_unit.h"
#include "common/pipeline/device_context.h"
#include "cuda/device/buffers.h"
#include "cuda/kernels/entropy/entropy.h"

namespace cudah264 {

class ListedPicture {
 public:
  static constexpr h264::Bin kUnwritten = 0xABCD;

  ListedPicture(const h264::Sequence& sequence, const h264::AccessUnit& unit,
                std::span<const h264::Macroblock> records, std::span<const uint16_t> payload,
                const std::shared_ptr<DeviceContext>& context = use_cpu(5))
      : device_(context->open(1)), slices_(unit.slices) {
    const Geometry geometry = Geometry::of(sequence.format.width_in_mbs(), sequence.format.height_in_mbs(),
                                           sequence.format.full_chroma());
    std::vector<uint32_t> last_qps(geometry.rows);
    for (int i = 0; i < geometry.macroblocks(); ++i) {
      if (has_qp(records[i])) last_qps[geometry.row_of(i)] = (geometry.column_of(i) + 1) << 8 | records[i].qp;
    }
    const PictureTotals totals{.qp_sum = static_cast<uint32_t>(unit.header.qp * geometry.macroblocks())};
    const h264::SliceHeader& header = unit.header;
    progress_ = device_->allocate<uint32_t>(ListBins::progress_words(geometry));
    kernel_ = {
        .layout = {geometry, unit.slices},
        .syntax = {header.type, {header.lists[0].active, header.lists[1].active}, sequence.transform_8x8},
        .records = pinned(records),
        .payload = pinned(payload),
        .last_qps = pinned<uint32_t>(last_qps),
        .totals = pinned<PictureTotals>({&totals, 1}),
        .progress = progress_.get(),
        .to = {.totals = pinned<PictureTotals>({&totals, 1}),
               .slice_ends = pinned<uint32_t>(std::vector<uint32_t>(slices_)),
               .has_pcm = pinned<uint32_t>(std::vector<uint32_t>(1))}};
    list(0, 0);
    bins_ = list(count(), count());
  }

  [[nodiscard]] h264::CodedMacroblocks coded() const {
    return {.listed = {bins_, {kernel_.to.slice_ends, slices_}, *kernel_.to.has_pcm != 0}};
  }

  // What the kernel leaves in a buffer of `size` bins, when it is told of `capacity`.
  std::span<const h264::Bin> list(uint32_t capacity, uint32_t size) {
    kernel_.capacity = capacity;
    kernel_.to.bins = pinned<h264::Bin>(std::vector(size, kUnwritten));
    const std::unique_ptr<Queue> queue = device_->make_queue(Priority::Normal);
    queue->clear(kernel_.progress, ListBins::progress_words(kernel_.layout.geometry) * sizeof(uint32_t));
    queue->launch(kernel_, ListBins::items(kernel_.layout.geometry));
    wait_until_idle(*device_, *queue);
    return {kernel_.to.bins, size};
  }

  // The last launch's.
  [[nodiscard]] uint32_t count() const { return kernel_.to.slice_ends[slices_ - 1]; }

 private:
  template <class T>
  T* pinned(std::span<const T> values) {
    const auto memory = device_->allocate_pinned<T>(std::max<size_t>(values.size(), 1));
    std::ranges::copy(values, memory.get());
    allocations_.emplace_back(memory);
    return memory.get();
  }

  std::unique_ptr<Device> device_;
  size_t slices_;
  std::vector<std::shared_ptr<void>> allocations_;
  std::shared_ptr<uint32_t[]> progress_;
  ListBins kernel_{};
  std::span<const h264::Bin> bins_;
};

}  // namespace cudah264
