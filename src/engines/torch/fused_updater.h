#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "graph/settings.h"

namespace gradmark::aten {

// Applies the optimiser in one pass, as torch.optim does with fused=True. Its count of steps is on the device.
class FusedUpdater {
 public:
  FusedUpdater(const Optimizer& optimizer, std::vector<at::Tensor> parameters);

  // Changes nothing if `skip` is defined and holds 1. A parameter with no gradient is left alone.
  void update(const at::Tensor& skip);

  std::vector<at::Tensor> state() const;

 private:
  Optimizer optimizer_;
  std::vector<at::Tensor> parameters_;
  std::vector<std::vector<at::Tensor>> slots_;
  at::Tensor steps_;
};

}  // namespace gradmark::aten
