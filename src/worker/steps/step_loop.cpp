#include "worker/steps/step_loop.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/statistics/stopping.h"
#include "results/json.h"
#include "worker/steps/step_runner.h"
#include "worker/steps/stop_coordinator.h"
#include "worker/telemetry/sampler.h"

namespace gradmark {
namespace {

// A device that ends a step this soon after the host has queued it was waiting for the host. As a share of the step.
constexpr double kShortBacklog = 0.1;

class StepLoop {
 public:
  StepLoop(const ResolvedCase& resolved, RankResources& rank, InputFeed& feed, StepRunner& runner,
           const LoopExtras& extras)
      : resolved_(&resolved),
        settings_(resolved.settings),
        channel_(&rank.channel),
        peers_(rank.peers.get()),
        feed_(&feed),
        runner_(&runner),
        goal_(extras.goal),
        saver_(extras.saver),
        steps_taken_(extras.earlier_steps),
        measured_(resolved.no_measurements()),
        stop_(settings_, resolved.placement.rank, peers_, rank.channel),
        sampler_(resolved) {}

  Measurements run() {
    warm_up();
    keep_load_until_all_tenants("are warm");
    feed_->prepare_window();
    // All ranks open the window together.
    channel_->gather();
    stop_.open_window(runner_->has_fault());
    sampler_.open_window();
    feed_->open_window();
    runner_->open_window();
    last_end_ = now();
    measured_.window.warmup_seconds = last_end_ - sampler_.origin();
    measure();
    runner_->close_window();
    sampler_.close_window();
    feed_->close_window(measured_.window.warmup_seconds.value_or(0), log_.total().seconds);
    if (stop_.close_window(runner_->has_fault())) measured_.window.stopped_by = StopReason::kFault;
    record_totals();
    if (goal_ != nullptr) goal_->conclude(log_.total(), measured_.window.stopped_by == StopReason::kFault, measured_);
    keep_load_until_all_tenants("have finished");
    feed_->stop();
    feed_->report(measured_);
    runner_->report(measured_);
    return std::move(measured_);
  }

 private:
  void start(const StepBatch& batch, double input_wait = 0) {
    runner_->start(batch, input_wait);
    ++unfinished_;
    ++steps_taken_;
  }

  StepRunner::Finished finish() {
    --unfinished_;
    return runner_->finish();
  }

  bool is_full() const { return unfinished_ >= runner_->depth(); }
  // Returns how many steps that took.
  int64_t run_untimed(const std::string& phase, const std::function<bool(int64_t started)>& is_over) {
    int64_t steps = 0;
    for (; !is_over(steps); ++steps) {
      channel_->progress(phase);
      start(feed_->untimed());
      if (is_full()) finish();
    }
    while (unfinished_ > 0) finish();
    return steps;
  }

  void warm_up() {
    const bool pointless = !settings_.computes() && feed_->starts_empty();
    measured_.window.warmup_steps = run_untimed("warming up", [&](int64_t steps) {
      return pointless ||
             stop_.warm_up_is_over(is_warm(settings_, steps, now() - sampler_.origin()), runner_->has_fault());
    });
  }

  // No tenant's window opens before all are at work, and none stops work before all windows have closed.
  void keep_load_until_all_tenants(const std::string& state) {
    const GroupIndex& tenants = resolved_->placement.tenant;
    if (tenants.count == 1) return;
    const auto key = [&](int tenant) { return fmt::format("tenants/{}/{}", state, tenant); };
    channel_->set(key(tenants.index), "");
    run_untimed("keeping the load on until all tenants " + state, [&](int64_t /*steps*/) {
      int there = 0;
      for (int tenant = 0; tenant < tenants.count; ++tenant) there += channel_->peek(key(tenant)) ? 1 : 0;
      return there == tenants.count || runner_->has_fault();
    });
  }

  void measure() {
    StoppingRule rule(settings_);
    const bool by_epochs = settings_.length.epochs.has_value();
    while (true) {
      double input_wait = 0;
      const auto fetch = [&] {
        const double asked = now();
        std::optional<StepBatch> batch = feed_->next();
        if (settings_.reads_data()) input_wait = now() - asked;
        return batch;
      };
      if (has_learned()) {
        measured_.window.stopped_by = StopReason::kAccuracy;
        break;
      }
      std::optional<StepBatch> batch = by_epochs ? fetch() : std::nullopt;
      std::optional<StopReason> stop = rule.check(log_, unfinished_);
      if (by_epochs && !batch) stop = StopReason::kEpochs;
      measured_.window.stopped_by = stop_.window_is_over(stop, runner_->has_fault());
      if (measured_.window.stopped_by) break;
      // Emulated accelerators have no gradients to wait for, but must keep in step as real ones do.
      if (peers_ != nullptr && !settings_.computes()) peers_->barrier();
      if (!by_epochs) batch = fetch();

      start(batch ? *batch : feed_->padding(), input_wait);
      const bool saves = saver_ != nullptr && saver_->is_due(log_.total().count + unfinished_);
      if (!is_full() && !saves) continue;
      while (saves && unfinished_ > 1) log_step();
      log_step(saves);
      channel_->progress("measuring", rule.progress(log_),
                         static_cast<double>(log_.total().samples) / log_.total().seconds);
    }
    while (unfinished_ > 0) log_step();
  }

  // The clock stands still meanwhile.
  bool has_learned() {
    if (goal_ == nullptr || !goal_->is_due(log_.total().count + unfinished_)) return false;
    while (unfinished_ > 0) log_step();
    const bool is_over = goal_->evaluate(log_.total());

    last_end_ = now();
    return is_over;
  }

  // A checkpoint's stall is a part of the step before it.
  void log_step(bool saves = false) {
    auto [step, device] = finish();
    step.at = measured_.window.warmup_seconds.value_or(0) + log_.total().seconds;
    const double end = now();
    step.seconds = end - std::exchange(last_end_, end);
    double exchange_wait = peers_ != nullptr ? peers_->take_wait() : 0;
    if (device) {
      // The host's waits cost only what the device then stood idle.
      const double idle = std::max(0.0, device->seconds - device->busy);
      step.seconds = device->seconds;
      step.input_wait = std::min(step.input_wait, idle);
      exchange_wait = device->exchange_wait + std::min(exchange_wait, idle - step.input_wait);
      device_busy_ += device->busy;
      if (device->backlog < kShortBacklog * device->busy)
        device_starved_ += step.seconds - step.input_wait - exchange_wait;
    }
    if (saver_ != nullptr) saver_->note_step(step.seconds);
    if (saves) {
      step.seconds += saver_->save(steps_taken_, feed_->position(), !runner_->has_fault());
      last_end_ = now();
    }
    stop_.end_step(step.seconds, exchange_wait);

    log_.add(step);
    if (settings_.streams_steps && resolved_->placement.rank == 0) channel_->send(msg::StepDone{step});
  }

  void record_totals() {
    sampler_.report(measured_);
    // Ranks that share cores would take each other for strangers.
    if (!settings_.tenant && resolved_->placement.host.count > resolved_->machine.cores)
      measured_.telemetry.other_cpu_percent.reset();
    const Step& total = log_.total();
    record_steps(log_, measured_);
    RankFacts& rank = measured_.ranks[0];
    rank.input_wait = total.input_wait;
    if (settings_.reads_data() && settings_.model) rank.utilization = utilization_over_time(log_);
    rank.communication_wait = stop_.own_wait();
    if (peers_ != nullptr) measured_.communication.exposed_seconds = stop_.exposed_wait();

    // Only steps that were queued have the device's own times.
    if (device_busy_ == 0) return;
    measured_.queue = {device_busy_ / total.seconds, device_starved_ / total.seconds};
    if (measured_.telemetry.gpu_percent) return;
    measured_.telemetry.gpu_percent = 100 * device_busy_ / total.seconds;
    measured_.telemetry.gpu_percent_from = "events";
  }

  const ResolvedCase* resolved_;
  Case settings_;
  SupervisorChannel* channel_;
  MeteredCollectives* peers_;
  InputFeed* feed_;
  StepRunner* runner_;
  AccuracyTarget* goal_;
  CheckpointSaver* saver_;
  int64_t steps_taken_;
  Measurements measured_;
  StopCoordinator stop_;
  TelemetrySampler sampler_;
  StepLog log_;
  int unfinished_ = 0;
  double last_end_ = 0;
  double device_busy_ = 0;
  double device_starved_ = 0;
};

}  // namespace

Measurements run_steps(const ResolvedCase& resolved, RankResources& rank, InputFeed& feed, StepRunner& runner,
                       const LoopExtras& extras) {
  return StepLoop(resolved, rank, feed, runner, extras).run();
}

}  // namespace gradmark
