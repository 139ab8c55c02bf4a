#pragma once

#include <optional>
#include <span>

#include "graph/operations.h"

// What a language model's server does to one token's row between its products.
namespace gradmark::kernels {

// `bias` is null for an RMS norm. `out` may be x.
void normalize_row(std::span<const float> x, const op::LayerNorm& norm, const float* gain, const float* bias,
                   float* out);
// RoPE, on heads side by side. `angles` are one position's row of a rotary_table().
void rotate_heads(std::span<float> heads, std::span<const float> angles);
void gelu_row(std::span<const float> x, bool by_tanh, float* out);
// The first of the largest. Nothing if any is not finite.
std::optional<int> argmax(std::span<const float> x);

}  // namespace gradmark::kernels
