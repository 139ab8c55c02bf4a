#include "graph/graph.h"

#include <algorithm>
#include <array>

namespace gradmark {

std::string kind_of(const Operation& operation) {
  constexpr std::array kKinds{"input",
                              "normalize",
                              "learned",
                              "conv",
                              "batch_norm",
                              "relu",
                              "add",
                              "max_pool",
                              "window_average",
                              "average_pool",
                              "linear",
                              "activation",
                              "dropout",
                              "multiply",
                              "concat",
                              "reshape",
                              "transpose",
                              "summarize",
                              "embedding",
                              "positions",
                              "one_hot",
                              "layer_norm",
                              "attention",
                              "lstm",
                              "cross_entropy",
                              "binary_cross_entropy",
                              "multibox",
                              "dot",
                              "experts"};
  static_assert(kKinds.size() == std::variant_size_v<Operation>);
  return kKinds.at(operation.index());
}

size_t Graph::port_of(int id) const { return std::ranges::find(inputs, id) - inputs.begin(); }

std::vector<bool> Graph::needed_for(int target) const {
  std::vector<bool> needed(nodes.size());
  if (target >= 0) needed[target] = true;
  for (int id = target; id >= 0; --id) {
    if (!needed[id]) continue;
    for (const int input : nodes[id].inputs) needed[input] = true;
  }
  return needed;
}

std::vector<std::vector<int>> Graph::consumers_towards(int target) const {
  const std::vector<bool> needed = needed_for(target);
  std::vector<std::vector<int>> consumers(nodes.size());
  for (int id = 0; id <= target; ++id) {
    if (!needed[id]) continue;
    for (const int input : nodes[id].inputs) consumers[input].push_back(id);
  }
  return consumers;
}

}  // namespace gradmark
