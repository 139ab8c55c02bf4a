#include "engines/torch/network.h"

#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/cudnn_convolution_add_relu.h>
#include <ATen/ops/cudnn_convolution_relu.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>

#include "base/overloaded.h"
#include "graph/folding.h"

namespace gradmark::aten {
namespace {

at::Tensor upload(std::vector<float> values, const Shape& shape, at::Device device) {
  const auto layout = shape.size() == 4 ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Contiguous;
  return at::empty(shape, at::TensorOptions(at::kFloat).device(device), layout)
      .copy_(at::from_blob(values.data(), shape, at::kFloat));
}

at::ScalarType compute_type(Precision precision) {
  if (precision == Precision::kBf16) return at::kBFloat16;
  return precision == Precision::kFp16 ? at::kHalf : at::kFloat;
}

}  // namespace

Network::Network(const Graph& graph, const EngineSettings& settings, const Weights& weights, bool fuses)
    : graph_(&graph),
      training_(settings.mode == Mode::kTrain),
      type_(compute_type(settings.precision)),
      consumers_(graph.consumers_towards(training_ ? graph.loss : graph.output)) {
  const at::Device device(settings.device);
  for (const Parameter& parameter : graph.parameters) {
    parameters_.push_back(upload(weights(parameter), parameter.shape, device));
    parameters_.back().set_requires_grad(training_ && parameter.trainable);
  }
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (const auto* normalize = std::get_if<op::Normalize>(&node.operation)) {
      const auto along_row = [&](const std::vector<float>& values) {
        return upload(values, {node.shape[1]}, device).repeat(node.shape[3]);
      };
      const at::Tensor scale = along_row(normalize->deviation).reciprocal();
      statistics_[id] = {scale, along_row(normalize->mean).mul(scale).neg()};
    }
    // A served model needs no fp32 master weights.
    if (!training_ && (node.is<op::Conv>() || node.is<op::Linear>())) {
      for (const int index : node.parameters) parameters_[index] = parameters_[index].to(type_);
    }
  }
  plan_layers(weights, device, fuses);
}

void Network::plan_layers(const Weights& weights, at::Device device, bool fuses) {
  for (const Group& group : fuse(*graph_, training_ ? graph_->loss : graph_->output)) {
    if (!fuses || group.head < 0 || !graph_->nodes[group.head].is<op::Conv>()) {
      for (const int id : group.nodes) layers_.push_back({{.output = id, .nodes = {id}}});
      continue;
    }
    const Node& conv = graph_->nodes[group.head];
    ConvolutionWeights folded = fold_convolution(*graph_, weights, group);
    layers_.push_back(
        {group, upload(std::move(folded.weights), graph_->parameters[conv.parameters[0]].shape, device).to(type_),
         upload(std::move(folded.biases), {conv.shape[1]}, device).to(type_)});
  }
}

Network::Outputs Network::forward(const std::vector<at::Tensor>& inputs, const Mark& on_layer) {
  std::vector<at::Tensor> values(graph_->nodes.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[graph_->inputs[i]] = inputs[i];
  std::vector<size_t> reads(values.size());
  for (const Layer& layer : layers_) {
    const std::vector<int>& nodes = layer.group.nodes;
    if (on_layer) on_layer(Phase::kForward, nodes);
    at::Tensor& value = values[nodes.back()];
    value = layer.weight.defined() ? convolve(layer, values) : evaluate(nodes.back(), values);
    if (on_layer && value.requires_grad()) {
      value.register_hook([&on_layer, &nodes](const at::Tensor&) { on_layer(Phase::kBackward, nodes); });
    }
    for (const int id : nodes) {
      for (const int input : graph_->nodes[id].inputs) {
        if (++reads[input] == consumers_[input].size() && input != graph_->output) values[input].reset();
      }
    }
  }
  return {values[graph_->output], values[graph_->loss]};
}

at::Tensor Network::convolve(const Layer& layer, const std::vector<at::Tensor>& values) const {
  const Group& group = layer.group;
  const auto& conv = std::get<op::Conv>(graph_->nodes[group.head].operation);
  const Shape stride(2, conv.stride);
  const Shape padding(2, conv.padding);
  const Shape dilation(2, 1);
  const at::Tensor& x = values[group.input];
  if (!group.relu) {
    const at::Tensor y = at::conv2d(x, layer.weight, layer.bias, stride, padding, dilation, conv.groups);
    return group.residual >= 0 ? y.add_(values[group.residual]) : y;
  }
  if (group.residual < 0)
    return at::cudnn_convolution_relu(x, layer.weight, layer.bias, stride, padding, dilation, conv.groups);
  return at::cudnn_convolution_add_relu(x, layer.weight, values[group.residual], 1, layer.bias, stride, padding,
                                        dilation, conv.groups);
}

// As `ReLU(inplace=True)` and `out += identity` do: allowed where nothing else, autograd included, needs the old value.
bool Network::may_overwrite_input(int id) const {
  const int input = graph_->nodes[id].inputs[0];
  const Node& source = graph_->nodes[input];
  return consumers_[input].size() == 1 && input != graph_->output &&
         (source.is<op::Conv>() || source.is<op::BatchNorm>() || source.is<op::Add>() || source.is<op::Linear>());
}

at::Tensor Network::evaluate(int id, const std::vector<at::Tensor>& values) {
  const Node& node = graph_->nodes[id];
  const auto in = [&](size_t i) -> const at::Tensor& { return values[node.inputs[i]]; };
  const auto master = [&](size_t i) -> const at::Tensor& { return parameters_[node.parameters[i]]; };
  const auto cast = [&](size_t i) { return i < node.parameters.size() ? master(i).to(type_) : at::Tensor(); };
  return std::visit<at::Tensor>(
      Overloaded{
          [&](const op::Input&) { return values[id]; },
          [&](const op::Normalize&) {
            const auto& [scale, shift] = statistics_.at(id);
            return in(0)
                .flatten(2)
                .to(at::kFloat)
                .mul_(scale)
                .add_(shift)
                .to(type_)
                .view(in(0).sizes())
                .permute({0, 3, 1, 2});
          },
          // A copy, so that hooks on it do not stay on the parameter.
          [&](const op::Learned&) { return master(0).to(type_, /*non_blocking=*/false, /*copy=*/true); },
          [&](const op::Conv& conv) {
            const int64_t stride = conv.stride;
            const int64_t padding = conv.padding;
            return at::conv2d(in(0), cast(0), cast(1), stride, padding, 1, conv.groups);
          },
          [&](const op::BatchNorm& norm) {
            return at::batch_norm(in(0), master(0), master(1), master(2), master(3), training_, norm.momentum,
                                  norm.epsilon, /*cudnn_enabled=*/true);
          },
          [&](const op::Relu&) { return may_overwrite_input(id) ? in(0).relu_() : in(0).relu(); },
          [&](const op::Add&) { return may_overwrite_input(id) ? in(0).add_(in(1)) : in(0).add(in(1)); },
          [&](const op::MaxPool& pool) { return at::max_pool2d(in(0), pool.kernel, pool.stride, pool.padding); },
          [&](const op::GlobalAveragePool&) { return at::adaptive_avg_pool2d(in(0), {1, 1}).flatten(1); },
          [&](const op::Linear&) { return at::linear(in(0), cast(0), cast(1)); },
          [&](const op::CrossEntropy&) { return at::cross_entropy_loss(in(0).to(at::kFloat), in(1)); },
          [&](const op::Dot&) { return in(0).to(at::kFloat).mul(in(1)).sum(); },
      },
      node.operation);
}

}  // namespace gradmark::aten
