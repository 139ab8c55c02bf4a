#include "report/tables/token_serving.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/verdicts/token_limits.h"
#include "base/text/units.h"
#include "report/tables/cells.h"

namespace gradmark {
namespace {

const MetricInterval* interval_for(const Result& result, const std::string& key) {
  const auto found = std::ranges::find(result.generation.intervals, key, &MetricInterval::metric);
  return found == result.generation.intervals.end() ? nullptr : &*found;
}

}  // namespace

std::string load_text(const Case& settings) {
  const Case::Serving& serving = settings.serving;
  if (serving.concurrency) return format_count(*serving.concurrency, "user");
  return serving.rate ? fmt::format("{:g} requests/s", *serving.rate) : "the highest rate";
}

std::string sustained_rate_text(const Result& result) {
  const ServerTrial* trial = reported_trial(result);
  if (trial == nullptr || !result.serving.capacity) return "";
  double fails_at = INFINITY;
  for (const ServerTrial& other : result.serving.trials) {
    if (!other.passed) fails_at = std::min(fails_at, other.rate);
  }
  return fmt::format("{} requests/s keep {}; {}", format_figure(trial->rate), limits_of(result.settings.serving).text(),
                     fails_at < INFINITY ? format_figure(fails_at) + " do not"
                                         : "it is saturated at " + format_figure(*result.serving.capacity));
}

std::string requests_text(const Result& result) {
  const Generation& generation = result.generation;
  const int64_t failed = generation.failed.value_or(0);
  const int64_t answered = generation.requests.value_or(0) - failed;
  if (answered <= 0) return "";
  const auto each = [&](const std::optional<int64_t>& tokens) {
    return format_figure(static_cast<double>(tokens.value_or(0)) / static_cast<double>(answered));
  };
  std::vector<std::string> causes;
  causes.reserve(generation.failures.size());
  for (const RequestFailures& alike : generation.failures)
    causes.push_back(fmt::format("{} {}", format_count(alike.count), alike.cause));
  return fmt::format(
      "{} answered in {} ({}/s), with {} tokens in and {} out on average; {}", format_count(answered),
      format_seconds(result.seconds.value_or(0)), format_figure(result.serving.rate.value_or(0)),
      each(generation.prompt_tokens), each(generation.new_tokens),
      failed == 0 ? "none failed" : fmt::format("{} failed ({})", format_count(failed), join(causes, ", ")));
}

std::string goodput_text(const Result& result) {
  const ServerTrial* trial = reported_trial(result);
  if (!result.generation.goodput || trial == nullptr) return "";
  std::string text = format_figure(*result.generation.goodput) + " requests/s within the limits";
  if (const MetricInterval* interval = interval_for(result, "generation.goodput")) {
    text += fmt::format(" (95% CI {} to {})", format_figure(interval->low.value_or(0)),
                        format_figure(interval->high.value_or(0)));
  }
  if (result.serving.capacity) return text;
  const TokenLimits limits = limits_of(result.settings.serving);
  return trial->passed ? fmt::format("{}; it keeps {}", text, limits.text())
                       : fmt::format("{}; it does not keep {}: {}", text, limits.text(), trial_outcome(*trial, limits));
}

std::string batching_text(const Result& result) {
  const Batching& work = result.batching;
  if (!work.prefill_tokens_per_second) return "";
  std::string text = fmt::format("{:.1f} sequences a step; prefill at {} tokens/s",
                                 result.serving.mean_batch.value_or(0), format_figure(*work.prefill_tokens_per_second));
  if (work.decode_tokens_per_second) text += ", decode at " + format_figure(*work.decode_tokens_per_second);
  return fmt::format("{}; {} of weights, {} of KV cache", text,
                     format_bytes(static_cast<double>(work.weight_bytes.value_or(0))),
                     format_bytes(static_cast<double>(work.cache_bytes.value_or(0))));
}

std::string perplexity_text(const Result& result) {
  const auto& [quantized, plain] = result.quantization;
  if (!quantized || !plain) return "";
  return fmt::format("{:+.1f}% from quantisation, to {} from {}, on text that the model wrote",
                     100 * (*quantized / *plain - 1), format_figure(*quantized), format_figure(*plain));
}

std::string client_text(const Result& result) {
  const Generation& generation = result.generation;
  if (!generation.client_cpu_share) return "";
  std::string text = format_percent(*generation.client_cpu_share) + " of a core";
  const Latencies& lag = generation.send_lag_ms;
  if (!lag.p50) return text;
  return fmt::format("{}; it sent requests {} late at {}", text,
                     quantity_cell(lag.p99 ? lag.p99 : lag.p50, Unit::kMilliseconds).text, lag.p99 ? "p99" : "p50");
}

std::string latency_interval_text(const Result& result, const std::string& key) {
  const MetricInterval* interval = interval_for(result, key);
  if (interval == nullptr) return "";
  const std::string low = quantity_cell(interval->low, Unit::kMilliseconds).text;
  const std::string high = quantity_cell(interval->high, Unit::kMilliseconds).text;
  if (low.empty() || high.empty()) return low.empty() ? " (at most " + high + ")" : " (at least " + low + ")";
  return fmt::format(" ({} to {})", low, high);
}

DataTable token_trials_table(const Result& result) {
  DataTable table{"load-trials",
                  "The trials of the search",
                  {{"rate", "requests/s tried"},
                   {"served_rate", "served/s"},
                   {"tokens_per_second", "tokens/s"},
                   {"requests", "answered"},
                   {"failed"},
                   {"first_token_p99_ms", "TTFT p99"},
                   {"tpot_p99_ms", "TPOT p99"},
                   {"outcome"}}};
  if (!result.serving.capacity) return table;
  for (const ServerTrial& trial : result.serving.trials) {
    table.rows.push_back({figure_cell(trial.rate), figure_cell(trial.served_rate), figure_cell(trial.tokens_per_second),
                          count_cell(trial.requests), count_cell(trial.failed),
                          quantity_cell(trial.first_token_p99_ms, Unit::kMilliseconds),
                          quantity_cell(trial.tpot_p99_ms, Unit::kMilliseconds),
                          trial_outcome(trial, limits_of(result.settings.serving))});
  }
  return table;
}

}  // namespace gradmark
