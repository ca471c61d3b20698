// Gathers a stream's launches, and hands each run of kernels to the driver as one CUDA graph.
//
// A graph takes less of the driver's time than its launches would, and all encoders in a process share the
// driver. Frames repeat a few runs, so each has one graph, whose arguments are set anew.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <vector>

#include "cuda/device/gpu_launcher.h"

namespace cudah264 {

// For one thread at a time, which has made the context current for send().
class LaunchBatch {
 public:
  LaunchBatch(Launcher& launcher, CUstream stream) : launcher_(launcher), stream_(stream) {}

  void add(const KernelEntry& entry, const void* arguments, int items);
  // Puts what was added into the stream. After an error, it is dropped.
  void send();

 private:
  using Run = std::vector<Launcher::Kernel*>;

  struct Launch {
    size_t offset;  // In arguments_.
    int items;
  };
  struct Graph {
    int64_t uses = 0;
    std::shared_ptr<CUgraph_st> source;  // Owns the nodes.
    std::vector<CUgraphNode> nodes;
    std::shared_ptr<CUgraphExec_st> instance;
  };

  template <class F>
  void describe(size_t index, F use);
  void launch_each(bool timed);
  void build(Graph& graph);
  void update(const Graph& graph);

  Launcher& launcher_;
  CUstream stream_;
  Run run_;
  std::vector<Launch> launches_;
  std::vector<std::byte> arguments_;
  std::map<Run, Graph> graphs_;
};

}  // namespace cudah264
