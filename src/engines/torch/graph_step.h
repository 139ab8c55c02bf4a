#pragma once

#include <optional>

#include "engines/torch/gradient_buckets.h"
#include "engines/torch/graph_executor.h"
#include "engines/torch/weight_update.h"

namespace gradmark::aten {

// A step by ATen's operations and autograd, on any device.
class GraphStep final : public Step {
 public:
  GraphStep(Graph graph, const EngineSettings& settings, DeviceWeights& weights, bool tuned);

  const Graph& graph() const override { return graph_; }
  bool trains() const override { return !trainable_.empty(); }
  at::Tensor run(const std::vector<at::Tensor>& inputs, const Mark& on_phase, const Mark& on_layer) override;
  StepOutcome outcome_of(const at::Tensor& answer) const override;
  std::vector<at::Tensor> state() const override;
  at::Tensor output() const override;
  std::vector<float> parameter(int index) const override;
  std::vector<float> gradient(int index) const override;
  std::vector<StatePiece> state_pieces() const override;
  StepCounts step_counts() const override { return update_ ? update_->counts() : StepCounts(); }
  void resume(int64_t steps, const StepCounts& counts) override;

  GraphExecutor& executor() { return executor_; }

 private:
  Graph graph_;
  float gradient_scale_;
  GraphExecutor executor_;
  std::vector<at::Tensor> trainable_;
  std::optional<WeightUpdate> update_;
  std::optional<GradientBuckets> buckets_;
  at::Tensor output_;
};

// One of these, or a BlockStep if the strategy calls for that.
std::unique_ptr<Step> make_step(const Graph& graph, const EngineSettings& settings, DeviceWeights& weights, bool tuned);

}  // namespace gradmark::aten
