#include "analysis/verdicts/strict.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/acceptance/pairs.h"
#include "analysis/identity/runs.h"
#include "analysis/verdicts/acceptance.h"
#include "analysis/verdicts/score.h"
#include "analysis/verdicts/storage_evidence.h"
#include "analysis/verdicts/token_limits.h"
#include "base/text/text.h"

namespace gradmark {
namespace {

std::vector<std::string> strict_failures_of(const Result& result) {
  std::vector<std::string> failures;
  if (result.status == Status::kChecked) {
    // A suite's are in its verdict.
    for (const CheckOutcome& outcome : result.checks) {
      if (!result.suite && outcome.passed == false) failures.push_back("found a fault: " + outcome.detail);
    }
    return failures;
  }
  if (!result.throughput) {
    return {fmt::format("has no valid result ({}){}", result.status,
                        result.reasons.empty() ? "" : ": " + result.reasons[0].cause)};
  }
  for (const PairMatrix& matrix : result.pairs) {
    if (const auto faults = examine_pairs(matrix, {}).faults; !faults.empty())
      failures.push_back("found that " + first_few(faults));
  }
  for (const Diagnostic& error : result.errors) failures.push_back("had an error: " + error.cause);
  if (const auto& used = result.emulation.accelerator_utilization) {
    const std::optional<bool> passes = emulation_passes(result);
    if (!passes) {
      failures.push_back("was not judged by MLPerf Storage's 90%, since " + why_storage_untested(result).value_or(""));
    } else if (!*passes && (!result.settings.searches_ranks || result.settings.ranks == 1)) {
      failures.push_back(fmt::format("missed MLPerf Storage's 90%, with a utilisation of {:.1f}%", 100 * *used));
    }
  } else if (result.storage.cold_proof == ColdProof::kNone && !result.settings.input.direct_io) {
    failures.emplace_back("was not proven to read cold");
  }
  if (result.checkpoint.cold_proof == ColdProof::kNone)
    failures.emplace_back("was not proven to read its checkpoint cold");
  const TokenLimits limits = limits_of(result.settings.serving);
  const ServerTrial* trial = result.settings.serves_tokens() ? reported_trial(result) : nullptr;
  if (trial != nullptr && !trial->passed) failures.push_back("did not pass: " + trial_outcome(*trial, limits));
  if (result.serving.rate && !result.latency_ms.p99 && (trial == nullptr || limits.any()))
    failures.emplace_back("had too few requests to give a p99");
  return failures;
}

}  // namespace

std::vector<std::string> strict_failures(const std::vector<Result>& results) {
  std::vector<size_t> current;
  for (const RunOfResults& run : runs_among(results))
    current.insert(current.end(), run.members.begin(), run.members.end());
  std::ranges::sort(current);
  std::vector<std::string> failures;
  for (const size_t i : current) {
    for (const std::string& failure : strict_failures_of(results[i]))
      failures.push_back(fmt::format("case {} {}", i + 1, failure));
  }
  for (const SuiteScore& score : scores_of(results)) {
    if (!score.value) failures.push_back(fmt::format("the score in {} on {} was withheld", score.suite, score.system));
  }
  for (const Acceptance& test : judge_acceptance(results)) {
    for (const AcceptanceCheck& check : test.checks) {
      if (check.passed == true || !check.applies) continue;
      failures.push_back(fmt::format("the acceptance check '{}' {}: {}", check.what,
                                     check.passed ? "failed" : "was not judged", check.detail));
    }
  }
  return failures;
}

}  // namespace gradmark
