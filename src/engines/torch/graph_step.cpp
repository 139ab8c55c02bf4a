#include "engines/torch/graph_step.h"

#include <c10/core/InferenceMode.h>

#include <algorithm>

#include "engines/torch/block_step.h"
#include "engines/torch/state_pieces.h"

namespace gradmark::aten {

GraphStep::GraphStep(Graph graph, const EngineSettings& settings, DeviceWeights& weights, bool tuned)
    : graph_(std::move(graph)),
      gradient_scale_(settings.gradient_scale()),
      executor_(graph_, settings, weights, /*fuses=*/tuned && settings.mode != Mode::kTrain) {
  if (settings.mode != Mode::kTrain) return;
  std::ranges::copy_if(executor_.parameters(), std::back_inserter(trainable_), &at::Tensor::requires_grad);
  update_.emplace(settings, trainable_, tuned);
  if (settings.peers != nullptr) buckets_.emplace(*settings.peers, trainable_);
}

at::Tensor GraphStep::run(const std::vector<at::Tensor>& inputs, const Mark& on_phase, const Mark& on_layer) {
  output_.reset();
  if (!update_) {
    const c10::InferenceMode no_autograd;
    return output_ = executor_.forward(inputs, on_layer).output.to(at::kFloat).contiguous();
  }
  for (const at::Tensor& parameter : trainable_) parameter.mutable_grad().reset();
  const auto [output, loss] = executor_.forward(inputs, on_layer);
  output_ = output.detach();
  update_->scaled(loss).mul(gradient_scale_).backward();
  if (buckets_) {
    if (on_phase) on_phase(Phase::kExchange, {});
    buckets_->finish();
  }
  if (on_phase) on_phase(Phase::kUpdate, {});
  return update_->apply(loss);
}

StepOutcome GraphStep::outcome_of(const at::Tensor& answer) const {
  StepOutcome outcome = update_ ? update_->outcome_of(answer) : StepOutcome();
  outcome.experts = executor_.expert_load();
  return outcome;
}

std::vector<at::Tensor> GraphStep::state() const {
  if (!update_) return {};
  std::vector<at::Tensor> all = update_->state();
  for (const at::Tensor& parameter : executor_.parameters()) all.push_back(parameter.detach());
  return all;
}

at::Tensor GraphStep::output() const { return on_host(output_); }
std::vector<float> GraphStep::parameter(int index) const { return values_of(executor_.parameters()[index]); }
std::vector<float> GraphStep::gradient(int index) const { return values_of(executor_.parameters()[index].grad()); }

std::vector<StatePiece> GraphStep::state_pieces() const {
  std::vector<StatePiece> pieces;
  if (!update_) return pieces;
  const std::vector<std::vector<at::Tensor>> slots = update_->slots();
  for (int index = 0, trained = 0; index < std::ssize(graph_.parameters); ++index) {
    const Parameter& parameter = graph_.parameters[index];
    if (!parameter.frozen) pieces.push_back(whole_piece(index, std::nullopt, executor_.parameters()[index]));
    if (!parameter.trainable) continue;
    for (int slot = 0; slot < std::ssize(slots); ++slot)
      pieces.push_back(whole_piece(index, slot, slots[slot][trained]));
    ++trained;
  }
  return pieces;
}

void GraphStep::resume(int64_t /*steps*/, const StepCounts& counts) {
  if (update_) update_->resume(counts);
}

std::unique_ptr<Step> make_step(const Graph& graph, const EngineSettings& settings, DeviceWeights& weights,
                                bool tuned) {
  if (settings.strategy.is_plain()) return std::make_unique<GraphStep>(graph, settings, weights, tuned);
  return std::make_unique<BlockStep>(graph, settings, weights.source, tuned);
}

}  // namespace gradmark::aten
