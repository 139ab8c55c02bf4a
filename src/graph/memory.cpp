#include "graph/memory.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "graph/blocks.h"

namespace gradmark {
namespace {

double values_in(const Shape& shape) { return static_cast<double>(element_count(shape)); }

// What a node holds besides its inputs and its result.
double own_values(const Graph& graph, const Node& node) {
  // Four gates, the cell and the state at each position, and their gradients.
  if (node.is<op::Lstm>()) return 12 * values_in(node.shape) * static_cast<double>(graph.input_of(node).shape[1]);
  // For each token that an expert gets: its input and its answer, and the gate, its SiLU, up and their product.
  if (const auto* experts = std::get_if<op::Experts>(&node.operation))
    return experts->chosen * values_in(node.shape) * (2 + 4.0 * experts->width / static_cast<double>(node.shape[2]));
  return 0;
}

// `widening` is 2 in mixed precision, where losses and layer norms stay in fp32.
double kept_for_backward(const Graph& graph, const std::vector<int>& nodes, double widening) {
  std::vector<bool> kept(graph.nodes.size());
  double largest = 0;
  double total = 0;
  for (const int id : nodes) {
    const Node& node = graph.nodes[id];
    if (node.is<op::Input>()) continue;
    largest = std::max(largest, values_in(node.shape));
    total += own_values(graph, node);
    if (node.is<op::Relu, op::Attention>()) kept[id] = true;
    // The mask.
    if (node.is<op::Dropout>()) total += values_in(node.shape);
    if (node.is<op::LayerNorm>()) total += widening * values_in(node.shape);
    // The logits, their softmax and its gradient.
    if (node.is<op::CrossEntropy, op::MultiBox>()) total += (3 * widening - 1) * values_in(graph.input_of(node).shape);
    const bool has_frozen_weight = node.is<op::Linear>() && graph.parameters[node.parameters[0]].frozen;
    if (!has_frozen_weight && node.is<op::Conv, op::Linear, op::BatchNorm, op::MaxPool, op::AveragePool, op::Activation,
                                      op::Multiply, op::Attention, op::Lstm>()) {
      for (const int input : node.inputs) kept[input] = true;
    }
  }
  // A layer's backward pass holds the gradients of its output and of its input.
  total += 2 * largest;
  for (size_t id = 0; id < kept.size(); ++id) total += kept[id] ? values_in(graph.nodes[id].shape) : 0;
  return total;
}

double kept_by_blocks(const Graph& graph, const Strategy& strategy, double widening) {
  const std::vector<Block> blocks = blocks_of(graph);
  double boundaries = 0;
  double largest = 0;
  std::vector<int> body;
  for (const Block& block : blocks) {
    for (const int id : block.outputs) boundaries += widening * values_in(graph.nodes[id].shape);
    largest = std::max(largest, kept_for_backward(graph, block.nodes, widening));
    if (&block != &blocks.back()) body.insert(body.end(), block.nodes.begin(), block.nodes.end());
  }
  if (strategy.recompute) return strategy.batches_in_flight() * boundaries + largest;
  // The last block's backward pass follows its forward pass at once.
  return strategy.batches_in_flight() * kept_for_backward(graph, body, widening) +
         kept_for_backward(graph, blocks.back().nodes, widening);
}

double kept_in_training(const Graph& graph, const Strategy& strategy, double widening) {
  if (!strategy.is_plain() && graph.loss >= 0) return kept_by_blocks(graph, strategy, widening);
  std::vector<int> all(graph.nodes.size());
  std::iota(all.begin(), all.end(), 0);
  return kept_for_backward(graph, all, widening);
}

// In training, for each of its values. `bytes` is the size of an activation.
double bytes_for(const Parameter& parameter, int bytes, const Optimizer& optimizer, const Strategy& strategy) {
  const double ranks = strategy.ranks;
  if (parameter.frozen) return bytes / (strategy.shard == Shard::kFull ? ranks : 1);
  if (!parameter.trainable) return 4;
  const double slots = 4 * optimizer.slots();
  // In fp32, the master copy is a part of the gathered weights.
  if (strategy.shard == Shard::kOptimizer) return bytes + 4 + (slots + (bytes < 4 ? 4 : 0)) / ranks;
  return (8 + slots) / (strategy.shard == Shard::kFull ? ranks : 1);
}

double buffers_for(const Graph& graph, int bytes, const Strategy& strategy) {
  const std::vector<int> owners = owners_of(graph, blocks_of(graph));
  std::map<int, std::pair<double, double>> all_and_trained;
  for (size_t index = 0; index < owners.size(); ++index) {
    const Parameter& parameter = graph.parameters[index];
    all_and_trained[owners[index]].first += values_in(parameter.shape);
    all_and_trained[owners[index]].second += parameter.trainable ? values_in(parameter.shape) : 0;
  }
  const auto [tied, tied_trained] = std::exchange(all_and_trained[kSeveralBlocks], {});
  double block = 0;
  double block_trained = 0;
  for (const auto& [owner, counts] : all_and_trained) {
    block = std::max(block, counts.first);
    block_trained = std::max(block_trained, counts.second);
  }
  const double from_autograd = 4 * std::max(block_trained, tied_trained);
  if (strategy.shard != Shard::kFull) return from_autograd;
  return from_autograd + bytes * (2 * block + tied) + 4 * (2 * block_trained + tied_trained);
}

double most_alive(const Graph& graph) {
  const auto consumers = graph.consumers_towards(graph.output);
  std::vector<double> freed_after(graph.nodes.size());
  double alive = 0;
  double most = 0;
  for (int id = 0; id <= graph.output; ++id) {
    const Node& node = graph.nodes[id];
    if (node.is<op::Input>() || (consumers[id].empty() && id != graph.output)) continue;
    most = std::max(most, (alive += values_in(node.shape)) + own_values(graph, node));
    if (!consumers[id].empty()) freed_after[consumers[id].back()] += values_in(node.shape);
    alive -= freed_after[id];
  }
  return most;
}

}  // namespace

MemoryCount memory_count(const Graph& graph, Mode mode, Precision precision, const Optimizer& optimizer,
                         const Strategy& strategy) {
  const bool training = mode == Mode::kTrain;
  const int bytes = activation_bytes(precision);
  MemoryCount count;
  if (const auto* file = graph.onnx_file()) count.state = static_cast<double>(file->parameter_bytes);
  for (const Parameter& parameter : graph.parameters) {
    count.state += values_in(parameter.shape) * (training ? bytes_for(parameter, bytes, optimizer, strategy) : bytes);
    count.largest_parameter = std::max(count.largest_parameter, 4 * values_in(parameter.shape));
  }
  for (const int id : graph.inputs) {
    count.inputs += values_in(graph.nodes[id].shape) * size_of(std::get<op::Input>(graph.nodes[id].operation).type);
  }
  count.inputs *= strategy.accumulate;
  if (!strategy.is_plain() && graph.loss >= 0) count.buffers = buffers_for(graph, bytes, strategy);
  count.activations = bytes * (training ? kept_in_training(graph, strategy, 4.0 / bytes) : most_alive(graph));
  // In training, the output's gradient is there twice.
  if (const Handwritten* model = graph.handwritten())
    count.activations = bytes * (model->values + (training ? 2 : 1) * values_in(model->output));
  for (const Node& node : graph.nodes) {
    const auto* attention = std::get_if<op::Attention>(&node.operation);
    if (attention == nullptr) continue;
    const Shape& s = node.shape;
    if (training && attention->dropout > 0) {
      const double own = 12 * values_in({s[0], attention->heads, s[1], s[1]});
      count.attention_weights = strategy.recompute ? own : count.attention_weights + strategy.batches_in_flight() * own;
    }
    if (graph.new_tokens > 0)
      count.kv_cache +=
          2 * bytes * values_in({s[0], s[1] + graph.new_tokens, s[2] / attention->heads, attention->key_heads});
  }
  count.state += count.kv_cache;
  return count;
}

double gpu_memory_estimate(const Graph& graph, Mode mode, Precision precision, const Optimizer& optimizer,
                           const Strategy& strategy) {
  constexpr double kContextAndWorkspace = 1e9;
  const MemoryCount count = memory_count(graph, mode, precision, optimizer, strategy);
  // Autocast keeps a 16-bit copy of each weight, and the allocator rounds up. Flat shards and generation have no
  // copies.
  const bool has_copies = strategy.shard == Shard::kNone && graph.new_tokens == 0;
  // Three batches are in flight. In inference, an operation's temporaries weigh more beside the little that is kept.
  return kContextAndWorkspace + (has_copies ? 1.3 : 1.05) * count.state + count.buffers + 3 * count.inputs +
         (mode == Mode::kTrain ? 1.05 : 1.6) * count.activations;
}

}  // namespace gradmark
