#pragma once

#include "engines/catalog/abilities.h"
#include "engines/cuda/compiler/parameters.h"
#include "engines/engine.h"
#include "graph/passes/tape.h"

namespace gradmark::cuda {

// A compiled step, and where its caller finds things in it.
struct Program {
  Plan plan;
  // Graph::output, as row-major fp32, if it is kept.
  Tensor output;
  // The rest is for training. `answer` holds the kernels::Answer, and `state` the kernels::StepState.
  Tensor answer, state;
  std::vector<Trained> parameters;
  // The same, as the arrays that they lie in.
  std::vector<Trained> flats;
};

// The graph must be one that cuda_cannot_compile() has nothing against. The plan's constants refer to it and the
// weights.
Program compile(const Graph& graph, const EngineSettings& settings, const Weights& weights, int multiprocessors);

// What the layers share while a graph is turned into a plan.
struct Compiler {
  Plan& plan;
  const Graph& graph;
  const Weights& weights;
  const EngineSettings& settings;
  bool training = settings.mode == Mode::kTrain;
  DType type = settings.policy().activations;
  Parameters parameters{plan, graph, type};
  std::vector<std::vector<int>> readers = graph.consumers_towards(training ? graph.loss : graph.output);
  // The kernels::StepState, and the same again if the loss is scaled.
  Tensor state = plan.persistent(DType::kUint8, 1, sizeof(kernels::StepState));
  Tensor scaling_state = settings.policy().scales_loss ? state : Tensor();

  std::vector<bool> in_int8 =
      settings.precision == Precision::kInt8 ? cuda_stores_in_int8(graph) : std::vector<bool>(graph.nodes.size());

  // By node. A value that only a concatenation reads may be some of that one's columns; all others are dense.
  std::vector<Tensor> values = std::vector<Tensor>(graph.nodes.size());
  // By node: the terms of its gradient, kept apart so that whoever reads them can add them up on the way.
  std::vector<std::vector<Tensor>> terms = std::vector<std::vector<Tensor>>(graph.nodes.size());
  // By node, for some of a transformer's: a layer norm's value in fp32 as well; where the gradient is best written; and
  // the partial sums of that gradient's columns, with the tiling that left them.
  std::map<int, Tensor> wide_values, gradient_places;
  std::map<int, std::pair<Tensor, Grid>> gradient_sums;
  // By parameter: whether the backward pass has written its gradient yet.
  std::vector<bool> written = std::vector<bool>(graph.parameters.size());
  Tape tape;
  // The loss is their sum, times the factor.
  Tensor losses;
  float loss_factor = 1;

  const Node& node(int id) const { return graph.nodes[id]; }
  // Whether it is a concatenation whose parts can be written and read in place, by whole packs.
  bool is_aligned_concat(int id) const;
  // As under autocast, a transformer's residual stream is in fp32 while it trains.
  DType type_of(int id) const;
  const Tensor& widest(int id) const { return wide_values.contains(id) ? wide_values.at(id) : values[id]; }
  // A dense temporary of a node's size.
  Tensor matrix_for(int id, DType of);
  // What Share::store_partial_sums() writes.
  Tensor partial_sums_for(const Grid& grid) {
    return plan.temporary(DType::kFp32, 2L * grid.tiling.chunks, grid.tiling.channels);
  }
  // Where a node's value is to be written.
  Tensor output_for(int id);
  // And a term of its gradient.
  Tensor gradient_for(int id) {
    return gradient_places.contains(id) ? gradient_places[id] : matrix_for(id, type_of(id));
  }
  // Some parameters as Parameters::declare_stacked() has them. In inference they are a constant, with no gradient.
  Trained stacked(const std::vector<int>& indices, int64_t rows, int channels, bool has_narrow_gradient = false);
  // An op::Input node, as a matrix.
  Tensor input(int id, int64_t rows, int channels);
  // A constant of one row in fp32, or in this type.
  Tensor row_constant(int id, std::string_view what, int channels, std::function<std::vector<float>()> row_values,
                      DType of = DType::kFp32);

  void copy(const Tensor& from, const Tensor& to);
  void clear(const Tensor& tensor) { copy({}, tensor); }
  Tensor dense(const Tensor& tensor) { return dense(tensor, tensor.type); }
  Tensor dense(const Tensor& tensor, DType of);

  // Leaves `backward` on the tape if this is training and node `id` has a gradient.
  void on_backward(int id, std::function<void()> backward);
  void contribute(int id, const Tensor& term);
  // A node's gradient as `count` terms, of which all but the first may be absent.
  std::vector<Tensor> gradient_terms(int id, size_t count);
  Tensor gradient(int id) { return gradient_terms(id, 1)[0]; }
};

// A value has a row for each sample, token or pixel.
inline int channels_of(const Shape& shape) { return static_cast<int>(shape.size() == 3 ? shape[2] : shape[1]); }
inline int64_t rows_of(const Shape& shape) { return element_count(shape) / channels_of(shape); }
inline int pixels_of(const Shape& shape) { return static_cast<int>(rows_of(shape) / shape[0]); }

}  // namespace gradmark::cuda
