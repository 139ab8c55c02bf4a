#pragma once

#include "engines/cpu/compiler.h"
#include "weights/folding.h"

// Each add_ function appends a node's or a group's forward pass to the plan, sets its value in the compiler, and
// leaves its backward pass on the tape. Each kind has a file of its own.
namespace gradmark::cpu {

void add_normalize(Compiler& c, int id);
void add_learned(Compiler& c, int id);

void add_embedding(Compiler& c, int id);
// The start of a table for each sample: added to its input for op::Positions, and alone for op::Learned.
void add_repeated(Compiler& c, int id);

// A convolution or a linear layer.
Weighted weighted_of(const Graph& graph, int id);
// In training. `output` is the layer, or a ReLU that follows it.
void add_trainable(Compiler& c, int id, int output);
// In inference: batch norm folded into the weights, and the add and the ReLU applied as the output is written.
void add_folded(Compiler& c, const FusionGroup& group);

// These two take a chain from `group.input` on, ignoring its head.
void add_batch_norm(Compiler& c, const FusionGroup& group);
void add_sum_and_relu(Compiler& c, const FusionGroup& group);

void add_activation(Compiler& c, int id);
void add_dropout(Compiler& c, int id);
// op::Multiply, of a feature map by [N, C].
void add_channel_scale(Compiler& c, int id);
void add_concat(Compiler& c, int id);
void add_reshape(Compiler& c, int id);
void add_pooling(Compiler& c, int id);
void add_transpose(Compiler& c, int id);
// op::Summarize, by the first or the last.
void add_one_position(Compiler& c, int id);
void add_layer_norm(Compiler& c, int id);
void add_rms_norm(Compiler& c, int id);
// For either of its two nodes.
void add_swiglu(Compiler& c, int id);
void add_attention(Compiler& c, int id);
void add_loss(Compiler& c, int id);

struct PointwiseOptions {
  Tensor addend;
  Tensor gate;
  bool relu = false;
};
// Appends kernels::pointwise on blocked tensors.
Tensor pointwise(Plan& plan, const Tensor& x, const PointwiseOptions& options);

// For inference on any layout and type.
void add_pool_forward(Compiler& c, int id, const Tensor& x, const Tensor& y);

// Appends the group in int8, or else readies its inputs in fp32 and returns false.
bool add_in_int8(Compiler& c, const FusionGroup& group);
// Gives a node that is only in int8 its value in fp32.
void dequantize(Compiler& c, int id);

}  // namespace gradmark::cpu
