#include "graph/counts.h"

#include <algorithm>

#include "base/contains.h"

namespace gradmark {
namespace {

double elements(const Shape& shape) { return static_cast<double>(element_count(shape)); }

double lstm_flops(const Graph& graph, const Node& node, Phase phase) {
  const auto& lstm = std::get<op::Lstm>(node.operation);
  const Node& x = graph.input_of(node);
  const double each = 8.0 * lstm.hidden * lstm.directions;
  const double from_input = each * elements(x.shape);
  const double from_state = each * lstm.hidden * elements({x.shape[0], x.shape[1]});
  return phase == Phase::kBackward ? 2 * from_state + (x.needs_gradient ? 2 : 1) * from_input : from_input + from_state;
}

// The tokens after the first. Each passes through the layers alone, and attends to all before it.
double generation_flops(const Graph& graph) {
  const double more = graph.new_tokens - 1;
  double flops = 0;
  for (const Node& node : graph.nodes) {
    const double length = node.shape.size() == 3 ? static_cast<double>(node.shape[1]) : 1;
    const double one = flop_count(graph, node, Phase::kForward) / length;
    flops += more * (node.is<op::Attention>() ? one * (length + (more + 1) / 2) / length : one);
  }
  return flops;
}

}  // namespace

int64_t parameter_count(const Graph& graph) {
  if (const auto* file = graph.onnx_file()) return file->parameters;
  int64_t count = trained_parameter_count(graph);
  for (const Parameter& parameter : graph.parameters) count += parameter.frozen ? element_count(parameter.shape) : 0;
  return count;
}

int64_t trained_parameter_count(const Graph& graph) {
  int64_t count = 0;
  for (const Parameter& parameter : graph.parameters) count += parameter.trainable ? element_count(parameter.shape) : 0;
  return count;
}

double flop_count(const Graph& graph, Mode mode) {
  if (const Handwritten* model = graph.handwritten()) return (mode == Mode::kTrain ? 3 : 1) * model->flops;
  double flops = graph.new_tokens > 0 ? generation_flops(graph) : 0;
  for (const Node& node : graph.nodes) {
    flops += flop_count(graph, node, Phase::kForward);
    if (mode == Mode::kTrain) flops += flop_count(graph, node, Phase::kBackward);
  }
  return flops;
}

double flop_count(const Graph& graph, const Node& node, Phase phase) {
  const bool backward = phase == Phase::kBackward;
  if (backward && !node.needs_gradient) return 0;

  if (node.is<op::Attention>()) return (backward ? 8 : 4) * elements(node.shape) * static_cast<double>(node.shape[1]);
  if (node.is<op::Lstm>()) return lstm_flops(graph, node, phase);
  if (const auto* experts = std::get_if<op::Experts>(&node.operation)) {
    const int passes = backward && graph.parameters[node.parameters[0]].trainable ? 2 : 1;
    return 2 * passes * elements(node.shape) * (experts->count + 3.0 * experts->chosen * experts->width);
  }
  if (!node.is<op::Conv, op::Linear>()) return 0;
  const Parameter& weight = graph.parameters[node.parameters[0]];
  const auto outputs = static_cast<double>(node.is<op::Conv>() ? node.shape[1] : node.shape.back());
  const int passes = backward ? (weight.trainable ? 1 : 0) + (graph.input_of(node).needs_gradient ? 1 : 0) : 1;
  return 2 * passes * elements(node.shape) * (elements(weight.shape) / outputs);
}

double traffic_count(const Graph& graph, const std::vector<int>& nodes, Phase phase, Precision precision) {
  // Going backward, what came in is read again and its gradient is written.
  const int passes = phase == Phase::kBackward ? 2 : 1;
  double values = elements(graph.nodes[nodes.back()].shape);
  for (const int id : nodes) {
    const Node& node = graph.nodes[id];
    for (const int input : node.inputs) {
      if (!contains(nodes, input)) values += passes * elements(graph.nodes[input].shape);
    }
    if (node.is<op::Embedding>() && phase == Phase::kForward) return 2 * values * activation_bytes(precision);
    for (const int index : node.parameters) values += passes * elements(graph.parameters[index].shape);
  }
  return values * activation_bytes(precision);
}

}  // namespace gradmark
