#pragma once

#include "graph/graph.h"
#include "graph/settings.h"

namespace gradmark {

// Bytes that any engine needs on each rank; each engine adds its own overheads.
struct MemoryCount {
  // Weights; in training also their gradients and the optimiser's state.
  double state = 0;
  // The part of that which is the cache of keys and values.
  double kv_cache = 0;
  // What a step by blocks adds: a block's gradient and, under full sharding, the blocks that are gathered.
  double buffers = 0;
  double inputs = 0;
  // The most that are alive at once; in training, those kept for the backward pass and the gradients in flight.
  double activations = 0;
  // What attention with dropout also keeps where it cannot be fused, as on a CPU.
  double attention_weights = 0;
  // The largest parameter in fp32, as it is while it is loaded.
  double largest_parameter = 0;
};

MemoryCount memory_count(const Graph& graph, Mode mode, Precision precision, const Optimizer& optimizer,
                         const Strategy& strategy = {});

// What a process takes of a GPU's memory, with CUDA's context and cuDNN's workspace.
double gpu_memory_estimate(const Graph& graph, Mode mode, Precision precision, const Optimizer& optimizer,
                           const Strategy& strategy = {});

}  // namespace gradmark
