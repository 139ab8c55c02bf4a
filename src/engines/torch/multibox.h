#pragma once

#include <ATen/core/Tensor.h>

namespace gradmark::aten {

// op::MultiBox: smooth L1 on the offsets of the anchors that hold an object, and cross-entropy on those and on three
// times as many of the hardest others.
at::Tensor multibox_loss(const at::Tensor& predictions, const at::Tensor& offsets, const at::Tensor& labels);

}  // namespace gradmark::aten
