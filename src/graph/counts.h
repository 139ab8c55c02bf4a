#pragma once

#include <cstdint>

#include "graph/graph.h"
#include "graph/settings.h"

namespace gradmark {

// Trainable ones only; tied weights count once.
int64_t parameter_count(const Graph& graph);

// For the whole batch. A multiply-add is two FLOPs. Only convolutions, as computed directly, and linear layers count.
// Training adds as much again for a layer's weight gradient, and again for its input's gradient if that is needed.
double flop_count(const Graph& graph, Mode mode);

// The same for one pass of one node.
double flop_count(const Graph& graph, const Node& node, Phase phase);

// The least that one pass of some nodes that run as one must read and write.
double traffic_count(const Graph& graph, const std::vector<int>& nodes, Phase phase, Precision precision);

// Bytes that any engine needs; each engine adds its own overheads.
struct MemoryCount {
  // Weights; in training also their gradients and the optimiser's state.
  double state = 0;
  double inputs = 0;
  // The most that are alive at once; in training, those kept for the backward pass and the gradients in flight.
  double activations = 0;
};

MemoryCount memory_count(const Graph& graph, Mode mode, Precision precision, const Optimizer& optimizer);

// What a process takes of a GPU's memory, with CUDA's context and cuDNN's workspace.
double gpu_memory_estimate(const Graph& graph, Mode mode, Precision precision, const Optimizer& optimizer);

}  // namespace gradmark
