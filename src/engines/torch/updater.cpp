#include "engines/torch/updater.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_addcdiv.h>
#include <ATen/ops/_foreach_addcmul.h>
#include <ATen/ops/_foreach_div.h>
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_sqrt.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>

#include <array>
#include <cmath>

namespace gradmark::aten {

Updater::Updater(const Optimizer& optimizer, std::vector<at::Tensor> parameters)
    : optimizer_(optimizer), parameters_(std::move(parameters)), slots_(optimizer.slots()) {
  for (Tensors& slot : slots_) {
    for (const at::Tensor& parameter : parameters_) slot.push_back(at::zeros_like(parameter.detach()));
  }
}

void Updater::update() {
  const c10::NoGradGuard no_autograd;
  ++steps_;
  // A GPU wants few launches. A CPU wants each tensor finished while it is in cache.
  const size_t group = parameters_.front().is_cpu() ? 1 : parameters_.size();
  for (size_t first = 0; first < parameters_.size(); first += group) {
    Tensors weights;
    Tensors gradients;
    std::array<Tensors, 2> state;
    for (size_t i = first; i < first + group; ++i) {
      if (!parameters_[i].grad().defined()) continue;
      weights.push_back(parameters_[i]);
      gradients.push_back(parameters_[i].grad());
      for (size_t slot = 0; slot < slots_.size(); ++slot) state.at(slot).push_back(slots_[slot][i]);
    }
    if (weights.empty()) continue;

    if (optimizer_.kind == OptimizerKind::kAdamW) {
      at::_foreach_mul_(weights, 1 - optimizer_.learning_rate * optimizer_.weight_decay);
    } else if (optimizer_.weight_decay != 0) {
      gradients = at::_foreach_add(gradients, weights, optimizer_.weight_decay);
    }
    if (optimizer_.is_adam()) {
      adam(weights, gradients, state[0], state[1]);
    } else if (optimizer_.kind == OptimizerKind::kRmsProp) {
      rmsprop(weights, gradients, state[0]);
    } else if (optimizer_.kind == OptimizerKind::kAdadelta) {
      adadelta(weights, gradients, state[0], state[1]);
    } else {
      descend(weights, std::move(gradients), state[0]);
    }
  }
}

void Updater::descend(const Tensors& weights, Tensors gradients, const Tensors& velocity) const {
  if (optimizer_.kind != OptimizerKind::kSgd) {
    at::_foreach_mul_(velocity, optimizer_.momentum);
    at::_foreach_add_(velocity, gradients);
    gradients = optimizer_.kind == OptimizerKind::kNesterov ? at::_foreach_add(gradients, velocity, optimizer_.momentum)
                                                            : velocity;
  }
  at::_foreach_add_(weights, gradients, -optimizer_.learning_rate);
}

void Updater::adam(const Tensors& weights, const Tensors& gradients, const Tensors& mean, const Tensors& square) const {
  at::_foreach_lerp_(mean, gradients, 1 - optimizer_.beta1);
  at::_foreach_mul_(square, optimizer_.beta2);
  at::_foreach_addcmul_(square, gradients, gradients, 1 - optimizer_.beta2);
  const Tensors spread = at::_foreach_sqrt(square);
  at::_foreach_div_(spread, std::sqrt(1 - std::pow(optimizer_.beta2, steps_)));
  at::_foreach_add_(spread, optimizer_.epsilon);
  at::_foreach_addcdiv_(weights, mean, spread, -optimizer_.learning_rate / (1 - std::pow(optimizer_.beta1, steps_)));
}

void Updater::adadelta(const Tensors& weights, const Tensors& gradients, const Tensors& square,
                       const Tensors& moved) const {
  at::_foreach_mul_(square, optimizer_.rms_decay);
  at::_foreach_addcmul_(square, gradients, gradients, 1 - optimizer_.rms_decay);
  const Tensors steps = at::_foreach_add(moved, kAdadeltaEpsilon);
  at::_foreach_div_(steps, at::_foreach_add(square, kAdadeltaEpsilon));
  at::_foreach_sqrt_(steps);
  at::_foreach_mul_(steps, gradients);
  at::_foreach_mul_(moved, optimizer_.rms_decay);
  at::_foreach_addcmul_(moved, steps, steps, 1 - optimizer_.rms_decay);
  at::_foreach_add_(weights, steps, -optimizer_.learning_rate);
}

void Updater::rmsprop(const Tensors& weights, const Tensors& gradients, const Tensors& square) const {
  at::_foreach_mul_(square, optimizer_.rms_decay);
  at::_foreach_addcmul_(square, gradients, gradients, 1 - optimizer_.rms_decay);
  const Tensors spread = at::_foreach_sqrt(square);
  at::_foreach_add_(spread, optimizer_.epsilon);
  at::_foreach_addcdiv_(weights, gradients, spread, -optimizer_.learning_rate);
}

}  // namespace gradmark::aten
