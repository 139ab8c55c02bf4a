#pragma once

#include <functional>
#include <vector>

#include "engines/tuned/parameters.h"
#include "engines/tuned/plan.h"
#include "graph/fusion.h"

namespace gradmark::tuned {

// What a running plan reads and writes outside its arena.
struct Ports {
  // The batch of the step that is running.
  const Inputs* inputs = nullptr;
  StepOutcome outcome;
};

// What the layers share while a graph is turned into a plan. It is gone by the time the plan runs.
struct Compiler {
  Plan& plan;
  Parameters& parameters;
  Ports& ports;
  const Graph& graph;
  const Weights& weights;
  const EngineSettings& settings;
  bool training = settings.mode == Mode::kTrain;

  // By node: its value, and how many groups have yet to read that.
  std::vector<Tensor> values = std::vector<Tensor>(graph.nodes.size());
  std::vector<int> readers_left = std::vector<int>(graph.nodes.size());
  // By node: the terms of its gradient, kept apart so that whoever reads them can add them up on the way.
  std::vector<std::vector<Tensor>> terms = std::vector<std::vector<Tensor>>(graph.nodes.size());
  // Each layer leaves here a function that appends its backward pass. They are called in reverse.
  struct Backward {
    std::function<void()> append;
    // Parameters::bytes() once the layer had declared its own.
    size_t parameters_end;
    std::vector<int> nodes;
  };
  std::vector<Backward> tape;

  const Node& node(int id) const { return graph.nodes[id]; }
  // An op::Input node's position in a batch.
  size_t port_of(int id) const;

  // Leaves `backward` on the tape if this is training and node `id` has a gradient.
  void on_backward(int id, std::function<void()> backward);
  void contribute(int id, const Tensor& term);
  // A node's gradient as at most `most` blocked terms.
  std::vector<Tensor> gradient_terms(int id, size_t most);
  Tensor gradient(int id) { return gradient_terms(id, 1)[0]; }
};

// Appends a whole step to the plan. Returns the graph's output, as persistent row-major fp32.
Tensor compile(Compiler& c);

}  // namespace gradmark::tuned
