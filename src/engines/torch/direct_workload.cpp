#include "engines/torch/graph_step.h"
#include "engines/torch/state_pieces.h"
#include "engines/torch/workloads.h"

namespace gradmark::aten {
namespace {

class DirectWorkload final : public Workload {
 public:
  DirectWorkload(const Graph& graph, const EngineSettings& settings, DeviceWeights& weights)
      : step_(make_step(graph, settings, weights, /*tuned=*/false)) {}

  void start_step(const Inputs& inputs) override {
    output_.reset();
    answer_ = step_->run(step_->wrap(inputs), {}, {});
  }
  StepOutcome finish_step() override { return step_->outcome_of(answer_); }
  std::vector<ProfileSpan> profile(const Inputs& inputs) override { return step_->profile(step_->wrap(inputs)); }

  std::span<const float> output() override {
    if (!output_.defined()) output_ = step_->output();
    return floats_of(output_);
  }
  std::vector<float> parameter(int index) override { return step_->parameter(index); }
  std::vector<float> gradient(int index) override { return step_->gradient(index); }

  std::vector<StatePiece> state_pieces() override { return step_->state_pieces(); }
  StepCounts step_counts() override {
    StepCounts counts = step_->step_counts();
    counts.generator = generator_state(at::kCPU);
    return counts;
  }
  void resume(int64_t steps, const StepCounts& counts) override {
    step_->resume(steps, counts);
    set_generator_state(at::kCPU, counts.generator);
  }

 private:
  std::unique_ptr<Step> step_;
  at::Tensor answer_;
  at::Tensor output_;
};

}  // namespace

std::unique_ptr<Workload> direct_workload(const Graph& graph, const EngineSettings& settings, DeviceWeights& weights) {
  return std::make_unique<DirectWorkload>(graph, settings, weights);
}

}  // namespace gradmark::aten
