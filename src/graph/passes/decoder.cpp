#include "graph/passes/decoder.h"

#include <algorithm>

#include "base/error.h"

namespace gradmark {
namespace {

// Reads the layers from the last to the first.
class DecoderFinder {
 public:
  explicit DecoderFinder(const Graph& graph) : graph_(&graph) {}

  DecoderStack find() const {
    DecoderStack decoder{graph_->parameters};
    const Node& head = graph_->nodes.at(graph_->output);
    decoder.head = matrix_of({&head});
    decoder.final_norm = norm_of(before(head));
    const Node* x = &before(before(head));
    while (x->is<op::Add>()) x = &read_layer(*x, decoder.layers.emplace_back());
    std::ranges::reverse(decoder.layers);
    if (x->is<op::Positions>()) decoder.positions = std::exchange(x, &before(*x))->parameters[0];
    if (decoder.layers.empty()) refuse(*x);
    operation_of<op::Embedding>(*x);
    decoder.embedding = plain_matrix({x->parameters[0]});
    decoder.head.role = decoder.embedding.role = DecoderStack::Matrix::Role::kTable;
    return decoder;
  }

 private:
  [[noreturn]] static void refuse(const Node& node) {
    throw Unsupported("the tuned engine cannot serve a model with this " + kind_of(node.operation),
                      "use --scenario offline");
  }

  template <class Op>
  static const Op& operation_of(const Node& node) {
    if (!node.is<Op>()) refuse(node);
    return std::get<Op>(node.operation);
  }

  const Node& before(const Node& node, size_t position = 0) const {
    if (position >= node.inputs.size()) refuse(node);
    const Node& input = graph_->input_of(node, position);
    return input.is<op::Dropout, op::Summarize>() ? before(input) : input;
  }

  static DecoderStack::Norm norm_of(const Node& node) {
    const auto& norm = operation_of<op::LayerNorm>(node);
    return {norm, node.parameters[0], norm.rms ? -1 : node.parameters[1]};
  }

  DecoderStack::Matrix plain_matrix(std::vector<int> weights, bool is_transposed = false) const {
    DecoderStack::Matrix matrix{.weights = std::move(weights), .is_transposed = is_transposed};
    for (const int index : matrix.weights) {
      const Shape& shape = graph_->parameters[index].shape;
      matrix.outputs += static_cast<int>(shape[is_transposed ? 1 : 0]);
      matrix.inputs = static_cast<int>(shape[is_transposed ? 0 : 1]);
    }
    return matrix;
  }

  DecoderStack::Matrix matrix_of(const std::vector<const Node*>& nodes) const {
    const auto& first = operation_of<op::Linear>(*nodes[0]);
    std::vector<int> weights;
    std::vector<int> biases;
    for (const Node* node : nodes) {
      const auto& linear = operation_of<op::Linear>(*node);
      if (linear.bias != first.bias || linear.transposed != first.transposed || node->inputs != nodes[0]->inputs)
        refuse(*node);
      weights.push_back(node->parameters[0]);
      if (linear.bias) biases.push_back(node->parameters[1]);
    }
    DecoderStack::Matrix matrix = plain_matrix(weights, first.transposed);
    matrix.biases = biases;
    return matrix;
  }

  // These two return the norm that their part reads.
  const Node& read_networks(const Node& last, DecoderStack::Layer& layer) const {
    if (const auto* experts = std::get_if<op::Experts>(&last.operation)) {
      const std::vector<int>& own = last.parameters;
      layer.experts = *experts;
      layer.router = plain_matrix({own[0]});
      layer.router.role = DecoderStack::Matrix::Role::kRouter;
      for (size_t i = 1; i < own.size(); i += 3)
        layer.networks.push_back({.up = plain_matrix({own[i], own[i + 1]}), .down = plain_matrix({own[i + 2]})});
      return before(last);
    }
    const Node& inner = before(last);
    const bool is_gated = inner.is<op::Multiply>();
    const Node& activation = is_gated ? before(inner) : inner;
    const op::Activation kind = operation_of<op::Activation>(activation);
    if (is_gated ? kind != op::Activation::kSilu : kind != op::Activation::kGelu && kind != op::Activation::kGeluTanh)
      refuse(activation);
    std::vector<const Node*> ups{&before(activation)};
    if (is_gated) ups.push_back(&before(inner, 1));
    layer.networks.push_back({kind, matrix_of(ups), matrix_of({&last})});
    return before(*ups[0]);
  }

  const Node& read_attention(const Node& last, DecoderStack::Layer& layer) const {
    layer.output = matrix_of({&last});
    const Node& attention = before(last);
    layer.attention = operation_of<op::Attention>(attention);
    std::vector<const Node*> parts;
    for (size_t i = 0; i < attention.inputs.size(); ++i) {
      const Node& part = before(attention, i);
      if (part.is<op::LayerNorm>()) layer.head_norms.push_back(norm_of(part));
      parts.push_back(part.is<op::LayerNorm>() ? &before(part) : &part);
    }
    if (!layer.attention.causal) refuse(attention);
    layer.qkv = matrix_of(parts);
    return before(*parts[0]);
  }

  // Returns the layer's input.
  const Node& read_layer(const Node& sum, DecoderStack::Layer& layer) const {
    const Node& middle = before(sum, 1);
    operation_of<op::Add>(middle);
    const Node& second = read_networks(before(sum), layer);
    const Node& first = read_attention(before(middle), layer);
    layer.network_norm = norm_of(second);
    layer.attention_norm = norm_of(first);
    if (&before(second) != &middle || &before(first) != &before(middle, 1)) refuse(sum);
    return before(first);
  }

  const Graph* graph_;
};

}  // namespace

std::vector<const DecoderStack::Matrix*> DecoderStack::matrices() const {
  std::vector<const Matrix*> all{&head};
  if (embedding.weights != head.weights) all.push_back(&embedding);
  for (const Layer& layer : layers) {
    all.insert(all.end(), {&layer.qkv, &layer.output});
    if (layer.experts) all.push_back(&layer.router);
    for (const FeedForward& network : layer.networks) all.insert(all.end(), {&network.up, &network.down});
  }
  return all;
}

DecoderStack decoder_of(const Graph& graph) { return DecoderFinder(graph).find(); }

std::optional<Quantize> DecoderFormat::quantize_of(const DecoderStack::Matrix& matrix) const {
  if (!quantize || matrix.role == DecoderStack::Matrix::Role::kRouter) return std::nullopt;
  return matrix.role == DecoderStack::Matrix::Role::kTable ? Quantize::kInt8 : *quantize;
}

double DecoderFormat::bytes_of(const DecoderStack::Matrix& matrix) const {
  const std::optional<Quantize> own = quantize_of(matrix);
  return matrix.count() * (own ? (own == Quantize::kInt8 ? 1 : 0.5) + 2.0 / kQuantizedBlock : size_of(type));
}

DecoderCounts::DecoderCounts(const DecoderStack& decoder, const DecoderFormat& format)
    : step_bytes(format.bytes_of(decoder.head)),
      cache_bytes(2.0 * decoder.attention().key_heads * decoder.head_size() * size_of(format.type)),
      head_flops(2 * decoder.head.count()),
      attention_flops(4.0 * decoder.attention().heads * decoder.head_size()) {
  for (const DecoderStack::Matrix* matrix : decoder.matrices()) weight_bytes += format.bytes_of(*matrix);
  for (const DecoderStack::Layer& layer : decoder.layers) {
    const DecoderStack::FeedForward& network = layer.networks[0];
    const double network_bytes = format.bytes_of(network.up) + format.bytes_of(network.down);
    if (layer.experts) expert_bytes = network_bytes;
    step_bytes += format.bytes_of(layer.qkv) + format.bytes_of(layer.output) +
                  (layer.experts ? format.bytes_of(layer.router) : network_bytes);
    token_flops += 2 * (layer.qkv.count() + layer.output.count() + layer.router.count() +
                        (layer.experts ? layer.experts->chosen : 1) * (network.up.count() + network.down.count()));
  }
}

}  // namespace gradmark
