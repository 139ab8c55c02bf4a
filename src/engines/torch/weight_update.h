#pragma once

#include <optional>

#include "engines/engine.h"
#include "engines/torch/fused_updater.h"
#include "engines/torch/grad_scaler.h"
#include "engines/torch/updater.h"

namespace gradmark::aten {

// The end of a training step: loss scaling, the optimiser, and the few numbers that the host is told.
class WeightUpdate {
 public:
  WeightUpdate(const EngineSettings& settings, std::vector<at::Tensor> trainable, bool tuned);

  // What the backward pass starts from.
  at::Tensor scaled(const at::Tensor& loss) const { return scaler_ ? loss.mul(scaler_->value()) : loss; }
  // Once the tensors have their gradients. Returns the step's answer.
  at::Tensor apply(const at::Tensor& loss);
  StepOutcome outcome_of(const at::Tensor& answer) const;
  std::vector<at::Tensor> state() const;
  // For each of the optimiser's slots, a tensor for each trainable one.
  std::vector<std::vector<at::Tensor>> slots() const;
  StepCounts counts() const;
  void resume(const StepCounts& counts);

 private:
  // Turns a flag of 0 or 1 into that of any rank that has another shard.
  void share(const at::Tensor& flag) const;

  std::vector<at::Tensor> trainable_;
  Collectives* other_shards_;
  std::optional<GradScaler> scaler_;
  std::optional<Updater> updater_;
  std::optional<FusedUpdater> fused_updater_;
};

}  // namespace gradmark::aten
