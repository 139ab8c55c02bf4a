#pragma once

#include <vector>

#include "graph/graph.h"

namespace gradmark {

// Nodes that are compiled together: any part of the chain convolution, batch norm, add, ReLU, or one other node.
// Members are node indices, and -1 where the chain lacks that link.
struct FusionGroup {
  // The convolution, or the node of a group that is no chain.
  int head = -1;
  int norm = -1;
  // The add's other operand, from outside the group.
  int residual = -1;
  bool relu = false;

  // The first node's first operand, and the last node.
  int input = -1;
  int output = -1;
  // All of them, in order.
  std::vector<int> nodes;
};

// The groups that `target` needs, in an order that can be executed. Input nodes belong to none.
std::vector<FusionGroup> fuse(const Graph& graph, int target);

// Whether a node is either half of SwiGLU, silu(gate) * up, which the compilers do as one.
bool is_in_swiglu(const Graph& graph, int id);

}  // namespace gradmark
