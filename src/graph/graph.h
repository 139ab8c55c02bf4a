#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/body.h"
#include "graph/operations.h"

namespace gradmark {

struct Parameter {
  // The name in a weights file.
  std::string name;
  Shape shape;
  // Fresh values are uniform in centre ± spread.
  float centre = 0;
  float spread = 0;
  // False for running statistics, which a step updates without a gradient, and for what is frozen.
  bool trainable = true;
  // A weight that LoRA leaves as it is.
  bool frozen = false;
  // A new head or adapter, which a file of pretrained weights need not have.
  bool may_be_fresh = false;
  // Fresh values are the identity matrix.
  bool identity = false;
};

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

  template <class... Ops>
  bool is() const {
    return (std::holds_alternative<Ops>(operation) || ...);
  }
  bool is(op::Activation kind) const { return is<op::Activation>() && std::get<op::Activation>(operation) == kind; }
  bool is_loss() const { return is<op::CrossEntropy, op::BinaryCrossEntropy, op::MultiBox, op::Dot>(); }
};

// A model at one batch size, with its nodes in an order that can be executed.
struct Graph {
  std::vector<Node> nodes;
  std::vector<Parameter> parameters;
  // The op::Input nodes, in the order that a batch holds them.
  std::vector<int> inputs;
  // With another body than its nodes, it has only inputs and parameters, and the next two are -1.
  Body body;
  // What inference computes, and what training minimises.
  int output = -1;
  int loss = -1;
  // How many of the model's unit a batch holds; a mean where sentences vary.
  double units = 0;
  // If not 0, a step generates this many tokens. The graph gives the next token's logits, and attention keeps a cache.
  int new_tokens = 0;
  // Parts of the names of tensors that a weights file may have besides the parameters.
  std::vector<std::string> spare_weights;

  const Node& input_of(const Node& node, size_t position = 0) const { return nodes[node.inputs[position]]; }
  const Handwritten* handwritten() const { return std::get_if<Handwritten>(&body); }
  const OnnxFile* onnx_file() const { return std::get_if<OnnxFile>(&body); }

  // An op::Input node's position in a batch.
  size_t port_of(int id) const;
  // For each node, whether `target` depends on it.
  std::vector<bool> needed_for(int target) const;
  // For each node, the nodes that read it on the way to `target`, once for each time that they do.
  std::vector<std::vector<int>> consumers_towards(int target) const;
};

}  // namespace gradmark
