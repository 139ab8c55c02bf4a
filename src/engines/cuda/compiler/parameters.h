#pragma once

#include <array>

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
  // The optimiser's, which only a whole flat array has.
  std::array<Tensor, 2> slots;

  Trained part(int64_t first, int64_t rows, int channels) const {
    return {value.part(first, rows, channels), narrow.part(first, rows, channels),
            gradient.part(first, rows, channels)};
  }
};

// All trained values lie side by side in the order of their layers, and so do their gradients. One launch then updates
// them all, and a bucket for the all-reduce is a range.
class Parameters {
 public:
  Parameters(Plan& plan, const Graph& graph, DType type);

  const Trained& declare(int index, int64_t rows, int channels);
  // Some parameters one after another, as one matrix whose spare rows stay zero. One that is tied keeps its first
  // place. With `has_narrow_gradient`, the gradient stays in the type in which cuBLAS makes it, and is not exchanged.
  Trained declare_stacked(const std::vector<int>& indices, int64_t rows, int channels, bool has_narrow_gradient);
  const Trained& operator[](int index) const { return declared_[index]; }
  // Of the gradients so far.
  size_t bytes() const { return flats_[0].value.count() * sizeof(float); }
  // After the last has been declared.
  void close();

  Tensor gradients(size_t begin_byte, size_t end_byte) const;
  const std::vector<Trained>& flats() const { return flats_; }

  // `scaling_state` is the state again if the loss is scaled, and else nothing.
  void add_update(const Optimizer& optimizer, const Tensor& state, const Tensor& scaling_state);

 private:
  void add_flat(DType gradient_type);
  Trained take(size_t flat, int64_t rows, int channels);

  Plan* plan_;
  const Graph* graph_;
  DType type_;
  // Those with gradients in fp32, and any others.
  std::vector<Trained> flats_;
  std::vector<Trained> declared_;
};

}  // namespace gradmark::cuda
