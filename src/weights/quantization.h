#pragma once

#include <span>
#include <vector>

#include "graph/passes/fusion.h"
#include "weights/weights.h"

// int8 inference is symmetric: 0 stands for 0. Weights have a scale for each output channel, and a value one in all.
namespace gradmark {

// By node: the magnitude that the largest integer stands for. Larger values are clipped.
using Ranges = std::vector<float>;

// From counts of magnitudes in equal bins up to `largest`: the range at which clipping and rounding to 127 steps
// together lose least. It is one of few values, so that rounding elsewhere does not move it.
float best_range(std::span<const float> counts, float largest);

// A group's convolution and batch norm in one: output = integers * weights * scales + the folded bias.
struct QuantizedWeights {
  // Row-major whole numbers.
  std::vector<float> weights;
  std::vector<float> scales;
};
// `input_scale` is what 1 stands for in the input. With `limits_pairs`, the weights of an even input channel and the
// next add up to no more than 128, so that their products with bytes fit in 16 bits.
QuantizedWeights quantize_weights(const Graph& graph, const Weights& weights, const FusionGroup& group,
                                  float input_scale, bool limits_pairs = false);

std::vector<float> times(std::vector<float> values, float factor);

}  // namespace gradmark
