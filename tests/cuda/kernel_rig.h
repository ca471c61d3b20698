// Fixtures that run single kernels on seeded random input.
#pragma once

#include <algorithm>
#include <random>
#include <vector>

#include "common/h264/tables/transform.h"
#include "cuda/device/buffers.h"
#include "cuda/kernels/code/code.h"
#include "cuda/kernels/loop_filter/loop_filter.h"
#include "cuda/kernels/search/search.h"
#include "tests/cuda/on_each_backend.h"
#include "tests/cuda/plain_coding.h"

namespace cudah264 {

class KernelRig : public OnEachBackend {
 protected:
  void SetUp() override {
    OnEachBackend::SetUp();
    if (IsSkipped()) return;
    device_ = context()->open(1);
    queue_ = device_->make_queue(Priority::Normal);
  }

  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

  // A copy in device memory, which lasts as long as the test.
  template <class T>
  T* upload(const std::vector<T>& values) {
    const auto host = device_->allocate_pinned<T>(values.size());
    const auto memory = device_->allocate<T>(values.size());
    std::ranges::copy(values, host.get());
    queue_->copy(memory.get(), host.get(), values.size() * sizeof(T));
    wait_until_idle(*device_, *queue_);
    allocations_.emplace_back(memory);
    return memory.get();
  }
  template <class T>
  T* zeros(size_t count) {
    return upload(std::vector<T>(count));
  }
  template <class T>
  std::vector<T> fetch(const T* memory, size_t count) {
    const auto host = device_->allocate_pinned<T>(count);
    queue_->copy(host.get(), memory, count * sizeof(T));
    wait_until_idle(*device_, *queue_);
    return {host.get(), host.get() + count};
  }
  template <class Kernel>
  void launch(const Kernel& kernel, int items) {
    queue_->launch(kernel, items);
  }

 private:
  std::mt19937 random_{1};
  std::unique_ptr<Device> device_;
  std::vector<std::shared_ptr<void>> allocations_;
  std::unique_ptr<Queue> queue_;
};

// A small picture and its references, on the host for the plain versions and on the device for the kernels.
class SceneRig : public KernelRig {
 protected:
  static constexpr int kAcross = 6;
  static constexpr int kDown = 4;
  static constexpr int kCount = kAcross * kDown;
  static constexpr size_t kPayloadWords = size_t{kCount} * h264::most_payload_words(false);
  static constexpr VectorLimits kLimits{.max_x = 64, .max_y = 48, .refreshed_rows = 0};

  // Each reference is a texture of its own.
  void make_references(int past, int future) {
    references = {.lengths = {past, future}, .entries = {}, .second_weights = {}};
    for (auto& row : references.second_weights) std::ranges::fill(row, 32);
    frames = {};
    for (int search = 0; search < past + future; ++search) {
      const int list = references.list_of(search);
      const Interpolate kernel{geometry, upload(frames[list].emplace_back(texture()).bytes)};
      launch(kernel, kernel.items());
      references.entries[list][references.ref_of(search)].samples = kernel.samples;
    }
  }

  // The source is the references moved by `motion`, plus up to `noise` either way.
  void make_source(const std::vector<h264::MacroblockMotion>& motion, int noise) {
    qps.clear();
    for (int macroblock = 0; macroblock < kCount; ++macroblock) {
      plain::Pixels pixels = plain::predict(frames, macroblock, motion[macroblock]);
      for (auto& plane : pixels) {
        // Errors that are smooth favour the 8x8 transform, and those that are not the 4x4.
        const int grain = between(0, noise);
        const int slope = between(-noise, noise);
        for (int i = 0; i < 256; ++i)
          plane[i / 16][i % 16] += between(-grain, grain) + slope * (i % 16 - i / 16) / 16;
      }
      plain::write(source, macroblock, pixels);
      const int qp = between(18, 36);
      qps.push_back({static_cast<uint8_t>(qp), static_cast<uint8_t>(h264::chroma_qp(qp, -2)),
                     static_cast<uint16_t>(between(16, 96)), between(300, 500)});
    }
    picture = {{geometry, 1}, upload(source.bytes), upload(qps)};
    make_prices();
  }

  // Codes the source with this motion.
  CodedOutput code_inter(const std::vector<h264::MacroblockMotion>& motion) {
    const CodedOutput output{zeros<h264::Macroblock>(kCount),
                             zeros<uint16_t>(kPayloadWords),
                             zeros<uint8_t>(geometry.picture_bytes()),
                             upload(motion),
                             zeros<uint32_t>(kCount),
                             zeros<uint32_t>(kDown),
                             zeros<PictureTotals>(1)};
    launch(CodeInter{picture,
                     references,
                     residual,
                     upload(std::vector(kCount, Decision::of(false, 0))),
                     true,
                     output,
                     {}},
           kCount);
    return output;
  }

  // A vector of up to `reach` steps of `step` quarter pixels, into any picture of the list.
  h264::Motion random_motion(int list, int reach, int step = 1) {
    const int ref = between(0, references.lengths[list] - 1);
    const int x = step * between(-reach, reach);
    return h264::Motion::of(ref, x, step * between(-reach, reach));
  }

  [[nodiscard]] plain::Residual plain_residual(int macroblock, const h264::MacroblockMotion& motion) const {
    return plain::quantise(plain::read(source, macroblock), plain::predict(frames, macroblock, motion),
                           qps[macroblock], residual, table);
  }

  [[nodiscard]] plain::Residual plain_estimate(int macroblock, const h264::MacroblockMotion& motion) const {
    return plain::estimate(plain::read(source, macroblock), plain::predict(frames, macroblock, motion),
                           qps[macroblock], residual);
  }

  const Geometry geometry = Geometry::of(kAcross, kDown);
  const ModePrices prices = prices_for(true).modes;
  ResidualCoding residual{.prices = prices_for(true).residual,
                          .table = nullptr,
                          .texture_weight = 0,
                          .transform_8x8 = true,
                          .drop_levels = false};
  PriceTable table{};
  plain::Lists frames;
  plain::Frame source{geometry};
  std::vector<MacroblockQp> qps;
  ReferenceLists references{};
  CurrentPicture picture{};

 private:
  // Prices of about the usual sizes, which differ wherever they can.
  void make_prices() {
    const auto price = [&](int least, int most) { return static_cast<uint8_t>(between(least, most)); };
    for (PositionPrices& position : table.positions)
      position = {price(2, 24), price(30, 80), price(30, 80), 0};
    for (MagnitudePrices& of : table.magnitudes) {
      of = {{price(2, 10), price(10, 30)},
            {price(40, 70), price(10, 40)},
            price(8, 30),
            static_cast<int8_t>(between(-8, 40)),
            {}};
    }
    for (int16_t& skip : table.skips) skip = static_cast<int16_t>(between(-20, 20));
    residual.table = upload(std::vector{table});
    residual.texture_weight = between(0, 2) * 128;
  }

  // Random values eight samples apart with slopes between them, so that a search can walk downhill.
  plain::Frame texture() {
    plain::Frame frame(geometry);
    for (int index = 0; index < 3; ++index) {
      const Plane plane = geometry.plane(frame.bytes.data(), index);
      int knots[2 * kDown + 1][2 * kAcross + 1];
      for (auto& row : knots) std::ranges::generate(row, [&] { return between(0, 255); });
      for (int y = 0; y < plane.height; ++y) {
        for (int x = 0; x < plane.width; ++x) {
          const auto across = [&](const int* row) {
            return row[x / 8] * (8 - x % 8) + row[x / 8 + 1] * (x % 8);
          };
          *plane.at(x, y) = static_cast<uint8_t>(
              (across(knots[y / 8]) * (8 - y % 8) + across(knots[y / 8 + 1]) * (y % 8)) / 64);
        }
      }
    }
    return frame;
  }
};

}  // namespace cudah264
