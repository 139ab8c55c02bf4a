#include "engines/torch/weight_update.h"

#include <ATen/ops/stack.h>

#include <algorithm>
#include <ranges>

#include "device/aten.h"
#include "engines/torch/step.h"

namespace gradmark::aten {
namespace {

// Positions in a training step's answer. The last two are there only with loss scaling.
enum Answer : uint8_t { kLoss, kLastGradientIsNotZero, kOverflowed, kScale };

bool has_gradient(const at::Tensor& parameter) { return parameter.grad().defined(); }

}  // namespace

WeightUpdate::WeightUpdate(const EngineSettings& settings, std::vector<at::Tensor> trainable, bool tuned)
    : trainable_(std::move(trainable)),
      other_shards_(settings.strategy.shard == Shard::kNone ? nullptr : settings.peers) {
  if (settings.policy().scales_loss) scaler_.emplace(to_aten(settings.device));
  // Only a fused optimiser can skip a step without asking the host. On a GPU, a careful user asks for it wherever
  // PyTorch has one: AdamW in separate passes moves three times the bytes.
  const OptimizerKind kind = settings.optimizer.kind;
  const bool pytorch_has_fused = kind != OptimizerKind::kRmsProp && kind != OptimizerKind::kAdadelta;
  if (tuned || scaler_ || (!settings.on_cpu() && pytorch_has_fused)) {
    fused_updater_.emplace(settings.optimizer, trainable_);
  } else {
    updater_.emplace(settings.optimizer, trainable_);
  }
}

void WeightUpdate::share(const at::Tensor& flag) const {
  if (other_shards_ == nullptr) return;
  other_shards_->all_reduce_async(on_device({flag.data_ptr<float>(), 1})).wait();
  flag.clamp_max_(1);
}

at::Tensor WeightUpdate::apply(const at::Tensor& loss) {
  const at::Tensor& last = *std::ranges::find_if(trainable_ | std::views::reverse, has_gradient);
  std::vector answer{loss.detach(), last.grad().any().to(at::kFloat)};
  share(answer.back());
  at::Tensor overflowed;
  if (scaler_) {
    overflowed = scaler_->unscale(trainable_);
    share(overflowed);
    scaler_->adjust(overflowed);
    answer.insert(answer.end(), {overflowed, scaler_->value()});
  }
  if (fused_updater_) fused_updater_->update(overflowed);
  if (updater_) updater_->update();
  return at::stack(answer);
}

StepOutcome WeightUpdate::outcome_of(const at::Tensor& answer) const {
  const std::span numbers = floats_of(answer);
  StepOutcome outcome{.loss = numbers[kLoss]};
  // The small bias of the last layer nearly always settles it. Looking at the others waits for the device.
  outcome.gradients_all_zero =
      numbers[kLastGradientIsNotZero] == 0 && std::ranges::none_of(trainable_, [](const at::Tensor& parameter) {
        return has_gradient(parameter) && parameter.grad().any().item<bool>();
      });
  if (scaler_) {
    outcome.skipped = numbers[kOverflowed] != 0;
    outcome.loss_scale = numbers[kScale];
  }
  return outcome;
}

std::vector<std::vector<at::Tensor>> WeightUpdate::slots() const {
  if (updater_) return updater_->slots();
  return fused_updater_ ? fused_updater_->slots() : std::vector<std::vector<at::Tensor>>();
}

StepCounts WeightUpdate::counts() const {
  StepCounts counts;
  if (updater_) counts.updates = updater_->updates();
  if (fused_updater_) counts.updates = fused_updater_->updates();
  if (scaler_) counts = {counts.updates, scaler_->value().item<double>(), scaler_->good_steps()};
  return counts;
}

void WeightUpdate::resume(const StepCounts& counts) {
  if (updater_) updater_->set_updates(counts.updates);
  if (fused_updater_) fused_updater_->set_updates(counts.updates);
  if (scaler_ && counts.loss_scale) scaler_->set(*counts.loss_scale, counts.good_steps);
}

std::vector<at::Tensor> WeightUpdate::state() const {
  std::vector<at::Tensor> all = fused_updater_ ? fused_updater_->state() : std::vector<at::Tensor>();
  if (scaler_) std::ranges::copy(scaler_->state(), std::back_inserter(all));
  return all;
}

}  // namespace gradmark::aten
