#include "graph/counts.h"

#include <algorithm>

namespace gradmark {
namespace {

double elements(const Shape& shape) { return static_cast<double>(element_count(shape)); }

double kept_for_backward(const Graph& graph) {
  std::vector<bool> kept(graph.nodes.size());
  double largest = 0;
  for (size_t id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.is<op::Input>()) continue;
    largest = std::max(largest, elements(node.shape));
    if (node.is<op::Relu>()) kept[id] = true;
    if (node.is<op::Conv>() || node.is<op::Linear>() || node.is<op::BatchNorm>() || node.is<op::MaxPool>()) {
      kept[node.inputs[0]] = true;
    }
  }
  // A layer's backward pass holds the gradients of its output and of its input.
  double total = 2 * largest;
  for (size_t id = 0; id < kept.size(); ++id) total += kept[id] ? elements(graph.nodes[id].shape) : 0;
  return total;
}

double most_alive(const Graph& graph) {
  const auto consumers = graph.consumers_towards(graph.output);
  std::vector<double> freed_after(graph.nodes.size());
  double alive = 0;
  double most = 0;
  for (int id = 0; id <= graph.output; ++id) {
    const Node& node = graph.nodes[id];
    if (node.is<op::Input>() || (consumers[id].empty() && id != graph.output)) continue;
    most = std::max(most, alive += elements(node.shape));
    if (!consumers[id].empty()) freed_after[consumers[id].back()] += elements(node.shape);
    alive -= freed_after[id];
  }
  return most;
}

}  // namespace

int64_t parameter_count(const Graph& graph) {
  int64_t count = 0;
  for (const Parameter& parameter : graph.parameters) count += parameter.trainable ? element_count(parameter.shape) : 0;
  return count;
}

double flop_count(const Graph& graph, Mode mode) {
  double flops = 0;
  for (const Node& node : graph.nodes) {
    flops += flop_count(graph, node, Phase::kForward);
    if (mode == Mode::kTrain) flops += flop_count(graph, node, Phase::kBackward);
  }
  return flops;
}

double flop_count(const Graph& graph, const Node& node, Phase phase) {
  if (!node.is<op::Conv>() && !node.is<op::Linear>()) return 0;
  const Shape& weight = graph.parameters[node.parameters[0]].shape;
  const double forward = 2 * elements(node.shape) * elements(weight) / static_cast<double>(weight[0]);
  return phase == Phase::kBackward && graph.input_of(node).needs_gradient ? 2 * forward : forward;
}

double traffic_count(const Graph& graph, const std::vector<int>& nodes, Phase phase, Precision precision) {
  // Going backward, what came in is read again and its gradient is written.
  const int passes = phase == Phase::kBackward ? 2 : 1;
  double values = elements(graph.nodes[nodes.back()].shape);
  for (const int id : nodes) {
    for (const int input : graph.nodes[id].inputs) {
      if (std::ranges::count(nodes, input) == 0) values += passes * elements(graph.nodes[input].shape);
    }
    for (const int index : graph.nodes[id].parameters) values += passes * elements(graph.parameters[index].shape);
  }
  return values * activation_bytes(precision);
}

MemoryCount memory_count(const Graph& graph, Mode mode, Precision precision, const Optimizer& optimizer) {
  const bool training = mode == Mode::kTrain;
  MemoryCount count;
  for (const Parameter& parameter : graph.parameters) {
    const int copies = parameter.trainable ? 2 + optimizer.slots() : 1;
    count.state += elements(parameter.shape) * (training ? 4 * copies : activation_bytes(precision));
  }
  for (const int id : graph.inputs) {
    count.inputs += elements(graph.nodes[id].shape) * size_of(std::get<op::Input>(graph.nodes[id].operation).type);
  }
  count.activations = activation_bytes(precision) * (training ? kept_for_backward(graph) : most_alive(graph));
  return count;
}

double gpu_memory_estimate(const Graph& graph, Mode mode, Precision precision, const Optimizer& optimizer) {
  constexpr double kContextAndWorkspace = 1e9;
  const MemoryCount count = memory_count(graph, mode, precision, optimizer);
  // Three batches are in flight. In inference, an operation's temporaries weigh more beside the little that is kept.
  return kContextAndWorkspace + 1.3 * count.state + 3 * count.inputs +
         (mode == Mode::kTrain ? 1.05 : 1.6) * count.activations;
}

}  // namespace gradmark
