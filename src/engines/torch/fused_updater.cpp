#include "engines/torch/fused_updater.h"

#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/full.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>

#include <array>

namespace gradmark::aten {
namespace {

// There is no fused Adadelta. `live` is 0 in a step that is skipped, and 1 otherwise.
void adadelta_unless_skipped(const Optimizer& o, const at::Tensor& live, const at::Tensor& weight,
                             const at::Tensor& gradient, const at::Tensor& square, const at::Tensor& moved) {
  const at::Tensor g = gradient.add(weight, o.weight_decay).masked_fill_(live.eq(0), 0);
  const at::Tensor share = live.mul(1 - o.rms_decay);
  square.lerp_(g.square(), share);
  const at::Tensor step = moved.add(kAdadeltaEpsilon).div_(square.add(kAdadeltaEpsilon)).sqrt_().mul_(g);
  moved.lerp_(step.square(), share);
  weight.sub_(step, o.learning_rate);
}

}  // namespace

FusedUpdater::FusedUpdater(const Optimizer& optimizer, std::vector<at::Tensor> parameters)
    : optimizer_(optimizer),
      parameters_(std::move(parameters)),
      slots_(optimizer.is_adaptive() ? 2 : optimizer.slots()) {
  for (std::vector<at::Tensor>& slot : slots_) {
    for (const at::Tensor& parameter : parameters_) slot.push_back(at::zeros_like(parameter.detach()));
  }
  // There is no fused RMSprop. It is Adam with no momentum, so late in a run that the bias correction has worn off.
  const bool is_rmsprop = optimizer.kind == OptimizerKind::kRmsProp;
  steps_ = at::full({}, is_rmsprop ? 1e6 : 0.0, parameters_.front().options());
  if (!is_rmsprop) return;
  optimizer_.beta1 = 0;
  optimizer_.beta2 = optimizer.rms_decay;
}

void FusedUpdater::update(const at::Tensor& skip) {
  const c10::NoGradGuard no_autograd;
  std::vector<at::Tensor> weights;
  std::vector<at::Tensor> gradients;
  std::array<std::vector<at::Tensor>, 2> state;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (!parameters_[i].grad().defined()) continue;
    weights.push_back(parameters_[i]);
    gradients.push_back(parameters_[i].grad());
    for (size_t slot = 0; slot < slots_.size(); ++slot) state.at(slot).push_back(slots_[slot][i]);
  }
  const Optimizer& o = optimizer_;
  const std::optional<at::Tensor> found_inf = skip.defined() ? std::optional(skip) : std::nullopt;
  if (o.kind == OptimizerKind::kAdadelta) {
    const at::Tensor live = found_inf ? skip.eq(0).to(at::kFloat) : at::full({}, 1, steps_.options());
    for (size_t i = 0; i < weights.size(); ++i)
      adadelta_unless_skipped(o, live, weights[i], gradients[i], state[0][i], state[1][i]);
    return;
  }
  if (!o.is_adaptive()) {
    // A velocity that starts at zero needs no special first step.
    return at::_fused_sgd_(weights, gradients, state[0], o.weight_decay, o.kind == OptimizerKind::kSgd ? 0 : o.momentum,
                           o.learning_rate,
                           /*dampening=*/0, o.kind == OptimizerKind::kNesterov, /*maximize=*/false,
                           /*is_first_step=*/false, {}, found_inf);
  }
  steps_.add_(1);
  if (found_inf) steps_.sub_(skip);
  const std::vector<at::Tensor> steps(weights.size(), steps_);
  if (o.kind == OptimizerKind::kAdamW) {
    at::_fused_adamw_(weights, gradients, state[0], state[1], {}, steps, o.learning_rate, o.beta1, o.beta2,
                      o.weight_decay, o.epsilon,
                      /*amsgrad=*/false, /*maximize=*/false, {}, found_inf);
  } else {
    at::_fused_adam_(weights, gradients, state[0], state[1], {}, steps, o.learning_rate, o.beta1, o.beta2,
                     o.weight_decay, o.epsilon,
                     /*amsgrad=*/false, /*maximize=*/false, {}, found_inf);
  }
}

std::vector<at::Tensor> FusedUpdater::state() const {
  std::vector all{steps_};
  for (const std::vector<at::Tensor>& slot : slots_) all.insert(all.end(), slot.begin(), slot.end());
  return all;
}

}  // namespace gradmark::aten
