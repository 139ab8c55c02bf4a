#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <vector>

#include "engines/engine.h"

namespace gradmark::aten {

// A graph's parameters on a device, and its forward pass. It casts where torch.autocast would.
class Network {
 public:
  struct Outputs {
    at::Tensor output;
    // Training only.
    at::Tensor loss;
  };

  // The graph must outlive it.
  Network(const Graph& graph, const EngineSettings& settings, const Weights& weights);

  Outputs forward(const std::vector<at::Tensor>& inputs);

  const std::vector<at::Tensor>& parameters() const { return parameters_; }

 private:
  at::Tensor evaluate(int id, const std::vector<at::Tensor>& values);
  bool may_overwrite_input(int id) const;

  const Graph* graph_;
  bool training_;
  at::ScalarType type_;
  std::vector<std::vector<int>> consumers_;
  std::vector<at::Tensor> parameters_;
  // For each op::Normalize node, its scale and shift on the device, repeated along a row of pixels: broadcasting over
  // just three channels would keep ATen from vectorising.
  std::map<int, std::pair<at::Tensor, at::Tensor>> statistics_;
};

}  // namespace gradmark::aten
