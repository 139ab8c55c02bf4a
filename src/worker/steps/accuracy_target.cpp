#include "worker/steps/accuracy_target.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/contains.h"
#include "base/text/units.h"
#include "engines/registry.h"
#include "options/inputs.h"
#include "worker/steps/step_batch.h"
#include "worker/steps/top_k.h"

namespace gradmark {
namespace {

// Scorings are a tenth of the run apart, so by then it has gone on about four times as long with no gain.
constexpr int kPatience = 15;

// The weights that a workload has by now. It must outlive them.
Weights weights_of(Workload& workload, const Graph& graph) {
  return {[&](const Parameter& parameter) {
    const auto found = std::ranges::find(graph.parameters, parameter.name, &Parameter::name);
    return workload.parameter(static_cast<int>(found - graph.parameters.begin()));
  }};
}

}  // namespace

AccuracyTarget::AccuracyTarget(const ResolvedCase& resolved, Workload& workload, SupervisorChannel& channel)
    : resolved_(&resolved), workload_(&workload), channel_(&channel), held_out_(held_out_set_of(resolved.settings)) {}

bool AccuracyTarget::score(const Step& total) {
  channel_->progress("scoring the held-out data");
  const double start = now();
  Learning& learning = learning_;
  ModelSize size = resolved_->size;
  EngineSettings settings = resolved_->engine_settings.alone();
  PipelineOptions options = resolved_->pipeline;
  size.batch = options.batch;
  size.mode = settings.mode = Mode::kInfer;

  // Loading seeds the dropout again, which must not start over.
  settings.seed += total.count << 20;
  options.augment = options.stream.shuffle = options.stream.keep_cold = false;
  options.stream.epochs = 1;
  const Graph graph = resolved_->model.build(size);
  const auto scorer =
      engine_of(*resolved_->engine).load(settings, weights_of(*workload_, resolved_->graph))->workload(graph);
  Pipeline pipeline(held_out_, options);
  TopKCounter own;
  while (const Batch* batch = pipeline.next()) {
    step_batch_of(*batch).start_on(*scorer);
    scorer->finish_step();
    own.add(scorer->output(), batch->labels, batch->count);
  }

  TopKCounter score;
  for (const std::string& text : channel_->gather(to_text(Json{own.samples, own.top1, own.top5}, -1))) {
    const Json counts = Json::parse(text);
    score += {counts[0], counts[1], counts[2]};
  }
  accuracy_ = score.accuracy();
  const double top1 = accuracy_.top1.value_or(0);
  learning.held_out = score.samples;
  learning.scorings.push_back({total.count, total.seconds, top1});
  learning.scoring_seconds = learning.scoring_seconds.value_or(0) + now() - start;
  // Scoring then costs at most about a third of what training does.
  next_ = total.count + std::max<int64_t>({25, total.count / 10, score.samples / options.batch / options.stream.ranks});
  since_best_ = top1 > best_ ? 0 : since_best_ + 1;
  best_ = std::max(best_, top1);
  if (top1 >= resolved_->settings.training.until_accuracy) learning.seconds_to_accuracy = total.seconds;
  return learning.seconds_to_accuracy || since_best_ >= kPatience;
}

bool AccuracyTarget::evaluate(const Step& total) {
  const bool is_over = score(total);
  workload_->start_clock();
  return is_over;
}

void AccuracyTarget::conclude(const Step& total, bool had_fault, Measurements& measured) {
  if (!had_fault && (learning_.scorings.empty() || learning_.scorings.back().step < total.count)) score(total);
  measured.learning = learning_;
  measured.accuracy = accuracy_;
  for (const std::string& note : held_out_.notes) {
    if (!contains(resolved_->remarks.notes, note)) measured.notes.push_back("in the held-out data, " + note);
  }
  if (had_fault || learning_.seconds_to_accuracy) return;
  measured.reasons.push_back(
      {fmt::format("the accuracy reached {:.1f}% in {}, and not {:.1f}%", 100 * best_,
                   format_count(total.count, "step"), 100 * resolved_->settings.training.until_accuracy.value_or(0)),
       since_best_ >= kPatience ? "it had stopped rising, so lower --until-accuracy or change --learning-rate"
                                : "allow more --steps, --epochs or --duration"});
}

}  // namespace gradmark
