#include <cmath>

#include "weights/safetensors.h"
#include "worker/checkpoints/restore.h"
#include "worker/jobs/after_window.h"
#include "worker/jobs/job.h"
#include "worker/jobs/link_timing.h"
#include "worker/steps/accuracy_target.h"
#include "worker/steps/input_feed.h"
#include "worker/steps/model_runner.h"
#include "worker/steps/step_loop.h"
#include "worker/telemetry/roofline.h"

namespace gradmark {
namespace {

// The weights' projection on a fixed random direction, over their norm.
double fingerprint(const Graph& graph, Workload& workload) {
  Random random{0};
  double projection = 0;
  double squares = 0;
  for (int index = 0; index < std::ssize(graph.parameters); ++index) {
    // Each rank keeps running statistics of its own batches.
    if (!graph.parameters[index].trainable) continue;
    for (const double weight : workload.parameter(index)) {
      projection += weight * random.uniform(-1, 1);
      squares += weight * weight;
    }
  }
  return projection / std::sqrt(squares);
}

// A model's steps, one after another: training, and offline or single-stream inference.
class StepsJob final : public Job {
 public:
  StepsJob(const ResolvedCase& resolved, RankResources& rank)
      : resolved_(&resolved), rank_(&rank), feed_(resolved, rank.channel) {}

  Measurements run() override {
    rank_->channel.progress("loading the model");
    Measurements measured = measure(*rank_->model->workload(resolved_->graph));
    if (rank_->peers) measure_link(*rank_, measured);
    examine_device(*resolved_, *rank_, measured);
    return measured;
  }

 private:
  // What follows the window takes further steps, so all ranks must come through it alike.
  Measurements measure(Workload& workload) {
    const Case& settings = resolved_->settings;
    if (resolved_->on_gpu()) feed_.keep_on_device(workload);
    std::optional<AccuracyTarget> goal;
    if (settings.training.until_accuracy) goal.emplace(*resolved_, workload, rank_->channel);
    ModelRunner runner(workload, settings, feed_.has_labels());
    Measurements restored;
    const TrainingPosition from = settings.checkpoints.restore
                                      ? restore_state(*resolved_, rank_->channel, workload, restored)
                                      : TrainingPosition();
    feed_.go_on_from(from.batches);
    std::optional<CheckpointSaver> saver;
    if (settings.checkpoints.training_to) saver.emplace(*resolved_, rank_->channel, workload);
    Measurements measured =
        run_steps(*resolved_, *rank_, feed_, runner, {goal ? &*goal : nullptr, saver ? &*saver : nullptr, from.steps});
    measured.append(restored);
    measured.checkpoint = restored.checkpoint;
    if (saver) saver->report(measured);
    record_peak_memory(*resolved_, measured);

    if (const auto& file = settings.training.save) save(*file, workload, measured);
    if (settings.profile) {
      rank_->channel.progress("profiling");
      measured.profile = profile_step(*resolved_, workload, feed_.padding().inputs);
      if (resolved_->graph.new_tokens > 0) measured.notes.emplace_back("the profile is of the prompt's pass");
    }
    if (!rank_->peers) return measured;
    if (workload.depth() > 1) {
      rank_->peers->keep_host_in_step();
      // A replay would make no call that could be timed.
      if (workload.is_captured()) {
        workload.profile(feed_.padding().inputs);
      } else {
        workload.step(feed_.padding().inputs);
      }
    }
    // Shards have no copies that could differ.
    if (!is_sharded()) measured.ranks[0].weights_fingerprint = fingerprint(resolved_->graph, workload);
    return measured;
  }

  bool is_sharded() const { return resolved_->engine_settings.strategy.shard != Shard::kNone; }

  // Rank 0 writes. With shards it gathers each parameter in turn, in which all must take part to the end.
  void save(const std::string& file, Workload& workload, Remarks& remarks) const {
    double is_sound = remarks.reasons.empty() ? 1 : 0;
    if (is_sharded()) is_sound = rank_->peers->all_reduce_host({is_sound}, ReduceOp::kMin).get()[0];
    if (is_sound == 0) return;
    rank_->channel.progress("saving the weights");
    const std::vector<Parameter>& parameters = resolved_->graph.parameters;
    int next = 0;
    try {
      if (resolved_->placement.rank == 0)
        save_safetensors(file, parameters, [&](const Parameter&) { return workload.parameter(next++); });
    } catch (const PeerError&) {
      throw;
    } catch (const Error& error) {
      // The window is over, so its figure stands.
      remarks.errors.push_back(reason_from(error).prefixed("the weights were not saved: "));
    }
    while (is_sharded() && next < std::ssize(parameters)) workload.parameter(next++);
  }

  const ResolvedCase* resolved_;
  RankResources* rank_;
  InputFeed feed_;
};

}  // namespace

std::unique_ptr<Job> steps_job(const ResolvedCase& resolved, RankResources& rank) {
  return std::make_unique<StepsJob>(resolved, rank);
}

}  // namespace gradmark
