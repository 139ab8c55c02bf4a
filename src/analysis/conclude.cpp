#include "analysis/conclude.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "analysis/acceptance/pairs.h"
#include "analysis/cost/cost.h"
#include "analysis/scaling/projection.h"
#include "analysis/statistics/interval.h"
#include "analysis/verdicts/bottleneck.h"
#include "analysis/verdicts/checkpoints.h"
#include "analysis/verdicts/roofline.h"
#include "analysis/verdicts/serving_limit.h"
#include "analysis/verdicts/storage_evidence.h"
#include "analysis/verdicts/telemetry.h"
#include "base/text/units.h"
#include "results/metrics.h"

namespace gradmark {
namespace {

constexpr double kNoisyMargin = 0.1;
constexpr double kMostReadAmplification = 1.1;
constexpr double kFingerprintTolerance = 1e-7;

void check_cold(Result& result) {
  const Storage& storage = result.storage;
  if (storage.cache != Cache::kCold) return;
  const std::string type = storage.file_system.value_or("this file system");
  if (!storage.bytes_from_device || storage.cold_proof == ColdProof::kNone) {
    result.warnings.push_back(
        {fmt::format(
             "the files were evicted, but {} gives no count of what was really fetched, so cold reads are not proven",
             type),
         "compare with --cache warm, or try --direct-io"});
  } else if (const auto fetched = static_cast<double>(*storage.bytes_from_device),
             read = static_cast<double>(storage.distinct_bytes_read.value_or(0));
             fetched < kLeastFetchedShare * read) {
    result.reasons.push_back({fmt::format("the reads were not cold: only {} of {} came from the storage",
                                          format_bytes(fetched), format_bytes(read)),
                              "stop whatever else reads or maps these files, or use --direct-io"});
  }
  if (storage.network && !result.settings.input.before_case) {
    result.warnings.push_back({fmt::format("the {} server's own cache may have served the reads", type),
                               "clear it before each case with --before-case COMMAND"});
  }
}

// Shards that do not divide evenly among the ranks are read by all of them.
void warn_of_read_amplification(Result& result) {
  const Storage& storage = result.storage;
  const auto read = static_cast<double>(storage.bytes_read.value_or(0));
  const auto distinct = static_cast<double>(storage.distinct_bytes_read.value_or(0));
  const bool tests_storage = storage.cache == Cache::kCold || result.settings.emulate;
  if (!tests_storage || distinct <= 0 || read <= kMostReadAmplification * distinct) return;
  result.warnings.push_back(
      {fmt::format("the shards do not divide evenly among the ranks, which read {}x the bytes that they needed, so the "
                   "storage may feed more than this shows",
                   format_figure(read / distinct)),
       "use a multiple of the rank count, or many more shards"});
}

void check_weights(Result& result) {
  for (const RankFacts& rank : result.ranks) {
    const auto& first = result.ranks.front().weights_fingerprint;
    if (!first || !rank.weights_fingerprint || std::abs(*rank.weights_fingerprint - *first) <= kFingerprintTolerance)
      continue;
    result.reasons.push_back(
        {fmt::format("rank {} on {} ended with other weights than rank 0, so gradients were lost or corrupted",
                     rank.rank, rank.host),
         "check that host's memory and network"});
    return;
  }
}

void warn_of_disturbance(Result& result, std::optional<double> margin) {
  if (margin && *margin > kNoisyMargin) {
    result.warnings.push_back(
        result.settings.serves_tokens()
            ? Diagnostic{fmt::format("the throughput's 95% confidence interval is wide (±{})", format_percent(*margin)),
                         "run for longer with --duration or --requests"}
            : Diagnostic{fmt::format("the step times vary so much that the 95% confidence interval is too wide (±{})",
                                     format_percent(*margin)),
                         "run for longer with --duration, on a quiet machine"});
  }
  if (result.input.skipped_damaged > 0) {
    result.warnings.push_back(
        {fmt::format("skipped {}", format_count(result.input.skipped_damaged.value_or(0), "damaged record")),
         "`gradmark data check` lists them"});
  }
}

void warn_of_slow_pairs(Result& result) {
  for (const PairMatrix& matrix : result.pairs) {
    const PairFindings findings = examine_pairs(matrix, {});
    if (!findings.faults.empty()) result.warnings.push_back({first_few(findings.faults), kForSlowPairs});
    result.notes.insert(result.notes.end(), findings.remarks.begin(), findings.remarks.end());
  }
}

void drop_figures(Result& result) {
  result.status = Status::kInvalid;
  result.throughput.reset();
  for (const Metric& metric : metrics()) {
    if (metric.has(kWithdrawn)) metric.field.set(result, std::nullopt);
  }
  result.profile.reset();
  result.bottleneck = {};
  result.emulation.passes.reset();
  result.projection.reset();
  result.stages.clear();
  result.communication.sweep.clear();
  result.pairs.clear();
  result.checks.clear();
  result.generation.intervals.clear();
}

void share_out_time(Result& result) {
  double seconds = 0;
  double input = 0;
  double communication = 0;
  for (const RankFacts& rank : result.ranks) {
    seconds += rank.seconds;
    input += rank.input_wait;
    communication += rank.communication_wait;
  }
  if (seconds <= 0) return;
  result.time_share = {std::max(0.0, 1 - (input + communication) / seconds), input / seconds, communication / seconds};
}

}  // namespace

void conclude(Result& result) {
  if (result.is_check()) {
    result.status = Status::kChecked;
    if (!result.reasons.empty()) drop_figures(result);
    return;
  }
  const auto samples = static_cast<double>(result.samples.value_or(0));
  const double seconds = result.seconds.value_or(0);
  if (result.reasons.empty() && (samples <= 0 || seconds <= 0)) {
    result.reasons.push_back(
        {"the timing window is empty: step 1 never ran", "check that the data has usable records"});
  }
  if (result.reasons.empty()) check_cold(result);
  if (result.reasons.empty()) check_weights(result);
  if (!result.reasons.empty()) return drop_figures(result);
  result.status = Status::kValid;

  // A checkpoint's samples are bytes.
  const bool is_checkpoint = result.settings.mode == Mode::kCheckpoint;
  const double value = samples / seconds / (is_checkpoint ? 1e9 : 1);
  // A batching server's steps follow its arrivals, and their scatter says nothing. A language model's are equal times.
  const bool serves = result.settings.serving.scenario == Scenario::kServer;
  const auto margin = serves && !result.settings.serves_tokens() ? std::nullopt : throughput_margin(result.steps);
  result.throughput = Throughput{.value = value, .unit = result.model.unit};
  if (margin) result.throughput = Throughput{value, value / (1 + *margin), value * (1 + *margin), result.model.unit};
  if (result.settings.mode == Mode::kProbe) return warn_of_slow_pairs(result);
  if (is_checkpoint) return conclude_checkpoints(result);
  if (result.settings.ranks > 1) result.throughput_per_rank = value / result.settings.ranks.value_or(1);
  if (result.settings.computes() && result.model.flops_per_sample) {
    result.flops_per_second = value * *result.model.flops_per_sample;
  }
  if (const auto bytes = result.storage.bytes_read)
    result.storage.read_mb_per_second = static_cast<double>(*bytes) / seconds / 1e6;
  warn_of_read_amplification(result);
  result.emulation.passes = emulation_passes(result);
  if (!serves) share_out_time(result);
  conclude_checkpoints(result);
  // Poisson arrivals scatter by design, and so do steps of which some have a checkpoint.
  const bool scatters = (serves && !result.settings.serving.concurrency) || result.checkpoint.stall_seconds;
  warn_of_disturbance(result, scatters ? std::nullopt : margin);
  conclude_telemetry(result);
  conclude_roofline(result);
  conclude_cost(result);
  find_straggler(result);
  if (!serves) result.bottleneck = checkpoint_bottleneck(result).value_or(find_bottleneck(result));
  conclude_batching(result);
  if (result.settings.exchange.project) result.projection = project_scaling(result);
}

void invalidate(Result& result, const Diagnostic& reason) {
  result.reasons.push_back(reason);
  drop_figures(result);
}

}  // namespace gradmark
