#pragma once

#include "engines/cuda/compiler/chains.h"
#include "engines/cuda/compiler/compiler.h"

// Each appends a layer's forward pass to the plan, and leaves its backward pass on the tape.
namespace gradmark::cuda {

// weighted.cpp: the library calls of a convolution or a linear layer, without its bias.
struct Weighted {
  const Node* node;
  Tensor x;
  Tensor w;

  // For a convolution. The other operands are set with with().
  Convolve convolve(const Compiler& c, const Tensor& y, Convolution::Pass pass = Convolution::Pass::kForward) const;
  Call forward(const Compiler& c, const Tensor& y) const;
  void add_backward(Compiler& c, const Tensor& dy) const;
};
Convolve with(Convolve call, Convolution::Operand operand, const Tensor& tensor);
// The size of its weights as a matrix, for this input.
Tensor weights_for(const Compiler& c, const Node& node, const Tensor& x);

// training_chain.cpp and inference_chain.cpp. The head may also be a linear layer.
void add_training_chain(Compiler& c, const Chain& chain);
void add_inference_chain(Compiler& c, const Chain& chain);

// pooling.cpp
// With statistics, it pools their batch norm and a ReLU of x. Returns the places of the maxima.
Tensor add_max_pool_forward(Compiler& c, int id, const Tensor& x, const Tensor& statistics);
Tensor add_max_pool_backward(Compiler& c, int id, const Tensor& places);
void add_max_pool(Compiler& c, int id);
void add_average_pool(Compiler& c, int id);
void add_global_average_pool(Compiler& c, int id);

// pointwise.cpp
void add_sigmoid(Compiler& c, int id);
kernels::Dropout dropout_of(const Compiler& c, int id);
void add_dropout(Compiler& c, int id);
void add_channel_scale(Compiler& c, int id);

// rearrange.cpp
void add_concat(Compiler& c, int id);
void add_flatten(Compiler& c, int id);
// Dense [samples * a, b] to [samples * b, a].
void transpose(Compiler& c, int64_t samples, int a, int b, const Tensor& from, const Tensor& to);
// Between a node's channels-last matrix and PyTorch's order.
void to_row_major(Compiler& c, const Shape& shape, const Tensor& from, const Tensor& to);
void to_channels_last(Compiler& c, const Shape& shape, const Tensor& from, const Tensor& to);

// sources.cpp
void add_normalize(Compiler& c, int id);
void add_learned(Compiler& c, int id);

// transformer/layers.cpp. Returns false for a node that is done as in a convolutional network.
bool add_transformer_layer(Compiler& c, int id);

// loss.cpp
void add_cross_entropy(Compiler& c, int id);
void add_dot(Compiler& c, int id);

}  // namespace gradmark::cuda
