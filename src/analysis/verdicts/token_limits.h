#pragma once

#include "results/result.h"

// A service-level objective for a language model's server, and what a trial made of it.
namespace gradmark {

// Seconds, for the p99.
struct TokenLimits {
  std::optional<double> ttft, tpot;

  bool operator==(const TokenLimits&) const = default;
  bool any() const { return ttft || tpot; }
  // "p99 TTFT within 500 ms and TPOT within 30 ms".
  std::string text() const;
};

inline TokenLimits limits_of(const Case::Serving& serving) { return {serving.ttft_limit, serving.tpot_limit}; }

inline bool misses_limit(const std::optional<double>& milliseconds, const std::optional<double>& limit) {
  return limit && milliseconds > 1000 * *limit;
}

// Why a trial does not show that its load is sustained within these limits, which need not be those that it ran under.
std::optional<std::string> why_missed(const ServerTrial& trial, const TokenLimits& limits);
// That, or that it is.
std::string trial_outcome(const ServerTrial& trial, const TokenLimits& limits);

// The trial that a result's figures are of. Null if there is none.
const ServerTrial* reported_trial(const Result& result);

}  // namespace gradmark
