#include "cuda/device/launch_batch.h"

#include <array>
#include <string>

#include "common/support/portable.h"

namespace cudah264 {
namespace {

// A lone kernel costs less as it is.
constexpr size_t kShortestGraph = 2;

}  // namespace

void LaunchBatch::add(const KernelEntry& entry, const void* arguments, int items) {
  Launcher::Kernel& kernel = launcher_.find(entry);
  const size_t offset = arguments_.size();
  const auto* bytes = static_cast<const std::byte*>(arguments);
  run_.reserve(run_.size() + 1);  // So that it stays as long as launches_.
  arguments_.insert(arguments_.end(), bytes, bytes + entry.argument_bytes);
  launches_.push_back({offset, items});
  run_.push_back(&kernel);
  kernel.timer.count();
}

// Calls `use` with one launch's shape and arguments, which the driver copies.
template <class F>
void LaunchBatch::describe(size_t index, F use) {
  const LoadedKernel& code = run_[index]->code;
  Launch& launch = launches_[index];
  const int warps = code.forced ? code.warps_per_block
                                : spread_warps_per_block(launcher_.context().limits(), code.needs,
                                                         code.warps_per_block, launch.items);
  std::array<void*, 2> arguments{&arguments_[launch.offset], &launch.items};
  CUDA_KERNEL_NODE_PARAMS node{};
  node.func = code.function;
  node.gridDimX = divide_up(launch.items, warps / code.needs.warps_per_item);
  node.blockDimX = warps * kLanes;
  node.gridDimY = node.gridDimZ = node.blockDimY = node.blockDimZ = 1;
  node.sharedMemBytes = code.needs.block_scratch_bytes(warps);
  node.kernelParams = arguments.data();
  const CUresult result = use(node);
  if (result != CUDA_SUCCESS) fail(result, std::string("launch the kernel ") + run_[index]->entry.name);
}

void LaunchBatch::launch_each(bool timed) {
  for (size_t i = 0; i < run_.size(); ++i) {
    const auto enqueue = [&] {
      describe(i, [&](const CUDA_KERNEL_NODE_PARAMS& node) {
        return driver().cuLaunchKernel(node.func, node.gridDimX, 1, 1, node.blockDimX, 1, 1,
                                       node.sharedMemBytes, stream_, node.kernelParams, nullptr);
      });
    };
    if (timed) {
      launcher_.measure(run_[i]->timer, stream_, enqueue);
    } else {
      enqueue();
    }
  }
}

void LaunchBatch::build(Graph& graph) {
  graph.source = launcher_.context().make_graph();
  graph.nodes.resize(run_.size());
  for (size_t i = 0; i < run_.size(); ++i) {
    describe(i, [&](const CUDA_KERNEL_NODE_PARAMS& node) {
      return driver().cuGraphAddKernelNode(&graph.nodes[i], graph.source.get(),
                                           i > 0 ? &graph.nodes[i - 1] : nullptr, i > 0 ? 1 : 0, &node);
    });
  }
  graph.instance = launcher_.context().instantiate(graph.source.get());
}

// Launches that are already in the stream keep their arguments.
void LaunchBatch::update(const Graph& graph) {
  for (size_t i = 0; i < run_.size(); ++i) {
    describe(i, [&](const CUDA_KERNEL_NODE_PARAMS& node) {
      return driver().cuGraphExecKernelNodeSetParams(graph.instance.get(), graph.nodes[i], &node);
    });
  }
}

void LaunchBatch::send() {
  if (run_.empty()) return;
  const std::unique_ptr<LaunchBatch, void (*)(LaunchBatch*)> emptier(this, [](LaunchBatch* batch) {
    batch->run_.clear();
    batch->launches_.clear();
    batch->arguments_.clear();
  });
  Graph& graph = graphs_[run_];
  const bool timed = launcher_.is_timed(graph.uses++);
  if (timed || run_.size() < kShortestGraph) {
    launch_each(timed);
    return;
  }
  if (graph.instance) {
    update(graph);
  } else {
    build(graph);
  }
  check(driver().cuGraphLaunch(graph.instance.get(), stream_), "launch a CUDA graph");
}

}  // namespace cudah264
