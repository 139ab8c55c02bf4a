#include "engines/cuda/runtime/compiled_step.h"

#include <ATen/ops/from_blob.h>
#include <fmt/format.h>

#include <cmath>

#include "device/aten.h"
#include "engines/torch/device_weights.h"
#include "engines/torch/state_pieces.h"
#include "graph/synthetic.h"

namespace gradmark::cuda {

CompiledStep::CompiledStep(Graph graph, const EngineSettings& settings, const Weights& weights,
                           SharedConstants& constants)
    : graph_(std::move(graph)),
      scales_loss_(settings.policy().scales_loss),
      target_(kernel_target()),
      program_(compile(graph_, settings, weights, target_.multiprocessors)),
      executor_(program_.plan, settings, fmt::format("{} {}", target_.name, target_.multiprocessors), constants),
      answer_(executor_.view(trains() ? program_.answer : program_.output).flatten()) {
  if (trains()) {
    load_parameters(weights, /*trained=*/true);
    for (const Trained& flat : program_.flats) {
      const at::Tensor values = executor_.view(flat.value);
      if (settings.peers != nullptr)
        settings.peers->broadcast(on_device({values.data_ptr<float>(), values.data_ptr<float>() + values.numel()}));
      if (!flat.narrow.starts_as(flat.value)) executor_.view(flat.narrow).copy_(values);
    }
  }
  // A GPU's speed depends on the values, since they decide the power that it draws.
  executor_.tune([&] {
    SyntheticInputs synthetic(graph_, Random{0});
    std::vector<at::Tensor> inputs = wrap(synthetic.next());
    for (at::Tensor& input : inputs) input = input.to(to_aten(settings.device));
    return inputs;
  });
  if (trains()) load_parameters(weights, /*trained=*/false);
}

void CompiledStep::load_parameters(const Weights& weights, bool trained) {
  for (size_t index = 0; index < graph_.parameters.size(); ++index) {
    const Parameter& parameter = graph_.parameters[index];
    if (parameter.trainable != trained) continue;
    const at::Tensor target = executor_.view(program_.parameters[index].value, parameter.shape);
    target.copy_(aten::starting_values(weights, parameter, target.options()));
  }
}

at::Tensor CompiledStep::run(const std::vector<at::Tensor>& inputs, const aten::Mark& on_phase,
                             const aten::Mark& on_layer) {
  const Action* last = nullptr;
  executor_.run(inputs, [&](const Action& action) {
    const bool is_new = last == nullptr || last->phase != action.phase || last->nodes != action.nodes;
    const aten::Mark& mark = action.nodes.empty() ? on_phase : on_layer;
    if (is_new && mark) mark(action.phase, action.nodes);
    last = &action;
  });
  return answer_;
}

StepOutcome CompiledStep::outcome_of(const at::Tensor& answer) const {
  if (!trains()) return {};
  const std::span numbers = aten::floats_of(answer);
  return {.loss = numbers[kernels::kLoss],
          .gradients_all_zero = numbers[kernels::kHasGradient] == 0,
          .skipped = numbers[kernels::kOverflowed] != 0,
          .loss_scale = scales_loss_ ? std::optional<double>(numbers[kernels::kNextScale]) : std::nullopt};
}

std::optional<double> CompiledStep::exchange_wait(const at::Tensor& answer) const {
  return trains() ? aten::floats_of(answer)[kernels::kExchangeWait] : 0;
}

std::vector<at::Tensor> CompiledStep::state() const {
  std::vector<at::Tensor> all;
  for (const auto& entry : program_.plan.persistents()) all.push_back(executor_.view(entry.second));
  return all;
}

at::Tensor CompiledStep::output() const { return aten::on_host(executor_.view(program_.output)); }

std::vector<float> CompiledStep::parameter(int index) const {
  return aten::values_of(executor_.view(program_.parameters.at(index).value, graph_.parameters[index].shape));
}

// The optimiser unscales the gradients as it reads them, and leaves them as they are.
std::vector<float> CompiledStep::gradient(int index) const {
  std::vector<float> values =
      aten::values_of(executor_.view(program_.parameters.at(index).gradient, graph_.parameters[index].shape));
  const float scale = aten::values_of(answer_)[kernels::kScaleUsed];
  for (float& value : values) value /= scale;
  return values;
}

std::vector<StatePiece> CompiledStep::state_pieces() const {
  std::vector<StatePiece> pieces;
  for (int index = 0; index < std::ssize(program_.parameters); ++index) {
    const Parameter& parameter = graph_.parameters[index];
    if (parameter.frozen) continue;
    const Tensor& value = program_.parameters[index].value;
    pieces.push_back(aten::whole_piece(index, std::nullopt, executor_.view(value, parameter.shape)));
    for (const Trained& flat : program_.flats) {
      // A slot has the layout of the values.
      for (int slot = 0; slot < 2 && flat.value.buffer.id == value.buffer.id && flat.slots.at(slot); ++slot) {
        Tensor own = value;
        own.buffer.id = flat.slots.at(slot).buffer.id;
        pieces.push_back(aten::whole_piece(index, slot, executor_.view(own, parameter.shape)));
      }
    }
  }
  return pieces;
}

StepCounts CompiledStep::step_counts() const {
  kernels::StepState state{};
  at::from_blob(&state, {1, sizeof(state)}, at::kByte).copy_(executor_.view(program_.state));
  return {state.updates, scales_loss_ ? std::optional(std::ldexp(65536.0, -state.halvings)) : std::nullopt,
          state.good_steps};
}

void CompiledStep::resume(int64_t steps, const StepCounts& counts) {
  kernels::StepState state{.halvings = -std::ilogb(counts.loss_scale.value_or(65536) / 65536),
                           .good_steps = static_cast<int>(counts.good_steps),
                           .updates = static_cast<int>(counts.updates),
                           .steps = static_cast<unsigned>(steps)};
  executor_.view(program_.state).copy_(at::from_blob(&state, {1, sizeof(state)}, at::kByte));
  for (const Trained& flat : program_.flats) {
    if (!flat.narrow.starts_as(flat.value)) executor_.view(flat.narrow).copy_(executor_.view(flat.value));
  }
}

std::vector<std::string> CompiledStep::notes() const {
  if (executor_.choices() == 0) return {};
  return {fmt::format("cuDNN also does {} in {} of {} convolutions",
                      trains() ? "the batch norm's statistics" : "the bias, add and ReLU", executor_.fused(),
                      executor_.choices())};
}

}  // namespace gradmark::cuda
