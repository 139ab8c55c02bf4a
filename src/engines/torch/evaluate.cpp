#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/embedding.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/relu6.h>
#include <ATen/ops/rms_norm.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/zeros.h>

#include "base/error.h"
#include "base/overloaded.h"
#include "engines/catalog/abilities.h"
#include "engines/torch/experts.h"
#include "engines/torch/graph_executor.h"
#include "engines/torch/multibox.h"

// What each operation is in ATen.
namespace gradmark::aten {
namespace {

at::Tensor activate(op::Activation activation, const at::Tensor& x) {
  if (activation == op::Activation::kRelu6) return at::relu6(x);
  if (activation == op::Activation::kSigmoid) return x.sigmoid();
  if (activation == op::Activation::kSilu) return at::silu(x);
  return at::gelu(x, activation == op::Activation::kGelu ? "none" : "tanh");
}

at::Tensor summarize(op::Summarize how, const at::Tensor& x) {
  return how == op::Summarize::kMean ? x.mean(1) : x.select(1, how == op::Summarize::kFirst ? 0 : -1);
}

}  // namespace

// As `ReLU(inplace=True)` and `out += identity` do: allowed where nothing else, autograd included, needs the old value.
bool GraphExecutor::may_overwrite_input(int id) const {
  const int input = graph_->nodes[id].inputs[0];
  const Node& source = graph_->nodes[input];
  return input >= first_own_ && consumers_[input].size() == 1 && input != graph_->output && source.shape.size() != 3 &&
         source.is<op::Conv, op::BatchNorm, op::Add, op::Linear>();
}

at::Tensor GraphExecutor::linear(int id, const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  if (!in_fp8_ || !multiplies_in_fp8(*graph_, id, training_ ? Mode::kTrain : Mode::kInfer))
    return at::linear(x, weight, bias);
  if (!training_ && !fp8_weights_.contains(id)) fp8_weights_[id] = to_fp8(weight, at::kFloat8_e4m3fn);
  const at::Tensor rows = x.flatten(0, 1);
  const at::Tensor y =
      training_ ? fp8_linear(rows, weight) : fp8_product(to_fp8(rows, at::kFloat8_e4m3fn), fp8_weights_[id]);
  return (bias.defined() ? y.add(bias) : y).unflatten(0, {x.size(0), x.size(1)});
}

at::Tensor GraphExecutor::evaluate(int id, const std::vector<at::Tensor>& values, int64_t position) {
  const Node& node = graph_->nodes[id];
  const auto in = [&](size_t i) -> const at::Tensor& { return values[node.inputs[i]]; };
  const auto master = [&](size_t i) -> const at::Tensor& { return parameters_[node.parameters[i]]; };
  const auto cast = [&](size_t i) { return i < node.parameters.size() ? master(i).to(type_) : at::Tensor(); };
  const auto all = [](size_t count, const auto& get) {
    std::vector<at::Tensor> tensors(count);
    for (size_t i = 0; i < count; ++i) tensors[i] = get(i);
    return tensors;
  };
  return std::visit<at::Tensor>(
      Overloaded{
          [&](const op::Normalize&) {
            const auto& [scale, shift] = statistics_.at(id);
            const at::Tensor rows = in(0).flatten(2).to(at::kFloat).mul_(scale).add_(shift);
            return rows.to(type_).view(in(0).sizes()).permute({0, 3, 1, 2});
          },
          // A copy, so that hooks on it do not stay on the parameter.
          [&](const op::Learned&) {
            return master(0).to(type_, /*non_blocking=*/false, /*copy=*/true).expand(node.shape);
          },
          [&](const op::Conv& conv) {
            return at::conv2d(in(0), cast(0), cast(1), conv.strides(in(0).size(3)), conv.paddings(), 1, conv.groups);
          },
          [&](const op::BatchNorm& norm) {
            return at::batch_norm(in(0), master(0).to(at::kFloat), master(1).to(at::kFloat), master(2), master(3),
                                  training_, is_repeated_ ? 0 : norm.momentum, norm.epsilon, /*cudnn_enabled=*/true);
          },
          [&](const op::Relu&) { return may_overwrite_input(id) ? in(0).relu_() : in(0).relu(); },
          [&](const op::Add&) { return may_overwrite_input(id) ? in(0).add_(in(1)) : in(0).add(in(1)); },
          [&](const op::MaxPool& pool) {
            return at::max_pool2d(in(0), pool.kernel, pool.stride, pool.padding, 1, pool.rounds_up);
          },
          [&](const op::AveragePool& pool) {
            return at::avg_pool2d(in(0), pool.kernel, 1, pool.kernel / 2, /*ceil_mode=*/false, pool.counts_padding);
          },
          [&](const op::GlobalAveragePool&) { return at::adaptive_avg_pool2d(in(0), {1, 1}).flatten(1); },
          [&](const op::Linear& layer) {
            return linear(id, in(0).to(type_), layer.transposed ? cast(0).t() : cast(0), cast(1));
          },
          [&](op::Activation activation) { return activate(activation, in(0)); },
          [&](const op::Dropout& dropout) { return at::dropout(in(0), dropout.rate, training_); },
          [&](const op::Multiply&) { return in(0).mul(in(0).dim() == 4 ? in(1).unsqueeze(2).unsqueeze(3) : in(1)); },
          [&](const op::Concat& concat) { return at::cat(all(node.inputs.size(), in), concat.axis); },
          [&](const op::Reshape&) { return in(0).reshape(node.shape); },
          [&](const op::Transpose&) { return in(0).transpose(1, 2); },
          [&](op::Summarize how) { return summarize(how, in(0)); },
          [&](const op::Embedding&) { return at::embedding(master(0), in(0)); },
          [&](const op::Positions&) { return in(0).add(master(0).narrow(0, position, in(0).size(1))); },
          [&](const op::OneHot&) {
            return at::zeros(node.shape, in(0).options().dtype(type_)).scatter_(-1, in(0).unsqueeze(-1), 1);
          },
          [&](const op::LayerNorm& norm) {
            const at::Tensor x = in(0).to(master(0).scalar_type());
            const at::Tensor rows = norm.heads > 1 ? x.unflatten(-1, {norm.heads, -1}) : x;
            const at::Tensor y = norm.rms ? at::rms_norm(rows, master(0).sizes(), master(0), norm.epsilon)
                                          : at::layer_norm(rows, master(0).sizes(), master(0), master(1), norm.epsilon);
            return norm.heads > 1 ? y.flatten(-2) : y;
          },
          [&](const op::Experts& experts) {
            return mix_experts(experts, in(0).to(type_), all(node.parameters.size(), cast),
                               position == 0 && !is_repeated_ ? &expert_load_ : nullptr);
          },
          [&](const op::Attention&) {
            const auto parts = all(node.inputs.size(), [&](size_t i) { return in(i).to(type_); });
            return attention_.at(id).attend(parts, position, training_);
          },
          [&](const op::Lstm&) {
            return run_lstm(in(0).to(type_).transpose(0, 1), all(node.parameters.size(), cast), training_)
                .last.transpose(0, 1)
                .flatten(1);
          },
          [&](const op::CrossEntropy&) {
            return at::cross_entropy_loss(in(0).to(at::kFloat).flatten(0, -2), in(1).flatten());
          },
          [&](const op::BinaryCrossEntropy&) {
            return at::binary_cross_entropy_with_logits(in(0).to(at::kFloat).squeeze(1), in(1).to(at::kFloat));
          },
          [&](const op::MultiBox&) { return multibox_loss(in(0), in(1), in(2)); },
          [&](const op::Dot&) { return in(0).to(at::kFloat).mul(in(1)).sum(); },
          [&](const op::Input&) { return values[id]; }},
      node.operation);
}

}  // namespace gradmark::aten
