#pragma once

#include <ATen/core/Tensor.h>

#include <map>

#include "weights/weights.h"

namespace gradmark::aten {

// A model's weights on its device. The executors of all its batches share them.
struct DeviceWeights {
  Weights source;
  // The first executor uploads those that are missing.
  std::vector<at::Tensor> parameters;
  // By a convolution's node: its weight and bias, with its batch norm folded in.
  std::map<int, std::pair<at::Tensor, at::Tensor>> folded;
};

// A parameter's starting values in this type and on this device, channels-last if it has four axes. Large fresh ones
// are drawn on a GPU itself, and equal the host's bit for bit.
at::Tensor starting_values(const Weights& weights, const Parameter& parameter, const at::TensorOptions& options);

at::Tensor upload(HostTensor values, const Shape& shape, const at::TensorOptions& options);

}  // namespace gradmark::aten
