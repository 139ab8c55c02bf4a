#include "graph/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"

namespace gradmark {
namespace {

std::string qualified(const std::string& scope, std::string_view name) {
  return scope.empty() ? std::string(name) : fmt::format("{}.{}", scope, name);
}

std::vector<int> nodes_of(const std::vector<Value>& values) {
  std::vector<int> nodes(values.size());
  std::ranges::transform(values, nodes.begin(), &Value::node);
  return nodes;
}

Shape with_axis(Shape shape, int64_t size) {
  shape.push_back(size);
  return shape;
}

Shape without_last(Shape shape) {
  shape.pop_back();
  return shape;
}

}  // namespace

Builder Builder::scope(std::string_view name) const {
  Builder inner = *this;
  inner.scope_ = qualified(scope_, name);
  return inner;
}

Builder Builder::scope(std::string_view name, int index) const { return scope(name).scope(std::to_string(index)); }

Value Builder::input(DType type, Shape shape) const {
  return input(type == DType::kUint8 ? op::Input{type, 0, 256} : op::Input{type, -1, 1}, std::move(shape));
}

Value Builder::input(op::Input input, Shape shape) const {
  Value value = append(input, {}, {}, std::move(shape));
  graph_->inputs.push_back(value.node);
  return value;
}

Value Builder::indices(int count, Shape shape) const {
  return input({DType::kInt64, 0, static_cast<double>(count)}, std::move(shape));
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

Value Builder::token(std::string_view name, const Shape& shape) const {
  Shape one = shape;
  one[0] = 1;
  return append(op::Learned{}, {}, {parameter(name, {.shape = one, .spread = style_.spread})}, shape);
}

Value Builder::conv(const Value& x, op::Conv conv) const {
  const Shape window = conv.window();
  Shape shape = window_shape(x, conv.channels, window, conv.stride, conv.paddings());
  require(x.channels() % conv.groups == 0 && conv.channels % conv.groups == 0, x, "channels that the groups divide");
  // He's initialisation: a variance of 2 / fan.
  const int64_t fan = (style_.by_fan_in ? x.channels() : conv.channels) / conv.groups * element_count(window);
  const float spread = style_.spread > 0 ? style_.spread : std::sqrt(6.0F / static_cast<float>(fan));
  std::vector<int> parameters{parameter(
      "weight", {.shape = {conv.channels, x.channels() / conv.groups, window[0], window[1]}, .spread = spread})};
  if (conv.bias) parameters.push_back(parameter("bias", {.shape = {conv.channels}}));
  return append(conv, {x.node}, std::move(parameters), std::move(shape));
}

Value Builder::batch_norm(const Value& x, op::BatchNorm norm) const {
  return append(norm, {x.node}, batch_norm_parameters(x.channels(), norm.initial_gain), x.shape);
}

std::vector<int> Builder::batch_norm_parameters(int64_t channels, float gain) const {
  return {parameter("weight", {.shape = {channels}, .centre = gain}), parameter("bias", {.shape = {channels}}),
          parameter("running_mean", {.shape = {channels}, .trainable = false}),
          parameter("running_var", {.shape = {channels}, .centre = 1, .trainable = false})};
}

Value Builder::max_pool(const Value& x, op::MaxPool pool) const {
  return append(
      pool, {x.node}, {},
      window_shape(x, x.channels(), Shape(2, pool.kernel), pool.stride, Shape(2, pool.padding), pool.rounds_up));
}

Value Builder::average_pool(const Value& x, op::AveragePool pool) const {
  require(x.shape.size() == 4, x, "[N, C, H, W]");
  return append(pool, {x.node}, {}, x.shape);
}

Value Builder::global_average_pool(const Value& x) const {
  require(x.shape.size() == 4, x, "[N, C, H, W]");
  return append(op::GlobalAveragePool{}, {x.node}, {}, {x.shape[0], x.shape[1]});
}

Value Builder::linear(const Value& x, op::Linear linear) const {
  require(x.shape.size() == 2 || x.shape.size() == 3, x, "[N, C] or [N, T, C]");
  const float spread = style_.spread > 0 ? style_.spread : 1 / std::sqrt(static_cast<float>(x.features()));
  Shape weight{linear.features, x.features()};
  if (linear.transposed) std::ranges::reverse(weight);
  std::vector<int> parameters{parameter("weight", {.shape = weight, .spread = spread})};
  if (linear.bias)
    parameters.push_back(parameter("bias", {.shape = {linear.features}, .spread = style_.spread > 0 ? 0 : spread}));
  return append(linear, {x.node}, std::move(parameters), with_axis(without_last(x.shape), linear.features));
}

Value Builder::relu(const Value& x) const { return append(op::Relu{}, {x.node}, {}, x.shape); }

Value Builder::activate(const Value& x, op::Activation activation) const {
  return append(activation, {x.node}, {}, x.shape);
}

Value Builder::dropout(const Value& x, float rate) const {
  return style_.drops_out && rate > 0 ? append(op::Dropout{rate}, {x.node}, {}, x.shape) : x;
}

Value Builder::add(const Value& a, const Value& b) const {
  require(a.shape == b.shape, b, to_string(a.shape));
  return append(op::Add{}, {a.node, b.node}, {}, a.shape);
}

Value Builder::multiply(const Value& a, const Value& b) const {
  require(b.shape == (a.shape.size() == 4 ? Shape{a.shape[0], a.shape[1]} : a.shape), b, "a factor that fits");
  return append(op::Multiply{}, {a.node, b.node}, {}, a.shape);
}

Value Builder::concat(const std::vector<Value>& parts, int axis) const {
  Shape shape = parts.at(0).shape;
  int64_t total = 0;
  for (const Value& part : parts) {
    total += shape.at(axis) = part.shape.at(axis);
    require(part.shape == shape, part, to_string(shape));
  }
  shape[axis] = total;
  return append(op::Concat{axis}, nodes_of(parts), {}, std::move(shape));
}

Value Builder::reshape(const Value& x, Shape shape) const {
  require(element_count(shape) == element_count(x.shape), x, "as many values as " + to_string(shape));
  return append(op::Reshape{}, {x.node}, {}, std::move(shape));
}

Value Builder::flatten(const Value& x) const { return reshape(x, {x.shape[0], element_count(x.shape) / x.shape[0]}); }

Value Builder::transpose(const Value& x) const {
  require(x.shape.size() == 3, x, "[N, A, B]");
  return append(op::Transpose{}, {x.node}, {}, {x.shape[0], x.shape[2], x.shape[1]});
}

Value Builder::summarize(const Value& x, op::Summarize how) const {
  require(x.shape.size() == 3, x, "[N, T, C]");
  return append(how, {x.node}, {}, {x.shape[0], x.shape[2]});
}

Value Builder::embedding(const Value& indices, int count, int features) const {
  // Keras's default.
  const float spread = style_.spread > 0 ? style_.spread : 0.05F;
  return append(op::Embedding{}, {indices.node}, {parameter("weight", {.shape = {count, features}, .spread = spread})},
                with_axis(indices.shape, features));
}

Value Builder::add_positions(const Value& x, std::string_view table, int count) const {
  require(x.shape.size() == 3 && x.shape[1] <= count, x, fmt::format("at most {} positions", count));
  return append(op::Positions{}, {x.node},
                {parameter(table, {.shape = {count, x.features()}, .spread = style_.spread})}, x.shape);
}

Value Builder::one_hot(const Value& indices, int count) const {
  return append(op::OneHot{}, {indices.node}, {}, with_axis(indices.shape, count));
}

Value Builder::layer_norm(const Value& x, op::LayerNorm norm) const {
  const int width = x.features() / norm.heads;
  std::vector<int> parameters{parameter("weight", {.shape = {width}, .centre = 1})};
  if (!norm.rms) parameters.push_back(parameter("bias", {.shape = {width}}));
  return append(norm, {x.node}, std::move(parameters), x.shape);
}

Value Builder::attention(const std::vector<Value>& parts, op::Attention attention) const {
  Shape shape = parts.at(0).shape;
  if (parts.size() == 1) shape.back() /= 3;
  require(shape.size() == 3 && shape[2] % attention.heads == 0, parts[0], "[N, T, heads * D]");
  if (!style_.drops_out) attention.dropout = 0;
  return append(std::move(attention), nodes_of(parts), {}, std::move(shape));
}

Value Builder::experts(const Value& x, op::Experts experts, const std::array<const char*, 3>& names) const {
  require(x.shape.size() == 3, x, "[N, T, C]");
  std::vector<int> parameters{
      parameter("gate.weight", {.shape = {experts.count, x.features()}, .spread = style_.spread})};
  for (int expert = 0; expert < experts.count; ++expert) {
    for (size_t i = 0; i < names.size(); ++i) {
      const Shape shape = i < 2 ? Shape{experts.width, x.features()} : Shape{x.features(), experts.width};
      // They are never tied, and too many to search through.
      parameters.push_back(static_cast<int>(graph_->parameters.size()));
      graph_->parameters.push_back(
          styled(fmt::format("experts.{}.{}.weight", expert, names.at(i)), {.shape = shape, .spread = style_.spread}));
    }
  }
  return append(experts, {x.node}, std::move(parameters), x.shape);
}

Value Builder::lstm(const Value& x, op::Lstm lstm) const {
  require(x.shape.size() == 3, x, "[N, T, C]");
  const float spread = 1 / std::sqrt(static_cast<float>(lstm.hidden));
  const int64_t gates = 4L * lstm.hidden;
  std::vector<int> parameters;
  for (int direction = 0; direction < lstm.directions; ++direction) {
    const std::string end = direction == 0 ? "_l0" : "_l0_reverse";
    parameters.insert(parameters.end(),
                      {parameter("weight_ih" + end, {.shape = {gates, x.features()}, .spread = spread}),
                       parameter("weight_hh" + end, {.shape = {gates, lstm.hidden}, .spread = spread}),
                       parameter("bias_ih" + end, {.shape = {gates}}),
                       parameter("bias_hh" + end, {.shape = {gates}, .trainable = false})});
  }
  return append(lstm, {x.node}, std::move(parameters), {x.shape[0], int64_t{lstm.directions} * lstm.hidden});
}

void Builder::classify(const Value& logits) const {
  end_with(op::CrossEntropy{}, {logits, scope("labels").indices(logits.features(), without_last(logits.shape))});
}

void Builder::classify_binary(const Value& logits) const {
  require(logits.shape.size() == 2 && logits.features() == 1, logits, "[N, 1]");
  end_with(op::BinaryCrossEntropy{}, {logits, scope("labels").indices(2, {logits.shape[0]})});
}

void Builder::detect(const Value& predictions) const {
  const Shape& s = predictions.shape;
  require(s.size() == 3 && s[1] > 5, predictions, "[N, 4 + classes, anchors]");
  const op::Input classes{DType::kInt64, 1, static_cast<double>(s[1] - 4), op::Input::Fill::kMostlyZero};
  end_with(op::MultiBox{}, {predictions, scope("offsets").input(DType::kFp32, {s[0], 4, s[2]}),
                            scope("labels").input(classes, {s[0], s[2]})});
}

void Builder::minimize_dot(const Value& output) const {
  end_with(op::Dot{}, {output, scope("direction").input(DType::kFp32, output.shape)});
}

void Builder::end_with(Operation loss, const std::vector<Value>& values) const {
  graph_->output = values[0].node;
  graph_->loss = scope("loss").append(std::move(loss), nodes_of(values), {}, {}).node;
}

Value Builder::append(Operation operation, std::vector<int> inputs, std::vector<int> parameters, Shape shape) const {
  const bool needs_gradient =
      std::ranges::any_of(parameters, [&](int index) { return graph_->parameters[index].trainable; }) ||
      std::ranges::any_of(inputs, [&](int id) { return graph_->nodes[id].needs_gradient; });
  graph_->nodes.push_back(
      {scope_, std::move(operation), std::move(inputs), std::move(parameters), shape, needs_gradient});
  return {static_cast<int>(graph_->nodes.size()) - 1, std::move(shape)};
}

Parameter Builder::styled(std::string_view suffix, Parameter parameter) const {
  parameter.name = qualified(scope_, suffix);
  parameter.frozen = parameter.trainable && style_.frozen;
  parameter.trainable = parameter.trainable && !style_.frozen;
  parameter.may_be_fresh = style_.may_be_fresh;
  return parameter;
}

int Builder::parameter(std::string_view suffix, Parameter parameter) const {
  parameter = styled(suffix, std::move(parameter));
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

Shape Builder::window_shape(const Value& x, int64_t channels, const Shape& window, int stride, const Shape& padding,
                            bool rounds_up) const {
  require(x.shape.size() == 4, x, "[N, C, H, W]");
  Shape shape{x.shape[0], channels};
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t room = x.shape[2 + axis] + 2 * padding[axis] - window[axis] + (rounds_up ? stride - 1 : 0);
    if (room < 0) {
      throw InputError(fmt::format("{}: a {}x{} window does not fit in {}", scope_.empty() ? "the model" : scope_,
                                   window[0], window[1], to_string(x.shape)),
                       "raise --image-size");
    }
    shape.push_back(room / stride + 1);
  }
  return shape;
}

void Builder::require(bool holds, const Value& x, std::string_view expected) const {
  if (!holds) throw Error(fmt::format("{}: expected {}, got {}", scope_, expected, to_string(x.shape)));
}

}  // namespace gradmark
