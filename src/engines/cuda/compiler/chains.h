#pragma once

#include "engines/cuda/kernels/constants.h"
#include "graph/passes/fusion.h"

namespace gradmark::cuda {

// A fusion group, with what only this engine fuses besides.
struct Chain : FusionGroup {
  // Above 0 if the ReLU is a ReLU6.
  float ceiling = 0;
  // In training, a max pool that ends a chain of batch norm and ReLU.
  int pool = -1;

  kernels::Rectifier rectifier() const { return {relu ? 1 : 0, ceiling}; }
};

std::vector<Chain> chains_of(const Graph& graph, bool training);

}  // namespace gradmark::cuda
