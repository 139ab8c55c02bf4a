#include "engines/cuda/compiler/chains.h"

#include <algorithm>

namespace gradmark::cuda {
namespace {

// Whether the chain has taken over the group, which is one node that reads only the chain's output.
bool absorb(Chain& chain, const Graph& graph, const FusionGroup& group, bool training) {
  const Node& node = graph.nodes[group.output];
  if (chain.head >= 0 && !graph.nodes[chain.head].is<op::Conv>()) return false;
  if (node.is(op::Activation::kRelu6) && !chain.relu) {
    chain.relu = true;
    chain.ceiling = 6;
  } else if (node.is<op::MaxPool>() && training && chain.norm >= 0 && chain.residual < 0 && chain.relu &&
             chain.ceiling == 0 && chain.pool < 0) {
    chain.pool = group.output;
  } else {
    return false;
  }
  chain.nodes.push_back(chain.output = group.output);
  return true;
}

}  // namespace

std::vector<Chain> chains_of(const Graph& graph, bool training) {
  const int target = training ? graph.loss : graph.output;
  const auto readers = graph.consumers_towards(target);
  std::vector<Chain> chains;
  for (const FusionGroup& group : fuse(graph, target)) {
    const auto before = std::ranges::find(chains, group.input, &Chain::output);
    const bool is_private = before != chains.end() && readers[group.input].size() == 1 && group.input != graph.output;
    if (is_private && absorb(*before, graph, group, training)) continue;
    Chain& chain = chains.emplace_back(group);
    if (!graph.nodes[group.output].is(op::Activation::kRelu6)) continue;
    chain.head = -1;
    chain.relu = true;
    chain.ceiling = 6;
  }
  return chains;
}

}  // namespace gradmark::cuda
