#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "graph/graph.h"

namespace gradmark {

// A node's result, as models pass it from layer to layer.
struct Value {
  int node = -1;
  Shape shape;

  int channels() const { return static_cast<int>(shape.at(1)); }
  int features() const { return static_cast<int>(shape.back()); }
};

// Appends nodes to a graph, inferring shapes and creating parameters. It is a cheap handle: pass it by value.
// Parameters are named by the scope, so `b.scope("fc").linear(...)` has "fc.weight". A name used twice ties the
// weights.
class Builder {
 public:
  // How the layers of a scope, and of those within it, are made.
  struct Style {
    // The spread of fresh matrices and tables, whose biases then start at 0. By default it follows from their size.
    float spread = 0;
    // For convolutions with no batch norm after them, or with many more inputs than outputs.
    bool by_fan_in = false;
    bool drops_out = true;
    bool frozen = false;
    bool may_be_fresh = false;
  };

  explicit Builder(Graph& graph) : graph_(&graph) {}

  Builder scope(std::string_view name) const;
  // "layers.3"
  Builder scope(std::string_view name, int index) const;
  template <class Member>
  Builder with(Member Style::* member, Member value) const {
    Builder changed = *this;
    changed.style_.*member = value;
    return changed;
  }
  const Style& style() const { return style_; }
  Graph& graph() const { return *graph_; }

  Value input(DType type, Shape shape) const;
  Value input(op::Input input, Shape shape) const;
  // Integers from 0 up to `count`.
  Value indices(int count, Shape shape) const;
  Value normalize(const Value& bytes, op::Normalize normalize) const;
  Value learned(const Shape& shape) const;
  // The parameter `name`, the same for each sample.
  Value token(std::string_view name, const Shape& shape) const;

  Value conv(const Value& x, op::Conv conv) const;
  Value batch_norm(const Value& x, op::BatchNorm norm = {}) const;
  Value max_pool(const Value& x, op::MaxPool pool) const;
  Value average_pool(const Value& x, op::AveragePool pool) const;
  Value global_average_pool(const Value& x) const;
  Value linear(const Value& x, int features) const { return linear(x, op::Linear{features}); }
  Value linear(const Value& x, op::Linear linear) const;

  Value relu(const Value& x) const;
  Value activate(const Value& x, op::Activation activation) const;
  Value dropout(const Value& x, float rate) const;
  Value add(const Value& a, const Value& b) const;
  Value multiply(const Value& a, const Value& b) const;
  Value concat(const std::vector<Value>& parts, int axis = 1) const;
  Value reshape(const Value& x, Shape shape) const;
  Value flatten(const Value& x) const;
  Value transpose(const Value& x) const;

  Value summarize(const Value& x, op::Summarize how) const;
  Value embedding(const Value& indices, int count, int features) const;
  Value add_positions(const Value& x, std::string_view table, int count) const;
  Value one_hot(const Value& indices, int count) const;
  Value layer_norm(const Value& x, op::LayerNorm norm) const;
  Value attention(const std::vector<Value>& parts, op::Attention attention) const;
  // `names` are those of an expert's three matrices.
  Value experts(const Value& x, op::Experts experts, const std::array<const char*, 3>& names) const;
  Value lstm(const Value& x, op::Lstm lstm) const;

  // Each of these ends the graph: it adds the inputs that the loss needs, and marks the output and the loss.
  void classify(const Value& logits) const;
  void classify_binary(const Value& logits) const;
  void detect(const Value& predictions) const;
  void minimize_dot(const Value& output) const;
  // For a model that is not made of nodes. It takes all the inputs and parameters.
  void whole_model(Body body) const { graph_->body = std::move(body); }

  // Returns its index.
  int parameter(std::string_view suffix, Parameter parameter) const;
  std::vector<int> batch_norm_parameters(int64_t channels, float gain = 1) const;

 private:
  Value append(Operation operation, std::vector<int> inputs, std::vector<int> parameters, Shape shape) const;
  Parameter styled(std::string_view suffix, Parameter parameter) const;
  void end_with(Operation loss, const std::vector<Value>& values) const;
  Shape window_shape(const Value& x, int64_t channels, const Shape& window, int stride, const Shape& padding,
                     bool rounds_up = false) const;
  void require(bool holds, const Value& x, std::string_view expected) const;

  Graph* graph_;
  std::string scope_;
  Style style_;
};

}  // namespace gradmark
