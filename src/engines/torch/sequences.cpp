#include "engines/torch/sequences.h"

#include <ATen/ops/_pack_padded_sequence.h>
#include <ATen/ops/_pad_packed_sequence.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/lstm.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/zeros.h>

namespace gradmark::aten {
namespace {

// cuDNN warns at every call that it copies the weights into one block. In mixed precision they are copied anyway.
class NoWarnings final : public c10::WarningHandler {
 public:
  void process(const c10::Warning& /*warning*/) override {}
};

}  // namespace

at::Tensor dot_product_attention(const op::Attention& attention, const at::Tensor& queries, const at::Tensor& keys,
                                 const at::Tensor& values, bool training) {
  const int64_t length = queries.size(2);
  const double dropout = training ? attention.dropout : 0;
  const bool is_grouped = attention.key_heads != attention.heads;
  const int64_t earlier = keys.size(2) - length;
  // LibTorch's own causal mask would put the queries first.
  const bool needs_mask = attention.causal && length > 1 && earlier > 0;
  if (!needs_mask && (attention.window == 0 || attention.window >= keys.size(2))) {
    return at::scaled_dot_product_attention(queries, keys, values, {}, dropout,
                                            attention.causal && length == keys.size(2), {}, is_grouped);
  }
  if (length == 1) {
    return at::scaled_dot_product_attention(queries, keys.slice(2, -attention.window),
                                            values.slice(2, -attention.window), {}, dropout, /*is_causal=*/false, {},
                                            is_grouped);
  }
  // The fused kernel that takes a mask takes no groups.
  const auto repeated = [&](const at::Tensor& x) {
    return x.unsqueeze(2).expand({-1, -1, attention.heads / attention.key_heads, -1, -1}).flatten(1, 2);
  };
  const at::Tensor seen = at::ones({length, keys.size(2)}, queries.options().dtype(at::kBool)).tril_(earlier);
  if (attention.window > 0) seen.triu_(earlier + 1 - attention.window);
  return at::scaled_dot_product_attention(queries, repeated(keys), repeated(values), seen, dropout);
}

AttentionLayer::AttentionLayer(const Graph& graph, const Node& node, const at::TensorOptions& options)
    : attention_(std::get<op::Attention>(node.operation)) {
  const int64_t positions = node.shape[1] + graph.new_tokens;
  if (std::vector<float>& frequencies = attention_.frequencies; !frequencies.empty()) {
    const at::Tensor angles = at::arange(positions, at::kFloat)
                                  .outer(at::from_blob(frequencies.data(), {std::ssize(frequencies)}, at::kFloat));
    cosines_ = at::cat({angles.cos(), angles.cos()}, 1).to(options);
    sines_ = at::cat({angles.sin().neg(), angles.sin()}, 1).to(options);
  }
  if (graph.new_tokens == 0) return;
  keys_ = at::empty({node.shape[0], attention_.key_heads, positions, node.shape[2] / attention_.heads}, options);
  values_ = at::empty(keys_.sizes(), options);
}

at::Tensor AttentionLayer::attend(std::vector<at::Tensor> parts, int64_t position, bool training) {
  if (parts.size() == 1) parts = parts[0].chunk(3, 2);
  const int64_t length = parts[0].size(1);
  const auto heads = [&](int part, int64_t count) { return parts[part].unflatten(2, {count, -1}).transpose(1, 2); };
  const at::Tensor queries = rotate(heads(0, attention_.heads), position);
  at::Tensor keys = rotate(heads(1, attention_.key_heads), position);
  at::Tensor values = heads(2, attention_.key_heads);
  if (keys_.defined()) {
    keys_.narrow(2, position, length).copy_(keys);
    values_.narrow(2, position, length).copy_(values);
    keys = keys_.narrow(2, 0, position + length);
    values = values_.narrow(2, 0, position + length);
  }
  return dot_product_attention(attention_, queries, keys, values, training).transpose(1, 2).flatten(2);
}

at::Tensor AttentionLayer::rotate(const at::Tensor& x, int64_t position) const {
  if (!cosines_.defined()) return x;
  const std::vector<at::Tensor> halves = x.chunk(2, 3);
  return x.mul(cosines_.narrow(0, position, x.size(2)))
      .addcmul(at::cat({halves[1], halves[0]}, 3), sines_.narrow(0, position, x.size(2)));
}

LstmResult run_lstm(const at::Tensor& x, const std::vector<at::Tensor>& weights, bool training,
                    const at::Tensor& lengths) {
  NoWarnings handler;
  const c10::WarningUtils::WarningHandlerGuard quiet(&handler);
  const int64_t directions = std::ssize(weights) / 4;
  const at::Tensor zero = at::zeros({directions, x.size(1), weights[1].size(1)}, x.options());
  if (!lengths.defined()) {
    auto [states, last, cell] = at::lstm(x, {zero, zero}, weights, /*has_biases=*/true, /*num_layers=*/1, /*dropout=*/0,
                                         training, directions == 2, /*batch_first=*/false);
    return {std::move(states), std::move(last)};
  }
  const auto [sorted, order] = lengths.sort(0, /*descending=*/true);
  const auto [packed, sizes] =
      at::_pack_padded_sequence(x.index_select(1, order.to(x.device())), sorted, /*batch_first=*/false);
  const auto [states, last, cell] =
      at::lstm(packed, sizes, {zero, zero}, weights, /*has_biases=*/true, /*num_layers=*/1,
               /*dropout=*/0, training, directions == 2);
  const at::Tensor back = order.argsort().to(x.device());
  return {
      std::get<0>(at::_pad_packed_sequence(states, sizes, /*batch_first=*/false, 0, x.size(0))).index_select(1, back),
      last.index_select(1, back)};
}

}  // namespace gradmark::aten
