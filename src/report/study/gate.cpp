#include "report/study/gate.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/statistics/regression.h"
#include "base/error.h"
#include "base/text/values.h"
#include "options/suites/suite_plan.h"
#include "results/metrics.h"

namespace gradmark {
namespace {

bool names_case(const GateLimit& limit, const Figure& figure) {
  const std::string title = figure.result->suite ? figure.result->suite->title : "";
  return is_chosen_by(limit.cases, title) || is_chosen_by(limit.cases, setting(figure.settings, "model")) ||
         is_chosen_by(limit.cases, describe(figure.settings, keys_of(figure.settings)));
}

std::optional<double> limit_for(Gated what, const Pairing& pairing, const std::vector<GateLimit>& limits) {
  std::optional<double> general;
  std::optional<double> own;
  for (const GateLimit& limit : limits) {
    if (limit.what != what) continue;
    if (limit.cases.empty()) {
      general = limit.ratio;
    } else if (names_case(limit, *pairing.other) || names_case(limit, *pairing.base)) {
      own = limit.ratio;
    }
  }
  return own ? own : general;
}

// Empty unless every run has it.
std::vector<double> values_of(const Figure& figure, const std::string& key) {
  std::vector<double> values;
  for (const Result* run : figure.runs) {
    const std::optional<double> value = metric_at(key).field.get(*run);
    if (!value || *value <= 0) return {};
    values.push_back(*value);
  }
  return values;
}

struct Measured {
  GateLine line;
  std::vector<double> base, other;
};

std::vector<Measured> measured_for(Gated what, const Pairing& pairing) {
  if (what == Gated::kThroughput) return {{{.metric = "throughput"}, pairing.base->rates(), pairing.other->rates()}};
  std::vector<Measured> found;
  const auto add = [&](const std::string& name, const std::string& key) {
    Measured one{{.metric = name}, values_of(*pairing.base, key), values_of(*pairing.other, key)};
    return !one.base.empty() && !one.other.empty() && (found.push_back(std::move(one)), true);
  };
  // A short run has no p99.
  const auto add_tail = [&](const std::string& name, const std::string& key) {
    if (!add(name + " p99", key + ".p99")) add(name + " p50", key + ".p50");
  };
  if (what == Gated::kMemory) {
    add("GPU memory", "memory.device_peak_bytes");
    add("host memory", "memory.peak_bytes");
  } else if (pairing.base->result->settings.serves_tokens()) {
    add_tail("TTFT", "generation.first_token_ms");
    add_tail("TPOT", "generation.tpot_ms");
  } else {
    add_tail("latency", "latency_ms");
  }
  return found;
}

}  // namespace

GateLimit parse_gate_limit(Gated what, const std::string& text) {
  const size_t equals = text.rfind('=');
  const bool has_cases = equals != std::string::npos;
  const GateLimit limit{what, has_cases ? std::string(trim(text.substr(0, equals))) : "",
                        real_number(name_of(what), has_cases ? text.substr(equals + 1) : text, /*may_be_zero=*/false)};
  if (what == Gated::kThroughput && limit.ratio > 10)
    throw InputError(fmt::format("{}: '{}' must be a ratio", what, text), "write 98% as 0.98");
  if (what != Gated::kThroughput && (limit.ratio < 1 || limit.ratio > 100))
    throw InputError(fmt::format("{}: '{}' must be a ratio from 1 to 100", what, text), "to allow 10% more, write 1.1");
  return limit;
}

std::optional<bool> GateLine::passes() const {
  if (!ratio.low || !ratio.high) return std::nullopt;
  return what == Gated::kThroughput ? *ratio.high >= limit : *ratio.low <= limit;
}

std::vector<GateLine> judge_pairs(const std::vector<Pairing>& pairings, const std::vector<GateLimit>& limits,
                                  const Figures& all) {
  for (const GateLimit& limit : limits) {
    if (!limit.cases.empty() && std::ranges::none_of(all, [&](const Figure* one) { return names_case(limit, *one); }))
      throw InputError(fmt::format("{}: '{}' matches no case", limit.what, limit.cases),
                       "give a case's name in its suite, its model, or a glob");
  }
  std::vector<Measured> measured;
  for (size_t i = 0; i < pairings.size(); ++i) {
    for (const Gated what : {Gated::kThroughput, Gated::kLatency, Gated::kMemory}) {
      const std::optional<double> limit = limit_for(what, pairings[i], limits);
      if (!limit) continue;
      for (Measured& one : measured_for(what, pairings[i])) {
        one.line = {.pairing = i, .metric = one.line.metric, .what = what, .limit = *limit};
        measured.push_back(std::move(one));
      }
    }
  }
  std::vector<GateLine> lines;
  lines.reserve(measured.size());
  for (const Measured& one : measured)
    lines.emplace_back(one.line).ratio =
        widened_ratio(one.base, one.other, pairings[one.line.pairing].took_turns, std::ssize(measured));
  return lines;
}

}  // namespace gradmark
