#include "engines/torch/graph_step.h"

#include <ATen/ops/stack.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <ranges>

#include "device/aten.h"

namespace gradmark::aten {
namespace {

// Positions in a training step's answer. The last two are there only with loss scaling.
enum Answer : uint8_t { kLoss, kLastGradientIsNotZero, kOverflowed, kScale };

bool has_gradient(const at::Tensor& parameter) { return parameter.grad().defined(); }

}  // namespace

GraphStep::GraphStep(Graph graph, const EngineSettings& settings, DeviceWeights& weights, bool tuned)
    : graph_(std::move(graph)),
      gradient_scale_(settings.gradient_scale()),
      executor_(graph_, settings, weights, /*fuses=*/tuned && settings.mode != Mode::kTrain) {
  if (settings.mode != Mode::kTrain) return;
  std::ranges::copy_if(executor_.parameters(), std::back_inserter(trainable_), &at::Tensor::requires_grad);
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
  if (settings.peers != nullptr) buckets_.emplace(*settings.peers, trainable_);
}

at::Tensor GraphStep::run(const std::vector<at::Tensor>& inputs, const Mark& on_phase, const Mark& on_layer) {
  output_.reset();
  if (!trains()) {
    const c10::InferenceMode no_autograd;
    return output_ = executor_.forward(inputs, on_layer).output.to(at::kFloat).contiguous();
  }
  for (const at::Tensor& parameter : trainable_) parameter.mutable_grad().reset();
  const auto [output, loss] = executor_.forward(inputs, on_layer);
  output_ = output.detach();
  (scaler_ ? loss.mul(scaler_->value()) : loss).mul(gradient_scale_).backward();
  if (buckets_) {
    if (on_phase) on_phase(Phase::kExchange, {});
    buckets_->finish();
  }
  if (on_phase) on_phase(Phase::kUpdate, {});

  const at::Tensor& last = *std::ranges::find_if(trainable_ | std::views::reverse, has_gradient);
  std::vector answer{loss.detach(), last.grad().any().to(at::kFloat)};
  at::Tensor overflowed;
  if (scaler_) {
    overflowed = scaler_->unscale(trainable_);
    answer.insert(answer.end(), {overflowed, scaler_->value()});
  }
  if (fused_updater_) fused_updater_->update(overflowed);
  if (updater_) updater_->update();
  return at::stack(answer);
}

StepOutcome GraphStep::outcome_of(const at::Tensor& answer) const {
  if (!trains()) return {};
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

std::vector<at::Tensor> GraphStep::state() const {
  if (!trains()) return {};
  std::vector<at::Tensor> all;
  for (const auto& tensors :
       {executor_.parameters(), fused_updater_ ? fused_updater_->state() : std::vector<at::Tensor>(),
        scaler_ ? scaler_->state() : std::vector<at::Tensor>()}) {
    for (const at::Tensor& tensor : tensors) all.push_back(tensor.detach());
  }
  return all;
}

at::Tensor GraphStep::output() const { return on_host(output_); }
std::vector<float> GraphStep::parameter(int index) const { return values_of(executor_.parameters()[index]); }
std::vector<float> GraphStep::gradient(int index) const { return values_of(executor_.parameters()[index].grad()); }

}  // namespace gradmark::aten
