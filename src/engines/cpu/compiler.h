#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "engines/cpu/methods/autotuner.h"
#include "engines/cpu/parameters.h"
#include "engines/cpu/plan/plan.h"
#include "graph/passes/fusion.h"
#include "graph/passes/tape.h"

namespace gradmark::cpu {

// What a running plan reads and writes outside its arena.
struct Ports {
  // The batch of the step that is running.
  const Inputs* inputs = nullptr;
  StepOutcome outcome;
  // Those that Compiler::step_key() has given out.
  std::vector<std::shared_ptr<uint64_t>> keys;
};

// A value in int8, and what 1 stands for in it.
struct Quantized {
  Tensor tensor;
  float scale = 1;
};

// What the layers share while a graph is turned into a plan.
struct Compiler {
  Plan& plan;
  Parameters& parameters;
  Ports& ports;
  const Graph& graph;
  const Weights& weights;
  const EngineSettings& settings;
  Autotuner autotuner;
  bool training = settings.mode == Mode::kTrain;
  std::vector<std::vector<int>> readers = graph.consumers_towards(training ? graph.loss : graph.output);

  // By node: its value, and how many groups have yet to read that.
  std::vector<Tensor> values = std::vector<Tensor>(graph.nodes.size());
  std::vector<int> readers_left = std::vector<int>(graph.nodes.size());
  // In place of a value: a batch norm that is left to its one reader.
  std::map<int, Source> unstored;
  // In int8: in place of a value, or beside it.
  std::map<int, Quantized> quantized;
  // By node: whether it is a ReLU whose gradient takes reading its value, and whether that has been done.
  std::vector<bool> rectified = std::vector<bool>(graph.nodes.size());
  std::vector<bool> gated = std::vector<bool>(graph.nodes.size());
  // By parameter: whether the backward pass has written its gradient yet.
  std::vector<bool> written = std::vector<bool>(graph.parameters.size());
  // By node: the terms of its gradient, kept apart so that whoever reads them can add them up on the way.
  std::vector<std::vector<Tensor>> terms = std::vector<std::vector<Tensor>>(graph.nodes.size());
  // By frequencies and length, since a long context's takes tens of MB.
  std::map<std::pair<std::vector<float>, int64_t>, std::shared_ptr<const std::vector<float>>> rotary_tables;
  Tape tape;

  const Node& node(int id) const { return graph.nodes[id]; }
  Source source(int id) const { return unstored.contains(id) ? unstored.at(id) : Source{values[id]}; }
  // Whether no group before the present one has read this node.
  bool is_first_reader(int id) const { return readers_left[id] == std::ssize(readers[id]); }
  // A random number for this node that changes at this point of each step, so that the backward pass can use it again.
  std::shared_ptr<const uint64_t> step_key(int id);

  // Leaves `backward` on the tape if this is training and node `id` has a gradient.
  void on_backward(int id, std::function<void()> backward);
  void contribute(int id, const Tensor& term);
  // A node's gradient as at most `most` blocked terms.
  std::vector<Tensor> gradient_terms(int id, size_t most);
  Tensor gradient(int id) { return gradient_terms(id, 1)[0]; }
  // For a node that ends with a ReLU.
  Tensor gradient_past_relu(int id);
  // Whether some node's gradient is yet to be read from there.
  bool is_term(const Tensor& tensor) const;
};

// Appends a whole step to the plan. Returns the graph's output, as persistent row-major fp32, if that is kept.
Tensor compile(Compiler& c);

}  // namespace gradmark::cpu
