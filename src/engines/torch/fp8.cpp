#include "engines/torch/fp8.h"

#include <ATen/ops/_scaled_mm.h>
#include <torch/csrc/autograd/custom_function.h>

namespace gradmark::aten {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

Fp8Matrix turned(const Fp8Matrix& matrix) { return {matrix.values.t().contiguous(), matrix.scale}; }

struct Fp8Linear : torch::autograd::Function<Fp8Linear> {
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const at::Tensor& weight) {
    const Fp8Matrix input = to_fp8(x, at::kFloat8_e4m3fn);
    // The weight is rounded again going backward, since a copy of it would undo the sharding.
    context->save_for_backward({input.values, input.scale, weight});
    return fp8_product(input, to_fp8(weight, at::kFloat8_e4m3fn));
  }

  static variable_list backward(AutogradContext* context, const variable_list& gradients) {
    const variable_list saved = context->get_saved_variables();
    const Fp8Matrix dy = to_fp8(gradients[0], at::kFloat8_e5m2);
    variable_list found(2);
    if (context->needs_input_grad(0)) found[0] = fp8_product(dy, to_fp8(saved[2].t(), at::kFloat8_e4m3fn));
    if (context->needs_input_grad(1)) found[1] = fp8_product(turned(dy), turned({saved[0], saved[1]}));
    return found;
  }
};

}  // namespace

Fp8Matrix to_fp8(const at::Tensor& matrix, at::ScalarType type) {
  const double largest = type == at::kFloat8_e5m2 ? 57'344 : 448;
  const at::Tensor scale = matrix.abs().max().to(at::kFloat).clamp_min(1e-12).div(largest);
  return {matrix.to(at::kFloat).div(scale).clamp_(-largest, largest).to(type).contiguous(), scale};
}

at::Tensor fp8_product(const Fp8Matrix& a, const Fp8Matrix& b) {
  return at::_scaled_mm(a.values, b.values.t(), a.scale, b.scale, {}, {}, at::kBFloat16);
}

at::Tensor fp8_linear(const at::Tensor& x, const at::Tensor& weight) { return Fp8Linear::apply(x, weight); }

}  // namespace gradmark::aten
