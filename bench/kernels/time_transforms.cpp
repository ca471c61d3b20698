#include <algorithm>
#include <random>
#include <stdexcept>
#include <vector>

#include "bench/kernels/commands.h"
#include "bench/kernels/transforms.h"
#include "cuda/device/buffers.h"

namespace cudah264::bench {
namespace {

constexpr int kFrameSamples = 1920 * 1088 * 3 / 2;
constexpr int kCheckedBlocks = 200;

struct Effort {
  int frames;  // Several fill the GPU evenly.
  int rounds;  // Below 256.
  int launches;
};

template <int kSize>
int plain_coefficient(const uint32_t* source, const uint32_t* prediction, int blocks, int index, int rounds) {
  int result = 0;
  for (int round = 1; round <= rounds; ++round) {
    int total = 0;
    for (int i = 0; i < kSize * kSize; ++i) {
      const auto sample = [&](const uint32_t* quads) {
        return static_cast<int>((quads[i / 4 * blocks] >> (i % 4 * 8)) & 255) ^ round;
      };
      total += transform_matrix<kSize>(index / kSize, i / kSize) *
               transform_matrix<kSize>(index % kSize, i % kSize) * (sample(source) - sample(prediction));
    }
    result ^= total;
  }
  return result;
}

// Checks a sample of blocks against the definition, and all of them against `expected`, which the first form
// fills.
template <int kSize, Form kForm>
Json time_form(DeviceContext& context, const char* name, std::vector<int>& expected) {
  const Effort effort = context.is_gpu() ? Effort{4, 200, 35} : Effort{1, 2, 1};
  const int samples = effort.frames * kFrameSamples;
  const int blocks = samples / (kSize * kSize);
  const auto device = context.open(0);
  const auto host_in = device->allocate_pinned<uint32_t>(samples / 2);
  const auto host_out = device->allocate_pinned<int>(samples);
  const auto in = device->allocate<uint32_t>(samples / 2);
  const auto out = device->allocate<int>(samples);
  const auto queue = device->make_queue(Priority::Normal);
  std::generate_n(host_in.get(), samples / 2, std::mt19937(1));

  queue->copy(in.get(), host_in.get(), samples / 2 * sizeof(uint32_t));
  queue->clear(out.get(), samples * sizeof(int));
  const Transform<kSize, kForm> kernel{in.get(), in.get() + samples / 4, out.get(), blocks, effort.rounds};
  for (int launch = 0; launch < effort.launches; ++launch) queue->launch(kernel, blocks / 32);
  queue->copy(host_out.get(), out.get(), samples * sizeof(int));
  wait_until_idle(*device, *queue);

  if (expected.empty()) expected.assign(host_out.get(), host_out.get() + samples);
  bool equal = std::equal(expected.begin(), expected.end(), host_out.get());
  for (int block = 0; block < blocks; block += blocks / kCheckedBlocks) {
    for (int index = 0; index < kSize * kSize; ++index) {
      equal &= host_out[index * blocks + block] == plain_coefficient<kSize>(&host_in[block],
                                                                            &host_in[samples / 4 + block],
                                                                            blocks, index, effort.rounds);
    }
  }
  const std::string size = kSize == 4 ? "4x4" : "8x8";
  if (!equal) throw std::runtime_error("the " + size + " transform as " + name + " is wrong");

  const std::vector<KernelTime> times = device->kernel_times();
  const double microseconds = std::ranges::find(times, kernel.kName, &KernelTime::name)->microseconds;
  return {{"size", size},
          {"form", name},
          {"us_per_frame", microseconds / (effort.frames * effort.rounds * effort.launches)}};
}

template <int kSize>
void time_forms(DeviceContext& context, std::vector<Json>& rows) {
  std::vector<int> expected;
  rows.push_back(time_form<kSize, Form::Butterfly>(context, "butterfly", expected));
  rows.push_back(time_form<kSize, Form::MatrixRows>(context, "matrix rows, butterfly columns", expected));
  rows.push_back(time_form<kSize, Form::Matrix>(context, "matrix", expected));
}

}  // namespace

Json time_transforms(DeviceContext& context) {
  std::vector<Json> rows;
  time_forms<4>(context, rows);
  time_forms<8>(context, rows);
  return {{"device", context.name()}, {"transforms", rows}};
}

}  // namespace cudah264::bench
