#pragma once

#include <ATen/core/Tensor.h>

// Products in fp8, each side scaled by its present largest value. Weights and inputs are E4M3, gradients E5M2, and the
// answers bf16.
namespace gradmark::aten {

struct Fp8Matrix {
  // Row-major.
  at::Tensor values;
  // What 1 stands for.
  at::Tensor scale;
};

Fp8Matrix to_fp8(const at::Tensor& matrix, at::ScalarType type);
// a [M, K] times the transpose of b [N, K].
at::Tensor fp8_product(const Fp8Matrix& a, const Fp8Matrix& b);
// The same from bf16, with both gradients in fp8 too.
at::Tensor fp8_linear(const at::Tensor& x, const at::Tensor& weight);

}  // namespace gradmark::aten
