#include "engines/torch/multibox.h"

#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/smooth_l1_loss.h>

namespace gradmark::aten {

at::Tensor multibox_loss(const at::Tensor& predictions, const at::Tensor& offsets, const at::Tensor& labels) {
  const std::vector<at::Tensor> parts = predictions.to(at::kFloat).split_with_sizes({4, predictions.size(1) - 4}, 1);
  const at::Tensor positive = labels.gt(0);
  const at::Tensor positives = positive.sum(1);
  const at::Tensor placing = at::smooth_l1_loss(parts[0], offsets, at::Reduction::None).sum(1).mul(positive);
  const at::Tensor naming = at::cross_entropy_loss(parts[1], labels, {}, at::Reduction::None);
  const at::Tensor hardness_rank =
      naming.detach().masked_fill(positive, 0).argsort(1, /*descending=*/true).argsort(1, /*descending=*/false);
  const at::Tensor counted = positive.logical_or(hardness_rank.lt(positives.mul(3).unsqueeze(1)));
  return placing.add(naming.mul(counted)).sum(1).div(positives.clamp_min(1)).mean();
}

}  // namespace gradmark::aten
