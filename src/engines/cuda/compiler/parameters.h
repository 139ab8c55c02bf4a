#pragma once

#include "engines/cuda/plan/plan.h"
#include "graph/graph.h"

namespace gradmark::cuda {

// A parameter in training. One of four axes is channels-last, and may have more input channels than its shape says.
struct Trained {
  // In fp32. Running statistics have nothing else.
  Tensor value;
  // What the step multiplies with: the value, or its copy in 16 bits.
  Tensor narrow;
  Tensor gradient;
};

// All trained values lie side by side in the order of their layers, and so do their gradients. One launch then updates
// them all, and a bucket for the all-reduce is a range.
class Parameters {
 public:
  Parameters(Plan& plan, const Graph& graph, DType type);

  const Trained& declare(int index, int64_t rows, int channels);
  const Trained& operator[](int index) const { return declared_[index]; }
  // Of the gradients so far.
  size_t bytes() const { return used_ * sizeof(float); }
  // After the last has been declared.
  void close();

  Tensor gradients(size_t begin_byte, size_t end_byte) const;
  const Tensor& values() const { return all_.value; }
  const Tensor& narrow_values() const { return all_.narrow; }

  // `scaling_state` is the state again if the loss is scaled, and else nothing.
  void add_update(const Optimizer& optimizer, const Tensor& state, const Tensor& scaling_state);

 private:
  Plan* plan_;
  const Graph* graph_;
  Trained all_;
  int64_t used_ = 0;
  std::vector<Trained> declared_;
};

}  // namespace gradmark::cuda
