#pragma once

#include "report/study/pairing.h"

// Which cases are shown to have become worse than a limit allows.
namespace gradmark {

enum class Gated : uint8_t { kThroughput, kLatency, kMemory };

constexpr auto names_of(Gated /*tag*/) { return std::array{"--fail-slower", "--fail-latency", "--fail-memory"}; }

struct GateLimit {
  Gated what = Gated::kThroughput;
  // As `suite --only` takes them. Empty for every case.
  std::string cases;
  double ratio = 1;
};

// Of the option's text, "0.98" or "chat*=0.9". Throws InputError.
GateLimit parse_gate_limit(Gated what, const std::string& text);

struct GateLine {
  // Its place among the pairings.
  size_t pairing = 0;
  // "throughput", "TTFT p99".
  std::string metric;
  Gated what = Gated::kThroughput;
  // Its interval is widened for the number of lines.
  Estimate ratio;
  double limit = 1;

  // Empty if there are too few runs to tell.
  std::optional<bool> passes() const;
  // Whether the ratio itself is past the limit, whatever its interval.
  bool looks_worse() const { return what == Gated::kThroughput ? ratio.value < limit : ratio.value > limit; }
};

// A limit that names a case counts before one for all, and a later one before an earlier one. Throws InputError for a
// limit that names no case of `all`.
std::vector<GateLine> judge_pairs(const std::vector<Pairing>& pairings, const std::vector<GateLimit>& limits,
                                  const Figures& all);

}  // namespace gradmark
