#pragma once

#include "engines/tuned/compiler.h"
#include "graph/folding.h"

// Each add_ function appends a node's or a group's forward pass to the plan, sets its value in the compiler, and
// leaves its backward pass on the tape. Each kind has a file of its own.
namespace gradmark::tuned {

void add_normalize(Compiler& c, int id);
void add_learned(Compiler& c, int id);

// Training: the convolution alone.
void add_convolution(Compiler& c, int id);
// Inference: batch norm folded into the weights, and the add and the ReLU applied as the output is written.
void add_fused_convolution(Compiler& c, const Group& group);
// The same with fewer multiplications, for a convolution that suits it.
bool suits_winograd(const Compiler& c, int id);
void add_fused_winograd(Compiler& c, const Group& group);

// These two take a chain from `group.input` on, ignoring its head.
void add_batch_norm(Compiler& c, const Group& group);
void add_sum_and_relu(Compiler& c, const Group& group);

void add_activation(Compiler& c, int id);
void add_dropout(Compiler& c, int id);
// op::Multiply, of a feature map by [N, C].
void add_excitation(Compiler& c, int id);
void add_concat(Compiler& c, int id);
void add_reshape(Compiler& c, int id);
void add_pooling(Compiler& c, int id);
void add_linear(Compiler& c, int id);
void add_loss(Compiler& c, int id);

struct PointwiseOptions {
  Tensor addend;
  Tensor gate;
  bool relu = false;
};
// Appends kernels::pointwise on blocked tensors.
Tensor pointwise(Plan& plan, const Tensor& x, const PointwiseOptions& options);

}  // namespace gradmark::tuned
