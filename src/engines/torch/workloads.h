#pragma once

#include "engines/engine.h"
#include "engines/torch/device_weights.h"
#include "engines/torch/step.h"

namespace gradmark::aten {

// Sets LibTorch's threads, seed and switches, which the whole process shares.
void apply_settings(const EngineSettings& settings);

// For the CPU, where a call returns when its work is done.
std::unique_ptr<Workload> direct_workload(const Graph& graph, const EngineSettings& settings, DeviceWeights& weights);

// For a graph with Graph::new_tokens, on any device.
std::unique_ptr<Workload> generating_workload(const Graph& graph, const EngineSettings& settings,
                                              DeviceWeights& weights);

struct QueueOptions {
  // Whether the step is recorded in a CUDA graph and replayed.
  bool captures = false;
  std::vector<std::string> notes;
};

// For a device that works behind the host. While it computes one step, the next is being queued and a third is copied.
// `make_step` is called on the stream that the step will run on.
constexpr int kQueuedSteps = 3;
std::unique_ptr<Workload> queued_workload(const EngineSettings& settings, QueueOptions options,
                                          const std::function<std::unique_ptr<Step>()>& make_step);

}  // namespace gradmark::aten
