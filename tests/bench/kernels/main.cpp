// Measurements of kernels on their own.
#include <iostream>
#include <stdexcept>
#include <vector>

#include "tests/bench/kernels/commands.h"

namespace cudah264::bench {
namespace {

constexpr const char* kUsage =
    "usage: kernel-bench cuda|cpu transforms\n"
    "       kernel-bench cuda occupancy\n"
    "       kernel-bench cuda|cpu entropy CLIP FRAMES PRESET_NUMBER live|file QUANTIZER\n"
    "       kernel-bench cuda|cpu filter WIDTH HEIGHT NEW_WIDTH NEW_HEIGHT DENOISE <in.yuv >out.yuv";

constexpr int kKeyInterval = 250;  // As in the other measurements.

int parse_within(const std::string& text, int least, int most) {
  const int value = std::stoi(text);
  if (value < least || value > most) {
    throw std::runtime_error(text + " is not from " + std::to_string(least) + " to " + std::to_string(most));
  }
  return value;
}

int parse_side(const std::string& text) {
  const int side = parse_within(text, 2, 16384);
  if (side % 2 != 0) throw std::runtime_error("a side is even");
  return side;
}

void run(const std::vector<std::string>& words) {
  if (words.size() < 2 || (words[0] != "cuda" && words[0] != "cpu")) throw std::runtime_error(kUsage);
  const std::shared_ptr<DeviceContext> context = words[0] == "cuda" ? retain_gpu(0) : use_cpu();
  if (words[1] == "transforms" && words.size() == 2) {
    std::cout << time_transforms(*context) << '\n';
  } else if (words[1] == "occupancy" && words.size() == 2) {
    std::cout << describe_occupancy(*context) << '\n';
  } else if (words[1] == "entropy" && words.size() == 7) {
    const Options options{
        .preset = static_cast<Preset>(parse_within(words[4], 0, static_cast<int>(Preset::Placebo))),
        .zero_latency = words[5] == "live",
        .rate = {.quantizer = parse_within(words[6], 0, 51)},
        .key_interval = kKeyInterval};
    std::cout << time_entropy(context, words[2], parse_within(words[3], 1, INT32_MAX), options) << '\n';
  } else if (words[1] == "filter" && words.size() == 7) {
    filter_frames(*context, {parse_side(words[2]), parse_side(words[3])},
                  {parse_side(words[4]), parse_side(words[5])}, {.denoise = std::stoi(words[6])});
  } else {
    throw std::runtime_error(kUsage);
  }
}

}  // namespace
}  // namespace cudah264::bench

int main(int count, char** arguments) {
  try {
    cudah264::bench::run({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
