#include "worker/step_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "machine/load.h"

namespace gradmark {

Inputs inputs_of(const Batch& batch) {
  return {std::as_bytes(std::span(batch.pixels)), std::as_bytes(std::span(batch.labels))};
}

StepRunner::StepRunner(Workload* workload, Result& result) : workload_(workload), result_(&result) {
  if (result.settings.emulate) emulator_.emplace(*result.settings.emulate);
}

void StepRunner::open_window(bool scored) {
  in_window_ = true;
  scored_ = scored;
  kind_ = "step";
  finished_ = 0;
  if (emulator_) emulator_->restart();
  if (workload_ != nullptr) workload_->start_clock();
}

void StepRunner::close_window() {
  result_->accuracy = score_.accuracy();
  in_window_ = scored_ = false;
  kind_ = "untimed step";
}

void StepRunner::start(const Batch& batch, double input_wait) {
  if (emulator_) emulator_->work(batch.count);
  if (workload_ != nullptr) workload_->start_step(inputs_of(batch));
  started_.push_back(
      {{.input_wait = input_wait, .samples = batch.count}, scored_ ? batch.labels : std::vector<int64_t>()});
}

StepRunner::Finished StepRunner::finish() {
  Started started = std::move(started_.front());
  started_.pop_front();
  ++finished_;
  if (workload_ == nullptr) return {started.step};
  const StepOutcome outcome = workload_->finish_step();
  if (!result_->window.first_step_seconds) result_->window.first_step_seconds = process_age();
  examine(outcome);
  if (scored_) score_.add(workload_->output(), started.labels, static_cast<int>(started.step.samples));
  if (outcome.loss && std::isfinite(*outcome.loss)) started.step.loss = outcome.loss;
  return {started.step, outcome.device};
}

void StepRunner::examine(const StepOutcome& outcome) {
  const auto fault = [&](std::string_view what, std::string_view remedy) {
    // Steps that were already queued behind a bad one say nothing new.
    if (result_->reasons.empty())
      result_->reasons.push_back(fmt::format("{} at {} {}; {}", what, kind_, finished_, remedy));
  };
  if (outcome.loss && !std::isfinite(*outcome.loss)) {
    fault(fmt::format("the loss is {}", std::isnan(*outcome.loss) ? "NaN" : "infinite"),
          "lower --learning-rate, or check --weights");
  }
  if (outcome.gradients_all_zero)
    fault("every gradient is zero", "nothing is being learned; check --weights and the labels");
  if (!outcome.loss && !std::ranges::all_of(workload_->output(), [](float value) { return std::isfinite(value); })) {
    fault("the output is not finite", "check --weights, or use --precision fp32");
  }
  if (!outcome.loss_scale) return;
  if (*outcome.loss_scale < 1)
    fault("the gradients overflow fp16 even unscaled", "lower --learning-rate, or use --precision bf16");
  LossScaling& scaling = result_->loss_scaling;
  scaling.scale = outcome.loss_scale;
  std::optional<int64_t>& skipped = in_window_ ? scaling.skipped_steps : scaling.skipped_untimed_steps;
  skipped = skipped.value_or(0) + (outcome.skipped ? 1 : 0);
}

}  // namespace gradmark
