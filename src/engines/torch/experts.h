#pragma once

#include <ATen/core/Tensor.h>

#include "engines/engine.h"

namespace gradmark::aten {

// op::Experts, with a product for each expert. It waits for the device, to learn how many tokens each has. No token is
// dropped. `load` may be null.
at::Tensor mix_experts(const op::Experts& experts, const at::Tensor& x, const std::vector<at::Tensor>& weights,
                       ExpertLoad* load);

}  // namespace gradmark::aten
