#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "graph/graph.h"

// The operations on sequences that are more than one call to ATen.
namespace gradmark::aten {

// Of [N, heads, T, D], by the fastest kernel that LibTorch has for them. The queries are the last positions.
at::Tensor dot_product_attention(const op::Attention& attention, const at::Tensor& queries, const at::Tensor& keys,
                                 const at::Tensor& values, bool training);

// One op::Attention node, with its rotary angles and, in generation, its cache of keys and values.
class AttentionLayer {
 public:
  AttentionLayer(const Graph& graph, const Node& node, const at::TensorOptions& options);

  // `position` is that of the first token given. Past the prompt they come one at a time.
  at::Tensor attend(std::vector<at::Tensor> parts, int64_t position, bool training);

 private:
  at::Tensor rotate(const at::Tensor& x, int64_t position) const;

  op::Attention attention_;
  // [positions, D]
  at::Tensor cosines_, sines_;
  // [N, key heads, positions, D]
  at::Tensor keys_, values_;
};

struct LstmResult {
  // [T, N, directions * H], and [directions, N, H]
  at::Tensor states, last;
};

// One layer from zero states, over [T, N, C]. `weights` are PyTorch's four for each direction. If `lengths` is given,
// on the host and in any order, padding is passed over.
LstmResult run_lstm(const at::Tensor& x, const std::vector<at::Tensor>& weights, bool training,
                    const at::Tensor& lengths = {});

}  // namespace gradmark::aten
