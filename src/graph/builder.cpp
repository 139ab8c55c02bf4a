#include "graph/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace gradmark {
namespace {

std::string qualified(const std::string& scope, std::string_view name) {
  return scope.empty() ? std::string(name) : fmt::format("{}.{}", scope, name);
}

}  // namespace

Builder Builder::scope(std::string_view name) const {
  Builder inner = *this;
  inner.scope_ = qualified(scope_, name);
  return inner;
}

Value Builder::input(DataType type, Shape shape) const {
  Value value = append(op::Input{type}, {}, {}, std::move(shape));
  graph_->inputs.push_back(value.node);
  return value;
}

Value Builder::normalize(const Value& bytes, op::Normalize normalize) const {
  const Shape& s = bytes.shape;
  require(s.size() == 4 && std::ssize(normalize.mean) == s[3] && std::ssize(normalize.deviation) == s[3], bytes,
          "[N, H, W, C] with a mean and a deviation for each channel");
  return append(std::move(normalize), {bytes.node}, {}, {s[0], s[3], s[1], s[2]});
}

Value Builder::learned(const Shape& shape) const {
  return append(op::Learned{}, {}, {parameter("value", {.shape = shape, .spread = 1})}, shape);
}

Value Builder::conv(const Value& x, op::Conv conv) const {
  Shape shape = window_shape(x, conv.channels, conv.kernel, conv.stride, conv.padding);
  require(x.channels() % conv.groups == 0 && conv.channels % conv.groups == 0, x, "channels that the groups divide");
  // He's initialisation by fan-out, as torchvision has it: a variance of 2 / fan.
  const float spread = std::sqrt(6.0F / static_cast<float>(conv.channels * conv.kernel * conv.kernel));
  std::vector<int> parameters{parameter(
      "weight", {.shape = {conv.channels, x.channels() / conv.groups, conv.kernel, conv.kernel}, .spread = spread})};
  if (conv.bias) parameters.push_back(parameter("bias", {.shape = {conv.channels}}));
  return append(conv, {x.node}, std::move(parameters), std::move(shape));
}

Value Builder::batch_norm(const Value& x, op::BatchNorm norm) const {
  const Shape channels{x.channels()};
  return append(
      norm, {x.node},
      {parameter("weight", {.shape = channels, .centre = norm.initial_gain}), parameter("bias", {.shape = channels}),
       parameter("running_mean", {.shape = channels, .trainable = false}),
       parameter("running_var", {.shape = channels, .centre = 1, .trainable = false})},
      x.shape);
}

Value Builder::relu(const Value& x) const { return append(op::Relu{}, {x.node}, {}, x.shape); }

Value Builder::add(const Value& a, const Value& b) const {
  require(a.shape == b.shape, b, to_string(a.shape));
  return append(op::Add{}, {a.node, b.node}, {}, a.shape);
}

Value Builder::max_pool(const Value& x, op::MaxPool pool) const {
  return append(pool, {x.node}, {}, window_shape(x, x.channels(), pool.kernel, pool.stride, pool.padding));
}

Value Builder::global_average_pool(const Value& x) const {
  require(x.shape.size() == 4, x, "[N, C, H, W]");
  return append(op::GlobalAveragePool{}, {x.node}, {}, {x.shape[0], x.shape[1]});
}

Value Builder::linear(const Value& x, int features) const {
  require(x.shape.size() == 2, x, "[N, C]");
  const float spread = 1 / std::sqrt(static_cast<float>(x.channels()));
  return append(op::Linear{features}, {x.node},
                {parameter("weight", {.shape = {features, x.channels()}, .spread = spread}),
                 parameter("bias", {.shape = {features}, .spread = spread})},
                {x.shape[0], features});
}

void Builder::classify(const Value& logits) const {
  require(logits.shape.size() == 2, logits, "[N, classes]");
  const Value labels = scope("labels").input(DataType::kInt64, {logits.shape[0]});
  graph_->output = logits.node;
  graph_->loss = scope("loss").append(op::CrossEntropy{}, {logits.node, labels.node}, {}, {}).node;
}

void Builder::minimize_dot(const Value& output) const {
  const Value other = scope("direction").input(DataType::kFloat, output.shape);
  graph_->output = output.node;
  graph_->loss = scope("loss").append(op::Dot{}, {output.node, other.node}, {}, {}).node;
}

Value Builder::append(Operation operation, std::vector<int> inputs, std::vector<int> parameters, Shape shape) const {
  const bool needs_gradient =
      !parameters.empty() || std::ranges::any_of(inputs, [&](int id) { return graph_->nodes[id].needs_gradient; });
  graph_->nodes.push_back(
      {scope_, std::move(operation), std::move(inputs), std::move(parameters), shape, needs_gradient});
  return {static_cast<int>(graph_->nodes.size()) - 1, std::move(shape)};
}

int Builder::parameter(std::string_view suffix, Parameter parameter) const {
  parameter.name = qualified(scope_, suffix);
  auto& all = graph_->parameters;
  const auto tied = std::ranges::find(all, parameter.name, &Parameter::name);
  if (tied == all.end()) {
    all.push_back(std::move(parameter));
    return static_cast<int>(all.size()) - 1;
  }
  if (tied->shape != parameter.shape) {
    throw Error(
        fmt::format("{} is tied as {} and as {}", tied->name, to_string(tied->shape), to_string(parameter.shape)));
  }
  return static_cast<int>(tied - all.begin());
}

Shape Builder::window_shape(const Value& x, int64_t channels, int kernel, int stride, int padding) const {
  require(x.shape.size() == 4, x, "[N, C, H, W]");
  if (std::min(x.shape[2], x.shape[3]) + 2L * padding < kernel) {
    throw InputError(fmt::format("{}: a {}x{} window does not fit in {}", scope_, kernel, kernel, to_string(x.shape)),
                     "raise --image-size");
  }
  const auto size = [&](int64_t in) { return (in + 2L * padding - kernel) / stride + 1; };
  return {x.shape[0], channels, size(x.shape[2]), size(x.shape[3])};
}

void Builder::require(bool holds, const Value& x, std::string_view expected) const {
  if (!holds) throw Error(fmt::format("{}: expected {}, got {}", scope_, expected, to_string(x.shape)));
}

}  // namespace gradmark
