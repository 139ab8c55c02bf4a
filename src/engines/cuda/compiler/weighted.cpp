#include "engines/cuda/compiler/layers.h"

namespace gradmark::cuda {

Convolve with(Convolve call, Convolution::Operand operand, const Tensor& tensor) {
  call.operands.at(operand) = tensor;
  if (tensor) call.convolution.types.at(operand) = tensor.type;
  return call;
}

Tensor weights_for(const Compiler& c, const Node& node, const Tensor& x) {
  const Shape& shape = c.graph.parameters[node.parameters[0]].shape;
  const auto* conv = std::get_if<op::Conv>(&node.operation);
  return {{}, x.type, rows_of(shape), conv != nullptr ? x.channels / conv->groups : channels_of(shape)};
}

Convolve Weighted::convolve(const Compiler& c, const Tensor& y, Convolution::Pass pass) const {
  const auto& conv = std::get<op::Conv>(node->operation);
  Convolution problem{.pass = pass,
                      .x = c.graph.input_of(*node).shape,
                      .w = c.graph.parameters[node->parameters[0]].shape,
                      .y = node->shape,
                      .paddings = conv.paddings(),
                      .tf32 = c.settings.policy().products == DType::kTf32};
  problem.strides = conv.strides(problem.x[3]);
  problem.x[1] = x.channels;
  problem.w[1] = w.channels;
  return with(with(with({problem}, Convolution::kX, x), Convolution::kW, w), Convolution::kY, y);
}

Call Weighted::forward(const Compiler& c, const Tensor& y) const {
  if (node->is<op::Conv>()) return convolve(c, y);
  return Multiply{.a = x, .b = w, .product = y, .transposes_b = true};
}

// As under autocast, the weights' gradient is made in the activations' type and then widened.
void Weighted::add_backward(Compiler& c, const Tensor& dy) const {
  const bool is_conv = node->is<op::Conv>();
  const Tensor& wide = c.parameters[node->parameters[0]].gradient;
  const Tensor dw = w.type == wide.type ? wide : c.plan.like(w);
  if (is_conv) {
    c.plan.add(Weighted{node, x, dw}.convolve(c, dy, Convolution::Pass::kWeightGradient));
  } else {
    c.plan.add(Multiply{.a = dy, .b = x, .product = dw, .transposes_a = true});
  }
  if (w.type != wide.type) c.copy(dw, wide);

  if (!c.graph.input_of(*node).needs_gradient) return;
  const Tensor dx = c.plan.like(x);
  if (is_conv) {
    c.plan.add(Weighted{node, dx, w}.convolve(c, dy, Convolution::Pass::kDataGradient));
  } else {
    c.plan.add(Multiply{.a = dy, .b = w, .product = dx});
  }
  c.contribute(node->inputs[0], dx);
}

}  // namespace gradmark::cuda
