#pragma once

#include "engines/torch/flat_parameters.h"
#include "engines/torch/graph_executor.h"
#include "engines/torch/weight_update.h"

namespace gradmark::aten {

// A training step that takes autograd through one block at a time. That is what lets it shard the weights, recompute
// the activations, and add up the gradients of several batches.
class BlockStep final : public Step {
 public:
  BlockStep(Graph graph, const EngineSettings& settings, const Weights& weights, bool tuned);

  const Graph& graph() const override { return graph_; }
  bool trains() const override { return true; }
  int micro_batches() const override { return settings_.strategy.accumulate; }
  at::Tensor run(const std::vector<at::Tensor>& inputs, const Mark& on_phase, const Mark& on_layer) override;
  StepOutcome outcome_of(const at::Tensor& answer) const override;
  std::vector<at::Tensor> state() const override { throw Error("a step by blocks cannot be captured"); }
  // Of the last micro-batch.
  at::Tensor output() const override { return on_host(output_); }
  std::vector<float> parameter(int index) const override;
  std::vector<float> gradient(int index) const override { return values_of(flat_.gradient_of(index)); }
  std::vector<StatePiece> state_pieces() const override;
  StepCounts step_counts() const override { return update_.counts(); }
  void resume(int64_t steps, const StepCounts& counts) override;

 private:
  // One micro-batch on its way through the blocks.
  struct Pass {
    // By node: what passes between blocks, and its gradient.
    std::map<int, at::Tensor> values, gradients;
    // By block: the two ends of what autograd has recorded.
    std::map<int, std::vector<at::Tensor>> inputs, outputs;
    uint64_t seed = 0;
  };

  void run_together(std::span<Pass> passes, bool is_last, const Mark& on_layer);
  void forward(int number, Pass& pass, bool records, const Mark& on_layer);
  void backward(int number, Pass& pass);

  Graph graph_;
  EngineSettings settings_;
  std::vector<Block> blocks_;
  FlatParameters flat_;
  DeviceWeights weights_;
  GraphExecutor executor_;
  WeightUpdate update_;
  Random random_;
  // The pass that a wait for other ranks interrupts.
  Phase phase_ = Phase::kForward;
  at::Tensor loss_;
  at::Tensor output_;
};

}  // namespace gradmark::aten
