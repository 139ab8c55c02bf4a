#include "worker/step_loop.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/stopping.h"
#include "base/units.h"
#include "machine/load.h"
#include "worker/emulator.h"
#include "worker/pacer.h"
#include "worker/scoring.h"

namespace gradmark {
namespace {

class StepLoop {
 public:
  StepLoop(const StepParts& parts, Result& result)
      : parts_(parts),
        result_(&result),
        settings_(result.settings),
        pacer_(settings_, parts.placement.rank, parts.peers, parts.uplink) {
    if (settings_.emulate) emulator_.emplace(*settings_.emulate);
  }

  void run() {
    const double origin = now();
    warm_up(origin);
    parts_.feed.prepare_window();
    // All ranks open the window together.
    parts_.uplink.gather();
    pacer_.restart();
    if (emulator_) emulator_->restart();
    const LoadMeter load;
    parts_.feed.open_window();
    const double start = now();
    result_->window.warmup_seconds = start - origin;
    measure(origin, start);
    parts_.feed.close_window(log_.total().seconds);
    record_load(load);
    record_totals();
  }

 private:
  void warm_up(double start) {
    int64_t steps = 0;
    const bool pointless = parts_.workload == nullptr && parts_.feed.starts_empty();
    while (!pointless && !pacer_.warm_up_is_over(is_warm(settings_, steps, now() - start), has_fault())) {
      parts_.uplink.progress("warming up");
      compute(parts_.feed.warm_up_batch(), "warm-up step", ++steps);
    }
    result_->window.warmup_steps = steps;
  }

  void measure(double origin, double start) {
    StoppingRule rule(settings_);
    const bool by_epochs = settings_.epochs.has_value();
    const bool scored = settings_.weights && parts_.workload != nullptr && parts_.feed.has_labels();
    for (double step_start = start;;) {
      Step step{.at = step_start - origin};
      const auto fetch = [&] {
        const double asked = now();
        const Batch* batch = parts_.feed.next();
        if (settings_.reads_data()) step.input_wait = now() - asked;
        return batch;
      };
      const Batch* batch = by_epochs ? fetch() : nullptr;
      std::optional<StopReason> stop = rule.check(log_);
      if (by_epochs && batch == nullptr) stop = StopReason::kEpochs;
      result_->window.stopped_by = pacer_.window_is_over(stop, has_fault());
      if (result_->window.stopped_by) return;
      if (!by_epochs) batch = fetch();

      step.samples = batch != nullptr ? batch->count : 0;
      step.loss = compute(batch != nullptr ? *batch : parts_.feed.padding(), "step", log_.total().count + 1);
      if (scored && batch != nullptr) score_.add(parts_.workload->output(), std::span(batch->labels), batch->count);
      pacer_.end_step();
      const double end = now();
      step.seconds = end - std::exchange(step_start, end);
      if (log_.total().count == 0) first_step_ = step;
      log_.add(step);
      parts_.uplink.progress("measuring", rule.progress(log_),
                             static_cast<double>(log_.total().samples) / log_.total().seconds);
    }
  }

  std::optional<double> compute(const Batch& batch, std::string_view kind, int64_t number) {
    if (emulator_) emulator_->work(batch.count);
    if (parts_.workload == nullptr) return std::nullopt;
    inputs_[0] = std::as_bytes(std::span(batch.pixels));
    inputs_[1] = std::as_bytes(std::span(batch.labels));
    const StepOutcome outcome = parts_.workload->step(inputs_);
    if (!result_->window.first_step_seconds) result_->window.first_step_seconds = process_age();

    const auto fault = [&](std::string_view what, std::string_view remedy) {
      result_->reasons.push_back(fmt::format("{} at {} {}; {}", what, kind, number, remedy));
    };
    if (outcome.loss && !std::isfinite(*outcome.loss)) {
      fault(fmt::format("the loss is {}", std::isnan(*outcome.loss) ? "NaN" : "infinite"),
            "lower --learning-rate, or check --weights");
      return std::nullopt;
    }
    if (outcome.gradients_all_zero)
      fault("every gradient is zero", "nothing is being learned; check --weights and the labels");
    if (!outcome.loss &&
        !std::ranges::all_of(parts_.workload->output(), [](float value) { return std::isfinite(value); })) {
      fault("the output is not finite", "check --weights, or use --precision fp32");
    }
    return outcome.loss;
  }

  bool has_fault() const { return !result_->reasons.empty(); }

  void record_load(const LoadMeter& meter) {
    const Load load = meter.since_start();
    result_->telemetry = {.cpu_percent = load.own_percent, .steal_percent = load.stolen_percent};
    // Ranks that share cores would take each other for strangers.
    if (parts_.placement.host.count <= result_->machine.cores)
      result_->telemetry.other_cpu_percent = load.others_percent;
  }

  void record_totals() {
    const Step& total = log_.total();
    result_->steps = log_.steps();
    result_->window.steps = total.count;
    result_->latency_ms = log_.latencies();
    result_->accuracy = score_.accuracy();
    RankFacts& rank = result_->ranks[0];
    rank.steps = total.count;
    rank.samples = total.samples;
    rank.seconds = total.seconds;
    rank.samples_per_second = total.seconds > 0 ? static_cast<double>(total.samples) / total.seconds : 0;
    rank.input_wait = total.input_wait;
    rank.communication_wait = pacer_.own_wait();
    if (parts_.peers != nullptr) result_->communication.exposed_seconds = pacer_.exposed_wait();
    if (emulator_ && total.count > 0) {
      // As in MLPerf Storage, the first step's wait for input is left out: it is the cost of starting.
      const double seconds = total.seconds - (total.count > 1 ? first_step_.input_wait : 0);
      result_->emulation.accelerator_utilization = std::min(1.0, emulator_->busy_seconds() / seconds);
    }
  }

  StepParts parts_;
  Result* result_;
  Case settings_;
  Pacer pacer_;
  std::optional<Emulator> emulator_;
  Inputs inputs_ = Inputs(2);
  StepLog log_;
  Step first_step_;
  Score score_;
};

}  // namespace

void run_steps(const StepParts& parts, Result& result) { StepLoop(parts, result).run(); }

}  // namespace gradmark
