#include <fmt/format.h>

#include "engines/cuda/compiler/layers.h"
#include "weights/folding.h"

namespace gradmark::cuda {
namespace {

// y = relu(x * scales + shifts + residual)
Call activation(Compiler& c, const Chain& chain, const Tensor& x, const Tensor& scales, const Tensor& shifts) {
  const Tensor residual = chain.residual >= 0 ? c.values[chain.residual] : Tensor();
  return launch("scale_shift_relu", c.plan.grid(x), {x, scales, shifts, residual, c.output_for(chain.output), {}},
                chain.rectifier());
}

// For a convolution with int8 on any side. cuDNN only rounds what it has summed, so its operands are in units of the
// output's scale.
void add_quantized(Compiler& c, const Chain& chain) {
  const Node& node = c.node(chain.head);
  const Tensor& x = c.values[chain.input];
  const Tensor y = c.output_for(chain.output);
  const bool in_int8 = x.type == DType::kInt8;
  const auto quantize = [graph = &c.graph, weights = &c.weights, chain, in_int8, scale = x.scale] {
    if (in_int8) return quantize_weights(*graph, *weights, chain, scale);
    return QuantizedWeights{fold_weights(*graph, *weights, chain),
                            std::vector<float>(graph->nodes[chain.head].shape[1], 1)};
  };
  const auto biases = [graph = &c.graph, weights = &c.weights, chain] { return fold_biases(*graph, *weights, chain); };
  const auto row = [&](const char* what, const auto& values) {
    return c.row_constant(chain.head, what, y.channels, values);
  };
  const Weighted layer{
      &node, x,
      c.plan.constant(weights_for(c, node, x), fmt::format("{} weights", chain.head),
                      c.graph.parameters[node.parameters[0]].shape, [=] { return quantize().weights; })};

  const Tensor sums = c.matrix_for(chain.head, in_int8 ? DType::kFp32 : c.type);
  std::vector<Way> ways{
      {layer.convolve(c, sums),
       activation(c, chain, sums, row("scales", [=] { return quantize().scales; }), row("bias", biases))}};
  if (y.is_dense() && chain.ceiling == 0) {
    const float unit = 1 / y.scale;
    Convolve fused = with(layer.convolve(c, y), Convolution::kScales,
                          row("scales in units", [=] { return times(quantize().scales, unit); }));
    fused = with(fused, Convolution::kBias, row("bias in units", [=] { return times(biases(), unit); }));
    fused.convolution.relu = chain.relu;
    const auto adding = [&](const Tensor& residual, float factor) {
      return with(with(fused, Convolution::kResidual, residual), Convolution::kResidualScale,
                  row("residual scale", [count = y.channels, factor] { return std::vector(count, factor); }));
    };
    if (chain.residual >= 0) {
      ways.push_back({adding(c.values[chain.residual], c.values[chain.residual].scale * unit)});
    } else {
      // cuDNN's precompiled int8 fusions all have a residual. One that counts for nothing opens them to this layer.
      if (in_int8 && y.type == DType::kInt8) ways.push_back({adding(y, 0)});
      ways.push_back({fused});
    }
  }
  c.plan.add_one_of(std::move(ways));
}

// The batch norm is folded into the weights and the bias.
void add_folded(Compiler& c, const Chain& chain) {
  const Node& node = c.node(chain.head);
  const Graph* graph = &c.graph;
  const Weights* weights = &c.weights;
  const Tensor& x = c.values[node.inputs[0]];
  const Weighted layer{&node, x,
                       c.plan.constant(weights_for(c, node, x), fmt::format("{} weights", chain.head),
                                       graph->parameters[node.parameters[0]].shape,
                                       [=] { return fold_weights(*graph, *weights, chain); })};
  const Tensor y = c.output_for(chain.output);
  if (chain.output == chain.head && node.parameters.size() == 1 && y.is_dense()) return c.plan.add(layer.forward(c, y));

  const Tensor bias =
      c.row_constant(chain.head, "bias", y.channels, [=] { return fold_biases(*graph, *weights, chain); }, c.type);
  const Tensor product = y.is_dense() ? y : c.plan.like(y);
  std::vector<Way> ways{{layer.forward(c, product), activation(c, chain, product, {}, bias)}};
  if (node.is<op::Conv>() && y.is_dense() && chain.ceiling == 0) {
    Convolve fused = with(layer.convolve(c, y), Convolution::kBias, bias);
    fused.convolution.relu = chain.relu;
    ways.push_back({chain.residual >= 0 ? with(fused, Convolution::kResidual, c.values[chain.residual]) : fused});
  }
  c.plan.add_one_of(std::move(ways));
}

}  // namespace

void add_inference_chain(Compiler& c, const Chain& chain) {
  if (chain.head >= 0) {
    const auto is_int8 = [](const Tensor& tensor) { return tensor.type == DType::kInt8; };
    const bool meets_int8 = is_int8(c.values[chain.input]) || is_int8(c.output_for(chain.output)) ||
                            (chain.residual >= 0 && is_int8(c.values[chain.residual]));
    return meets_int8 ? add_quantized(c, chain) : add_folded(c, chain);
  }
  const Tensor& x = c.values[chain.input];
  if (chain.norm < 0) return c.plan.add(activation(c, chain, x, {}, {}));
  const auto folded = [graph = &c.graph, weights = &c.weights, id = chain.norm] {
    return fold_batch_norm(*graph, *weights, id);
  };
  c.plan.add(activation(c, chain, x, c.row_constant(chain.norm, "scale", x.channels, [=] { return folded().scale; }),
                        c.row_constant(chain.norm, "shift", x.channels, [=] { return folded().shift; })));
}

}  // namespace gradmark::cuda
