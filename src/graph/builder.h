#pragma once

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
};

// Appends nodes to a graph, inferring shapes and creating parameters. It is a cheap handle: pass it by value.
// Parameters are named by the scope, so `b.scope("fc").linear(...)` has "fc.weight". A name used twice ties the
// weights.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(&graph) {}

  Builder scope(std::string_view name) const;

  Value input(DataType type, Shape shape) const;
  Value normalize(const Value& bytes, op::Normalize normalize) const;
  Value learned(const Shape& shape) const;
  Value conv(const Value& x, op::Conv conv) const;
  Value batch_norm(const Value& x, op::BatchNorm norm = {}) const;
  Value relu(const Value& x) const;
  Value add(const Value& a, const Value& b) const;
  Value max_pool(const Value& x, op::MaxPool pool) const;
  Value global_average_pool(const Value& x) const;
  Value linear(const Value& x, int features) const;

  // Each of these ends the graph: it adds the input that the loss needs, and marks the output and the loss.
  void classify(const Value& logits) const;
  void minimize_dot(const Value& output) const;

 private:
  Value append(Operation operation, std::vector<int> inputs, std::vector<int> parameters, Shape shape) const;
  int parameter(std::string_view suffix, Parameter parameter) const;
  Shape window_shape(const Value& x, int64_t channels, int kernel, int stride, int padding) const;
  void require(bool holds, const Value& x, std::string_view expected) const;

  Graph* graph_;
  std::string scope_;
};

}  // namespace gradmark
