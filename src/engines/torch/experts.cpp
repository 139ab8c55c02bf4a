#include "engines/torch/experts.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/silu.h>

#include <algorithm>

namespace gradmark::aten {

at::Tensor mix_experts(const op::Experts& experts, const at::Tensor& x, const std::vector<at::Tensor>& weights,
                       ExpertLoad* load) {
  const at::Tensor tokens = x.flatten(0, 1);
  auto [shares, chosen] = at::linear(tokens, weights[0]).softmax(1, at::kFloat).topk(experts.chosen, 1);
  if (experts.renormalizes) shares = shares.div(shares.sum(1, /*keepdim=*/true));

  std::vector<int64_t> counts(experts.count);
  const at::Tensor on_host = chosen.to(at::kCPU).contiguous();
  for (const int64_t expert : std::span(on_host.const_data_ptr<int64_t>(), on_host.numel())) ++counts.at(expert);
  if (load != nullptr) {
    ++load->passes;
    load->imbalance +=
        static_cast<double>(std::ranges::max(counts) * experts.count) / static_cast<double>(chosen.numel());
    load->idle += static_cast<double>(std::ranges::count(counts, 0)) / experts.count;
  }

  const at::Tensor order = chosen.flatten().argsort();
  const std::vector<at::Tensor> parts =
      tokens.index_select(0, order.div(experts.chosen, "floor")).split_with_sizes(counts);
  std::vector<at::Tensor> answers;
  for (size_t expert = 0; expert < parts.size(); ++expert) {
    // In training an idle expert runs too, so that every rank has a gradient for it.
    if (counts[expert] == 0 && !weights[0].requires_grad()) continue;
    const std::span own = std::span(weights).subspan(1 + 3 * expert, 3);
    answers.push_back(
        at::linear(at::silu(at::linear(parts[expert], own[0])).mul(at::linear(parts[expert], own[1])), own[2]));
  }
  const at::Tensor by_token = at::cat(answers).index_select(0, order.argsort()).unflatten(0, {-1, experts.chosen});
  return by_token.mul(shares.to(x.scalar_type()).unsqueeze(2)).sum(1).view(x.sizes());
}

}  // namespace gradmark::aten
