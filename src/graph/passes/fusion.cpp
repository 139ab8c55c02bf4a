#include "graph/passes/fusion.h"

#include <algorithm>

namespace gradmark {
namespace {

// A node's place in the chain, or -1.
int link_of(const Node& node) {
  if (node.is<op::Conv>()) return 0;
  if (node.is<op::BatchNorm>()) return 1;
  if (node.is<op::Add>()) return 2;
  return node.is<op::Relu>() ? 3 : -1;
}

void extend(FusionGroup& group, const Graph& graph, int id) {
  const Node& node = graph.nodes[id];
  if (node.is<op::BatchNorm>()) {
    group.norm = id;
  } else if (node.is<op::Add>()) {
    group.residual = node.inputs[node.inputs[1] == group.output ? 0 : 1];
  } else if (node.is<op::Relu>()) {
    group.relu = true;
  } else {
    group.head = id;
  }
  group.output = id;
  group.nodes.push_back(id);
}

}  // namespace

std::vector<FusionGroup> fuse(const Graph& graph, int target) {
  const auto consumers = graph.consumers_towards(target);
  std::vector<bool> waiting = graph.needed_for(target);
  std::vector<FusionGroup> groups;
  for (int first = 0; first <= target; ++first) {
    const Node& node = graph.nodes[first];
    if (!waiting[first] || node.is<op::Input>()) continue;
    FusionGroup group{.input = node.inputs.empty() ? -1 : node.inputs[0]};
    for (int id = first;;) {
      extend(group, graph, id);
      waiting[id] = false;
      // A value inside a group is never stored, so nothing else may need it.
      if (consumers[id].size() != 1 || id == graph.output) break;
      const int next = consumers[id][0];
      const int link = link_of(graph.nodes[id]);
      if (!waiting[next] || link < 0 || link_of(graph.nodes[next]) <= link) break;
      id = next;
    }
    groups.push_back(group);
  }
  // By its last node, a group's residual has been computed too.
  std::ranges::sort(groups, {}, &FusionGroup::output);
  return groups;
}

bool is_in_swiglu(const Graph& graph, int id) {
  const int silu = graph.nodes[id].is<op::Multiply>() ? graph.nodes[id].inputs[0] : id;
  if (!graph.nodes[silu].is(op::Activation::kSilu) || graph.nodes[silu].shape.size() != 3) return false;
  const auto reads = [&](const Node& node) { return std::ranges::count(node.inputs, silu) > 0; };
  const auto reader = std::ranges::find_if(graph.nodes, reads);
  return std::ranges::count_if(graph.nodes, reads) == 1 && reader->is<op::Multiply>() && reader->inputs[1] != silu;
}

}  // namespace gradmark
