#include "worker/steps/model_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/contains.h"
#include "machine/load.h"
#include "results/step_log.h"

namespace gradmark {
namespace {

// A large output is sampled, or the host would hold a GPU back. What is not finite spreads through a network.
bool looks_finite(std::span<const float> values) {
  const size_t stride = (values.size() >> 16) | 1U;
  for (size_t i = 0; i < values.size(); i += stride) {
    if (!std::isfinite(values[i])) return false;
  }
  return true;
}

}  // namespace

ModelRunner::ModelRunner(Workload& workload, const Case& settings, bool has_labels)
    : workload_(&workload),
      settings_(&settings),
      scores_(settings.training.training_accuracy ||
              (settings.weights && has_labels && settings.strategy().accumulate == 1)) {
  const bool one_at_a_time =
      settings.serving.scenario == Scenario::kSingleStream || settings.training.training_accuracy;
  if (!one_at_a_time) depth_ = workload.depth();
}

void ModelRunner::open_window() {
  in_window_ = true;
  kind_ = "step";
  finished_ = 0;
  workload_->start_clock();
}

void ModelRunner::close_window() {
  in_window_ = false;
  kind_ = "untimed step";
}

void ModelRunner::report(Measurements& measured) {
  const auto mean_ms = [](const TokenTimes& times) {
    const auto count = static_cast<double>(times.percentiles.count());
    return count > 0 ? std::optional(1000 * times.seconds / count) : std::nullopt;
  };
  measured.generation = {mean_ms(first_tokens_), latencies_of(first_tokens_.percentiles), mean_ms(later_tokens_),
                         latencies_of(later_tokens_.percentiles)};
  if (!settings_->training.until_accuracy) measured.accuracy = score_.accuracy();
  measured.loss_scaling = loss_scaling_;
  if (const double passes = experts_.passes - experts_before_.passes; passes > 0) {
    measured.experts = {(experts_.imbalance - experts_before_.imbalance) / passes,
                        (experts_.idle - experts_before_.idle) / passes};
  }
  if (!measured.window.first_step_seconds) measured.window.first_step_seconds = first_step_seconds_;
  if (measured.queue.busy_share) measured.queue.captured = workload_->is_captured();
  if (fault_ && !contains(measured.reasons, *fault_)) measured.reasons.insert(measured.reasons.begin(), *fault_);
  for (const Diagnostic& warning : workload_->warnings()) {
    if (!contains(measured.warnings, warning)) measured.warnings.push_back(warning);
  }
  for (const std::string& note : workload_->notes()) {
    if (!contains(measured.notes, note)) measured.notes.push_back(note);
  }
}

void ModelRunner::start(const StepBatch& batch, double input_wait) {
  batch.start_on(*workload_);
  started_.push_back({{.input_wait = input_wait, .samples = batch.units}});
  if (scores_ && in_window_) std::ranges::copy(labels_of(batch), std::back_inserter(started_.back().labels));
}

StepRunner::Finished ModelRunner::finish() {
  Started started = std::move(started_.front());
  started_.pop_front();
  ++finished_;

  const StepOutcome outcome = workload_->finish_step();
  if (!first_step_seconds_) first_step_seconds_ = process_age();
  examine(outcome);
  if (in_window_) time_tokens(outcome.token_seconds);
  if (in_window_) experts_ = outcome.experts;
  if (!in_window_ && experts_.passes == 0) experts_before_ = outcome.experts;
  if (scores_ && in_window_) {
    TopKCounter score;
    score.add(workload_->output(), started.labels, started.step.samples);
    score_ += score;
    if (settings_->training.training_accuracy) {
      started.step.top1 = score.accuracy().top1;
      started.step.top5 = score.accuracy().top5;
    }
  }
  if (outcome.loss && std::isfinite(*outcome.loss)) started.step.loss = outcome.loss;
  return {started.step, outcome.device};
}

// The requests of a step get each token together, so they count as one.
void ModelRunner::time_tokens(const std::vector<double>& seconds) {
  for (size_t i = 0; i < seconds.size(); ++i) {
    TokenTimes& times = i == 0 ? first_tokens_ : later_tokens_;
    times.percentiles.add(seconds[i]);
    times.seconds += seconds[i];
  }
}

void ModelRunner::examine(const StepOutcome& outcome) {
  const auto fault = [&](std::string_view what, std::string_view remedy) {
    // Steps that were already queued behind a bad one say nothing new.
    if (!fault_) fault_ = {fmt::format("{} at {} {}", what, kind_, finished_), std::string(remedy)};
  };
  if (outcome.loss && !std::isfinite(*outcome.loss)) {
    fault(fmt::format("the loss is {}", std::isnan(*outcome.loss) ? "NaN" : "infinite"),
          "lower --learning-rate, or check --weights");
  }
  if (outcome.gradients_all_zero)
    fault("every gradient is zero", "nothing is being learned; check --weights and the labels");
  if (!outcome.loss && !looks_finite(workload_->output())) {
    fault("the output is not finite", "check --weights, or use --precision fp32");
  }
  if (!outcome.loss_scale) return;
  if (*outcome.loss_scale < 1)
    fault("the gradients overflow fp16 even unscaled", "lower --learning-rate, or use --precision bf16");
  LossScaling& scaling = loss_scaling_;
  scaling.scale = outcome.loss_scale;
  std::optional<int64_t>& skipped = in_window_ ? scaling.skipped_steps : scaling.skipped_untimed_steps;
  skipped = skipped.value_or(0) + (outcome.skipped ? 1 : 0);
}

}  // namespace gradmark
