#pragma once

#include <vector>

#include "graph/graph.h"

namespace gradmark {

// Consecutive nodes whose weights are gathered together, and whose values are recomputed together: a numbered scope
// such as "model.layers.3", or what lies between two of them.
struct Block {
  std::vector<int> nodes;
  // The earlier nodes that it reads, and its own that later blocks read. The loss is among the last block's outputs.
  std::vector<int> inputs, outputs;
  std::vector<int> parameters;
  bool needs_gradient = false;
};

// Those that the loss needs, in order. Input nodes belong to none.
std::vector<Block> blocks_of(const Graph& graph);

// By parameter: the one block that uses it, or kSeveralBlocks.
constexpr int kSeveralBlocks = -1;
std::vector<int> owners_of(const Graph& graph, const std::vector<Block>& blocks);

}  // namespace gradmark
