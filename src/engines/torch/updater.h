#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "graph/settings.h"

namespace gradmark::aten {

// Applies the optimiser with ATen's multi-tensor operations, as torch.optim does by default on a GPU.
class Updater {
 public:
  Updater(const Optimizer& optimizer, std::vector<at::Tensor> parameters);

  // Leaves the gradients as they are. A parameter with no gradient is left alone.
  void update();

  const std::vector<std::vector<at::Tensor>>& slots() const { return slots_; }
  int64_t updates() const { return steps_; }
  void set_updates(int64_t count) { steps_ = count; }

 private:
  using Tensors = std::vector<at::Tensor>;

  void descend(const Tensors& weights, Tensors gradients, const Tensors& velocity) const;
  void adam(const Tensors& weights, const Tensors& gradients, const Tensors& mean, const Tensors& square) const;
  void rmsprop(const Tensors& weights, const Tensors& gradients, const Tensors& square) const;

  void adadelta(const Tensors& weights, const Tensors& gradients, const Tensors& square, const Tensors& moved) const;

  Optimizer optimizer_;
  Tensors parameters_;
  std::vector<Tensors> slots_;
  int64_t steps_ = 0;
};

}  // namespace gradmark::aten
