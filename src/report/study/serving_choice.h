#pragma once

#include "analysis/verdicts/token_limits.h"
#include "report/study/study.h"

// The figures of language models' servers, sorted into curves of throughput against latency.
namespace gradmark {

// The model and what it was asked, which figures must share to be ranked.
Settings serving_work_of(const Figure& figure);
// What figures of one work share: "gpt2, 32 prompt tokens, 16 new tokens, int8 weights".
std::string serving_work_text(const Figures& figures);

// One system with one set of settings, under several loads.
struct ServingCurve {
  std::string name;
  Figures figures;
};

// For figures of one work.
std::vector<ServingCurve> curves_of(const Figures& figures);

// The most that a curve gives within some limits.
struct OperatingPoint {
  const Figure* figure = nullptr;
  // With repeats, this is the first's trial, and the rate is pooled over all.
  const ServerTrial* trial = nullptr;
  Estimate tokens_per_second;
};

// One of a trial's figures, by its key. It has no interval unless the trial gave both ends.
Estimate estimate_in(const ServerTrial& trial, const std::string& key, const std::optional<double>& value);

// Nothing unless some figure has such a trial in each of its repeats.
std::optional<OperatingPoint> best_within(const ServingCurve& curve, const TokenLimits& limits);

// Whether the two are the same requests under the same load, whatever each calls its model.
bool is_same_load(const Figure& one, const Figure& other);

}  // namespace gradmark
