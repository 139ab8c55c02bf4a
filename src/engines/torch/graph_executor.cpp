#include "engines/torch/graph_executor.h"

#include <ATen/ops/conv2d.h>
#include <ATen/ops/cudnn_convolution_add_relu.h>
#include <ATen/ops/cudnn_convolution_relu.h>

#include "device/aten.h"
#include "engines/torch/device_weights.h"
#include "weights/folding.h"

namespace gradmark::aten {

GraphExecutor::GraphExecutor(const Graph& graph, const EngineSettings& settings, DeviceWeights& weights, bool fuses)
    : graph_(&graph),
      training_(settings.mode == Mode::kTrain),
      type_(to_aten(settings.policy().activations)),
      in_fp8_(settings.precision == Precision::kFp8),
      consumers_(graph.consumers_towards(training_ ? graph.loss : graph.output)) {
  const at::Device device = to_aten(settings.device);
  upload_parameters(weights, device);
  parameters_ = weights.parameters;
  if (graph.handwritten() != nullptr) handwritten_.emplace(graph, parameters_, type_, training_);
  for (int id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    if (const auto* normalize = std::get_if<op::Normalize>(&node.operation)) {
      const auto along_row = [&](const std::vector<float>& values) {
        return upload(values, {node.shape[1]}, at::TensorOptions(at::kFloat).device(device)).repeat(node.shape[3]);
      };
      const at::Tensor scale = along_row(normalize->deviation).reciprocal();
      statistics_[id] = {scale, along_row(normalize->mean).mul(scale).neg()};
    }
    if (node.is<op::Attention>()) attention_.try_emplace(id, graph, node, at::TensorOptions(type_).device(device));
  }
  plan_layers(weights, device, fuses);
}

// What is not trained needs no master copy in fp32, except that batch norms take no other type.
void GraphExecutor::upload_parameters(DeviceWeights& weights, at::Device device) const {
  std::vector<bool> may_be_of_norm(graph_->parameters.size(), graph_->handwritten() != nullptr);
  for (const Node& node : graph_->nodes) {
    for (const int index : node.parameters) may_be_of_norm[index] = node.is<op::BatchNorm>();
  }
  weights.parameters.resize(graph_->parameters.size());
  for (size_t index = 0; index < weights.parameters.size(); ++index) {
    if (weights.parameters[index].defined()) continue;
    const Parameter& parameter = graph_->parameters[index];
    const bool trained = training_ && parameter.trainable;
    const at::ScalarType type = trained || (may_be_of_norm[index] && parameter.shape.size() == 1) ? at::kFloat : type_;
    weights.parameters[index] =
        starting_values(weights.source, parameter, at::TensorOptions(type).device(device)).set_requires_grad(trained);
  }
}

void GraphExecutor::plan_layers(DeviceWeights& weights, at::Device device, bool fuses) {
  for (const FusionGroup& group : fuse(*graph_, training_ ? graph_->loss : graph_->output)) {
    if (!fuses || group.head < 0 || !graph_->nodes[group.head].is<op::Conv>()) {
      for (const int id : group.nodes) layers_.push_back({{.output = id, .nodes = {id}}});
      continue;
    }
    auto& [weight, bias] = weights.folded[group.head];
    if (!weight.defined()) {
      const Node& conv = graph_->nodes[group.head];
      const auto options = at::TensorOptions(type_).device(device);

      weight =
          upload(fold_weights(*graph_, weights.source, group), graph_->parameters[conv.parameters[0]].shape, options);
      bias = upload(fold_biases(*graph_, weights.source, group), {conv.shape[1]}, options);
    }
    layers_.push_back({group, weight, bias});
  }
}

Outputs GraphExecutor::forward(const std::vector<at::Tensor>& inputs, const Mark& on_layer, int64_t position,
                               const std::function<void(int id, const at::Tensor& value)>& on_value) {
  if (handwritten_) {
    if (on_layer) on_layer(Phase::kForward, {});
    Outputs outputs = handwritten_->forward(inputs);
    if (on_layer && training_) on_layer(Phase::kBackward, {});
    return outputs;
  }
  std::vector<at::Tensor> values(graph_->nodes.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[graph_->inputs[i]] = inputs[i];
  std::vector<size_t> reads(values.size());
  for (const Layer& layer : layers_) {
    const std::vector<int>& nodes = layer.group.nodes;
    if (on_layer) on_layer(Phase::kForward, nodes);
    at::Tensor& value = values[nodes.back()];
    value = layer.weight.defined() ? convolve(layer, values) : evaluate(nodes.back(), values, position);
    if (on_value) on_value(nodes.back(), value);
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

void GraphExecutor::forward(const Block& block, std::vector<at::Tensor>& values, const Mark& on_layer,
                            bool is_repeated) {
  first_own_ = block.nodes.front();
  is_repeated_ = is_repeated;
  for (const int id : block.nodes) {
    if (on_layer) on_layer(Phase::kForward, {id});
    values[id] = evaluate(id, values, 0);
    if (on_layer && values[id].requires_grad())
      values[id].register_hook([&on_layer, id](const at::Tensor&) { on_layer(Phase::kBackward, {id}); });
    for (const int input : graph_->nodes[id].inputs) {
      if (consumers_[input].back() == id && input != graph_->output) values[input].reset();
    }
  }
}

at::Tensor GraphExecutor::convolve(const Layer& layer, const std::vector<at::Tensor>& values) const {
  const FusionGroup& group = layer.group;
  const auto& conv = std::get<op::Conv>(graph_->nodes[group.head].operation);
  const Shape stride(2, conv.stride);
  const Shape padding = conv.paddings();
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

}  // namespace gradmark::aten
