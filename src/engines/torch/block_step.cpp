#include "engines/torch/block_step.h"

#include <ATen/Context.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include "engines/torch/state_pieces.h"

namespace gradmark::aten {

BlockStep::BlockStep(Graph graph, const EngineSettings& settings, const Weights& weights, bool tuned)
    : graph_(std::move(graph)),
      settings_(settings),
      blocks_(blocks_of(graph_)),
      flat_(graph_, blocks_, settings, weights),
      weights_{weights, flat_.views()},
      executor_(graph_, settings, weights_, /*fuses=*/false),
      update_(settings, flat_.owned(), tuned),
      random_{settings.seed} {}

at::Tensor BlockStep::run(const std::vector<at::Tensor>& inputs, const Mark& on_phase, const Mark& on_layer) {
  std::vector<Pass> passes(micro_batches());
  for (int64_t batch = 0; Pass& pass : passes) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t samples = graph_.nodes[graph_.inputs[i]].shape[0];
      pass.values[graph_.inputs[i]] = inputs[i].narrow(0, batch * samples, samples);
    }
    pass.seed = random_.next();
    ++batch;
  }
  loss_.reset();
  if (settings_.peers != nullptr) settings_.peers->begin_step();
  flat_.begin_step([&](bool begins) {
    if (on_phase) on_phase(begins ? Phase::kExchange : phase_, {});
  });
  const size_t together = settings_.strategy.batches_in_flight();
  for (size_t first = 0; first < passes.size(); first += together)
    run_together(std::span(passes).subspan(first, together), first + together == passes.size(), on_layer);
  flat_.finish_reducing();
  if (settings_.peers != nullptr) settings_.peers->end_step();
  if (on_phase) on_phase(Phase::kUpdate, {});
  return update_.apply(loss_);
}

void BlockStep::run_together(std::span<Pass> passes, bool is_last, const Mark& on_layer) {
  const bool recomputes = settings_.strategy.recompute;
  const int head = static_cast<int>(blocks_.size()) - 1;
  phase_ = Phase::kForward;
  for (int number = 0; number < head; ++number) {
    flat_.gather(number);
    flat_.prefetch(number + 1);
    for (Pass& pass : passes) forward(number, pass, /*records=*/!recomputes, on_layer);
  }
  phase_ = Phase::kBackward;
  for (int number = head; number >= 0; --number) {
    if (!blocks_[number].needs_gradient) continue;
    flat_.gather(number);
    if (number > 0 && blocks_[number - 1].needs_gradient) flat_.prefetch(number - 1);
    for (Pass& pass : passes) {
      // The head's logits are large, so only one batch's exist at a time.
      if (recomputes || number == head) forward(number, pass, /*records=*/true, on_layer);
      backward(number, pass);
      flat_.collect(number);
    }
    if (is_last) flat_.reduce(number);
  }
  for (Pass& pass : passes) pass = {};
}

void BlockStep::forward(int number, Pass& pass, bool records, const Mark& on_layer) {
  const Block& block = blocks_[number];
  // So that dropout falls the same way the second time.
  at::manual_seed(Random{pass.seed, static_cast<uint64_t>(number)}.next());
  const c10::AutoGradMode mode(records);
  std::vector<at::Tensor> values(graph_.nodes.size());
  for (const int id : block.inputs) {
    values[id] = pass.values.at(id).detach().set_requires_grad(records && graph_.nodes[id].needs_gradient);
    if (records) pass.inputs[number].push_back(values[id]);
  }
  const bool is_repeated = pass.values.contains(block.outputs.at(0));
  executor_.forward(block, values, on_layer, is_repeated);
  for (const int id : block.outputs) {
    if (!is_repeated) pass.values[id] = values[id].detach();
    if (records) pass.outputs[number].push_back(values[id]);
  }
  if (settings_.keeps_output && values[graph_.output].defined()) output_ = values[graph_.output].detach();
}

void BlockStep::backward(int number, Pass& pass) {
  const Block& block = blocks_[number];
  const std::vector<at::Tensor> outputs = std::move(pass.outputs[number]);
  std::vector<at::Tensor> roots;
  std::vector<at::Tensor> gradients;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const int id = block.outputs[i];
    pass.values.erase(id);
    if (id == graph_.loss) {
      const at::Tensor share = outputs[i].div(micro_batches());
      loss_ = loss_.defined() ? loss_.add(share.detach()) : share.detach();
      roots.push_back(update_.scaled(share).mul(settings_.gradient_scale()));
      gradients.emplace_back();
    } else if (const auto gradient = pass.gradients.extract(id)) {
      roots.push_back(outputs[i]);
      gradients.push_back(gradient.mapped());
    }
  }
  torch::autograd::backward(roots, gradients);
  const std::vector<at::Tensor> inputs = std::move(pass.inputs[number]);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].grad().defined()) continue;
    at::Tensor& sum = pass.gradients[block.inputs[i]];
    sum = sum.defined() ? sum.add(inputs[i].grad()) : inputs[i].grad();
  }
}

StepOutcome BlockStep::outcome_of(const at::Tensor& answer) const {
  StepOutcome outcome = update_.outcome_of(answer);
  outcome.experts = executor_.expert_load();
  return outcome;
}

std::vector<StatePiece> BlockStep::state_pieces() const {
  std::vector<StatePiece> pieces = flat_.state_pieces(update_.slots());
  for (int index = 0; index < std::ssize(graph_.parameters); ++index) {
    const Parameter& parameter = graph_.parameters[index];
    if (!parameter.trainable && !parameter.frozen)
      pieces.push_back(whole_piece(index, std::nullopt, executor_.parameters()[index]));
  }
  return pieces;
}

void BlockStep::resume(int64_t steps, const StepCounts& counts) {
  random_.skip(steps * micro_batches());
  update_.resume(counts);
}

std::vector<float> BlockStep::parameter(int index) const {
  const at::Tensor whole = flat_.value_of(index);
  return values_of(whole.defined() ? whole : executor_.parameters()[index]);
}

}  // namespace gradmark::aten
