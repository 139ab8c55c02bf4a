#include "weights/equalization.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <numeric>

namespace gradmark {
namespace {

// A channel that calibration never saw at work may still be large on other images.
constexpr float kLeastShare = 1.0F / 64;

// Whether scaling a channel of its inputs scales that of its output alike.
bool passes_scale(const Node& node) {
  return node.is<op::Relu, op::Add, op::MaxPool, op::AveragePool, op::GlobalAveragePool, op::Dropout>();
}

bool can_give_scale(const Node& node) { return node.is<op::Conv, op::BatchNorm>(); }

bool can_take_scale(const Node& node) {
  if (const auto* conv = std::get_if<op::Conv>(&node.operation)) return conv->groups == 1;
  const auto* linear = std::get_if<op::Linear>(&node.operation);
  return linear != nullptr && !linear->transposed;
}

// By node: the first of those that must be scaled together with it, such as all of a residual stream.
std::vector<int> streams_of(const Graph& graph) {
  std::vector<int> streams(graph.output + 1);
  std::iota(streams.begin(), streams.end(), 0);
  for (int id = 0; id <= graph.output; ++id) {
    if (!passes_scale(graph.nodes[id])) continue;
    for (const int input : graph.nodes[id].inputs) {
      const int joined = std::min(streams[id], streams[input]);
      std::ranges::replace(streams, int{std::max(streams[id], streams[input])}, joined);
    }
  }
  return streams;
}

// By stream, for those that can be scaled: each channel's factor.
std::map<int, std::vector<float>> factors_of(const Graph& graph, const std::vector<int>& streams,
                                             const std::vector<std::vector<float>>& maxima) {
  std::map<int, std::vector<float>> shares;
  for (int id = 0; id <= graph.output; ++id) {
    if (maxima[id].empty()) continue;
    const float largest = std::max(std::ranges::max(maxima[id]), 1e-30F);
    std::vector<float>& own = shares.try_emplace(streams[id], maxima[id].size(), kLeastShare).first->second;
    for (size_t channel = 0; channel < own.size(); ++channel)
      own[channel] = std::max(own[channel], maxima[id][channel] / largest);
  }
  shares.erase(streams[graph.output]);
  for (int id = 0; id <= graph.output; ++id) {
    const Node& node = graph.nodes[id];
    if (passes_scale(node)) continue;
    if (!can_give_scale(node)) shares.erase(streams[id]);
    if (can_take_scale(node)) continue;
    for (const int input : node.inputs) shares.erase(streams[input]);
  }
  for (auto& entry : shares) {
    for (float& share : entry.second) share = 1 / std::sqrt(share);
  }
  return shares;
}

// What a parameter's first axis is multiplied by, and its second divided by. Either may be empty.
struct AxisFactors {
  std::vector<float> outputs;
  std::vector<float> inputs;
};

}  // namespace

Weights equalized(const Graph& graph, Weights weights, const std::vector<std::vector<float>>& maxima) {
  const std::vector<int> streams = streams_of(graph);
  const std::map<int, std::vector<float>> factors = factors_of(graph, streams, maxima);
  const auto by_name = std::make_shared<std::map<std::string, AxisFactors>>();
  for (int id = 0; id <= graph.output; ++id) {
    const Node& node = graph.nodes[id];
    const auto of = [&](size_t i) -> AxisFactors& { return (*by_name)[graph.parameters[node.parameters[i]].name]; };
    if (can_take_scale(node) && factors.contains(streams[node.inputs[0]]))
      of(0).inputs = factors.at(streams[node.inputs[0]]);
    if (!factors.contains(streams[id])) continue;
    // The weight and the bias.
    for (size_t i = 0; i < std::min<size_t>(node.parameters.size(), 2); ++i) of(i).outputs = factors.at(streams[id]);
  }
  return {[by_name, source = std::move(weights)](const Parameter& parameter) {
    std::vector<float> values = source(parameter);
    const auto found = by_name->find(parameter.name);
    if (found == by_name->end()) return values;
    const auto& [outputs, inputs] = found->second;
    const size_t row = values.size() / parameter.shape[0];
    for (size_t i = 0; i < values.size(); ++i) {
      if (!outputs.empty()) values[i] *= outputs[i / row];
      if (!inputs.empty()) values[i] /= inputs[i % row / (row / inputs.size())];
    }
    return values;
  }};
}

}  // namespace gradmark
