#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace gradmark {

// Shapes are PyTorch's, whatever layout an engine keeps: [N, C, H, W] for feature maps and [N, C] for vectors.
using Shape = std::vector<int64_t>;

int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);

enum class DataType : uint8_t { kUint8, kInt64, kFloat };

int size_of(DataType type);

struct Parameter {
  // The name in a weights file.
  std::string name;
  Shape shape;
  // Fresh values are uniform in centre ± spread.
  float centre = 0;
  float spread = 0;
  // False for running statistics, which a step updates without a gradient.
  bool trainable = true;
};

namespace op {

// A dense row-major array that comes with each batch.
struct Input {
  DataType type;
};

// Bytes [N, H, W, C] to (byte - mean) / deviation as [N, C, H, W].
struct Normalize {
  std::vector<float> mean;
  std::vector<float> deviation;
};

// Parameters: the value itself.
struct Learned {};

// Parameters: weight [channels, C / groups, kernel, kernel], then bias if it has one.
struct Conv {
  int channels = 0;
  int kernel = 1;
  int stride = 1;
  // The default keeps the size at stride 1.
  int padding = kernel / 2;
  int groups = 1;
  bool bias = false;
};

// Parameters: weight, bias, running_mean, running_var.
struct BatchNorm {
  float initial_gain = 1;
  float momentum = 0.1F;
  float epsilon = 1e-5F;
};

struct Relu {};
struct Add {};

struct MaxPool {
  int kernel = 2;
  int stride = 2;
  int padding = 0;
};

// [N, C, H, W] to [N, C].
struct GlobalAveragePool {};

// Parameters: weight [features, C], bias.
struct Linear {
  int features = 0;
};

// A loss: the batch's mean, from logits [N, C] and int64 labels [N].
struct CrossEntropy {};

// A loss: the sum of a value times a float input of its shape. That input is then exactly the value's gradient.
struct Dot {};

}  // namespace op

using Operation = std::variant<op::Input, op::Normalize, op::Learned, op::Conv, op::BatchNorm, op::Relu, op::Add,
                               op::MaxPool, op::GlobalAveragePool, op::Linear, op::CrossEntropy, op::Dot>;

// "conv", "batch_norm".
std::string kind_of(const Operation& operation);

// One operation and the one value that it gives.
struct Node {
  std::string name;
  Operation operation;
  // Indices of earlier nodes.
  std::vector<int> inputs;
  // Indices into Graph::parameters. Nodes that share one have tied weights.
  std::vector<int> parameters;
  Shape shape;
  // Whether any trainable parameter lies upstream.
  bool needs_gradient = false;

  template <class Op>
  bool is() const {
    return std::holds_alternative<Op>(operation);
  }
  bool is_loss() const { return is<op::CrossEntropy>() || is<op::Dot>(); }
};

// A model at one batch size, with its nodes in an order that can be executed.
struct Graph {
  std::vector<Node> nodes;
  std::vector<Parameter> parameters;
  // The op::Input nodes, in the order that a batch holds them.
  std::vector<int> inputs;
  // What inference computes, and what training minimises.
  int output = -1;
  int loss = -1;

  const Node& input_of(const Node& node, size_t position = 0) const { return nodes[node.inputs[position]]; }

  // For each node, whether `target` depends on it.
  std::vector<bool> needed_for(int target) const;
  // For each node, the nodes that read it on the way to `target`, once for each time that they do.
  std::vector<std::vector<int>> consumers_towards(int target) const;
};

}  // namespace gradmark
