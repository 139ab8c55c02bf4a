#include "analysis/verdicts/token_limits.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"

namespace gradmark {

std::string TokenLimits::text() const {
  std::vector<std::string> parts;
  if (ttft) parts.push_back("TTFT within " + format_seconds(*ttft));
  if (tpot) parts.push_back("TPOT within " + format_seconds(*tpot));
  return "p99 " + join(parts, " and ");
}

std::optional<std::string> why_missed(const ServerTrial& trial, const TokenLimits& limits) {
  const int64_t failed = trial.failed.value_or(0);
  if (static_cast<double>(failed) * 99 > static_cast<double>(trial.requests)) return "over 1% of the requests failed";
  if (misses_limit(trial.first_token_p99_ms, limits.ttft)) return "TTFT is over its limit";
  if (misses_limit(trial.tpot_p99_ms, limits.tpot)) return "TPOT is over its limit";
  if (trial.fell_behind) return "the queue grew";
  if (trial.cut_short) return "it was stopped early";
  if (trial.passed) return std::nullopt;
  // Its p99s leave out the requests that failed, and those that have no TPOT.
  if (failed > 0 || (limits.tpot && !trial.tpot_p99_ms)) return "over 1% of the requests failed or were late";
  return std::nullopt;
}

std::string trial_outcome(const ServerTrial& trial, const TokenLimits& limits) {
  if (trial.passed) return limits.any() ? "within the limits" : "sustained";
  return why_missed(trial, limits).value_or("over 1% of the requests were late");
}

const ServerTrial* reported_trial(const Result& result) {
  const std::vector<ServerTrial>& trials = result.serving.trials;
  const auto found = std::ranges::find(trials, result.serving.rate, &ServerTrial::served_rate);
  return result.serving.rate && found != trials.end() ? &*found : nullptr;
}

}  // namespace gradmark
