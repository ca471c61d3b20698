// Measurements of kernels on their own. Each prints a line of JSON, except `filter`.
#include <CLI/CLI.hpp>
#include <iostream>
#include <stdexcept>

#include "bench/kernels/commands.h"

namespace cudah264::bench {
namespace {

constexpr int kKeyInterval = 250;  // As in the other measurements.

struct EntropyArguments {
  std::string clip;
  int frames = 0;
  std::string tune;
  Options options{.key_interval = kKeyInterval};
};

struct FilterArguments {
  Extent in{};
  Extent out{};
  Filters filters{.deinterlace = true};
  FieldOrder order = FieldOrder::Progressive;
};

const CLI::App* add_entropy(CLI::App& parser, EntropyArguments& arguments) {
  CLI::App* command = parser.add_subcommand("entropy", "Times CABAC, and its arithmetic coder alone");
  command->add_option("clip", arguments.clip, "A Y4M file")->required();
  command->add_option("frames", arguments.frames)->required()->check(CLI::PositiveNumber);
  command->add_option("preset", arguments.options.preset, "0 is ultrafast")
      ->required()
      ->check(CLI::Range(0, static_cast<int>(Preset::Placebo)));
  command->add_option("tune", arguments.tune)->required()->check(CLI::IsMember({"live", "file"}));
  command->add_option("quantizer", arguments.options.rate.quantizer)->required()->check(CLI::Range(0, 51));
  return command;
}

const CLI::App* add_filter(CLI::App& parser, FilterArguments& arguments) {
  CLI::App* command = parser.add_subcommand("filter", "Filters I420 from standard input to standard output");
  const auto even = [](const std::string& side) { return std::stoi(side) % 2 == 0 ? "" : "a side is even"; };
  const auto add_side = [&](const char* name, int& side) {
    command->add_option(name, side)->required()->check(CLI::Range(2, 16384))->check(even);
  };
  add_side("width", arguments.in.width);
  add_side("height", arguments.in.height);
  add_side("new-width", arguments.out.width);
  add_side("new-height", arguments.out.height);
  command->add_option("denoise", arguments.filters.denoise)->required();
  command->add_option("field-order", arguments.order, "To deinterlace: 1 for the top field first, or 2")
      ->check(CLI::Range(0, 2));
  return command;
}

int run(int count, char** words) {
  CLI::App parser("Measurements of kernels on their own");
  std::string backend;
  EntropyArguments entropy;
  FilterArguments filter;
  parser.add_option("backend", backend)->required()->check(CLI::IsMember({"cuda", "cpu"}));
  parser.require_subcommand(1);
  const CLI::App* transforms = parser.add_subcommand("transforms", "Times each form of the transforms");
  const CLI::App* occupancy = parser.add_subcommand("occupancy", "Lists each kernel's resources on the GPU");
  const CLI::App* entropy_command = add_entropy(parser, entropy);
  const CLI::App* filter_command = add_filter(parser, filter);
  CLI11_PARSE(parser, count, words);

  const std::shared_ptr<DeviceContext> context = backend == "cuda" ? retain_gpu(0) : use_cpu();
  if (transforms->parsed()) std::cout << time_transforms(*context) << '\n';
  if (occupancy->parsed()) std::cout << describe_occupancy(*context) << '\n';
  if (entropy_command->parsed()) {
    entropy.options.zero_latency = entropy.tune == "live";
    std::cout << time_entropy(context, entropy.clip, entropy.frames, entropy.options) << '\n';
  }
  if (filter_command->parsed()) filter_frames(*context, filter.in, filter.out, filter.filters, filter.order);
  return 0;
}

}  // namespace
}  // namespace cudah264::bench

int main(int count, char** arguments) {
  try {
    return cudah264::bench::run(count, arguments);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
