#pragma once

#include <cmath>
#include <string>

#include "models/model.h"

// The parameters of the models that engines/torch/ writes out, under PyTorch's names. Each returns the multiply-adds
// of one use at one position.
namespace gradmark::declared {

// For fresh weights of this shape, and for their bias: one over the root of the fan-in.
inline float spread_of(const Shape& shape) {
  return static_cast<float>(std::sqrt(static_cast<double>(shape[0]) / static_cast<double>(element_count(shape))));
}

// A linear layer's or a convolution's.
inline double matrix(const Builder& b, const Shape& shape, bool bias) {
  const float spread = spread_of(shape);
  b.parameter("weight", {.shape = shape, .spread = spread});
  if (bias) b.parameter("bias", {.shape = {shape[0]}, .spread = spread});
  return static_cast<double>(element_count(shape));
}

// `end` is "_l0" or "_l0_reverse" for a layer, and empty for a cell.
inline double lstm(const Builder& b, const std::string& end, int64_t inputs, int64_t hidden) {
  const float spread = 1 / std::sqrt(static_cast<float>(hidden));
  b.parameter("weight_ih" + end, {.shape = {4 * hidden, inputs}, .spread = spread});
  b.parameter("weight_hh" + end, {.shape = {4 * hidden, hidden}, .spread = spread});
  for (const char* bias : {"bias_ih", "bias_hh"}) b.parameter(bias + end, {.shape = {4 * hidden}, .spread = spread});
  return static_cast<double>(4 * hidden * (inputs + hidden));
}

}  // namespace gradmark::declared
