#pragma once

#include "engines/cuda/compiler/compiler.h"
#include "engines/cuda/runtime/executor.h"

namespace gradmark::cuda {

// A graph's step as a compiled plan, on the current device.
class CompiledStep final : public aten::Step {
 public:
  CompiledStep(Graph graph, const EngineSettings& settings, const Weights& weights, SharedConstants& constants);

  const Graph& graph() const override { return graph_; }
  bool trains() const override { return static_cast<bool>(program_.answer); }
  at::Tensor run(const std::vector<at::Tensor>& inputs, const aten::Mark& on_phase,
                 const aten::Mark& on_layer) override;
  StepOutcome outcome_of(const at::Tensor& answer) const override;
  std::optional<double> exchange_wait(const at::Tensor& answer) const override;
  std::vector<at::Tensor> state() const override;
  at::Tensor output() const override;
  std::vector<float> parameter(int index) const override;
  std::vector<float> gradient(int index) const override;
  std::vector<std::string> notes() const override;
  std::vector<StatePiece> state_pieces() const override;
  StepCounts step_counts() const override;
  void resume(int64_t steps, const StepCounts& counts) override;

 private:
  // The trained ones, or the running statistics.
  void load_parameters(const Weights& weights, bool trained);

  Graph graph_;
  bool scales_loss_;
  KernelTarget target_;
  Program program_;
  Executor executor_;
  at::Tensor answer_;
};

}  // namespace gradmark::cuda
