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
  // As Updater has them. It counts only Adam's updates.
  std::vector<std::vector<at::Tensor>> slots() const { return {slots_.end() - optimizer_.slots(), slots_.end()}; }
  int64_t updates() const { return optimizer_.is_adam() ? steps_.item<int64_t>() : 0; }
  void set_updates(int64_t count) const {
    if (optimizer_.is_adam()) steps_.fill_(count);
  }

 private:
  Optimizer optimizer_;
  std::vector<at::Tensor> parameters_;
  std::vector<std::vector<at::Tensor>> slots_;
  at::Tensor steps_;
};

}  // namespace gradmark::aten
