#include "engines/torch/grad_scaler.h"

#include <ATen/ops/_amp_foreach_non_finite_check_and_unscale.h>
#include <ATen/ops/_amp_update_scale.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros_like.h>

namespace gradmark::aten {

GradScaler::GradScaler(at::Device device)
    : scale_(at::full({}, 65536.0, at::TensorOptions(at::kFloat).device(device))),
      good_steps_(at::zeros_like(scale_, at::kInt)) {}

at::Tensor GradScaler::unscale(const std::vector<at::Tensor>& parameters) {
  std::vector<at::Tensor> gradients;
  for (const at::Tensor& parameter : parameters) {
    if (parameter.grad().defined()) gradients.push_back(parameter.grad());
  }
  at::Tensor overflowed = at::zeros_like(scale_);
  at::_amp_foreach_non_finite_check_and_unscale_(gradients, overflowed, scale_.reciprocal());
  return overflowed;
}

void GradScaler::adjust(const at::Tensor& overflowed) {
  at::_amp_update_scale_(scale_, good_steps_, overflowed, /*scale_growth_factor=*/2, /*scale_backoff_factor=*/0.5,
                         /*growth_interval=*/2000);
}

}  // namespace gradmark::aten
