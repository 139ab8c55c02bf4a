#include "analysis/scaling/sharing.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/identity/same_model.h"
#include "analysis/statistics/rate.h"

namespace gradmark {
namespace {

template <class Value>
bool agrees(const std::optional<Value>& wanted, const std::optional<Value>& found) {
  return !wanted || wanted == found;
}

bool is_same_work(const Case& wanted, const Case& found) {
  return wanted.mode == found.mode && agrees(wanted.size.image_size, found.size.image_size) &&
         agrees(wanted.size.sequence_length, found.size.sequence_length) &&
         agrees(wanted.serving.prompt_tokens, found.serving.prompt_tokens) &&
         agrees(wanted.serving.new_tokens, found.serving.new_tokens) && wanted.size.lora == found.size.lora &&
         wanted.size.shape == found.size.shape && wanted.training.recompute == found.training.recompute &&
         wanted.training.accumulate == found.training.accumulate && found.serving.scenario != Scenario::kServer &&
         (wanted.engine == kAutoEngine || agrees(wanted.engine, found.engine)) &&
         (wanted.precision == Precision::kAmp || agrees(wanted.precision, found.precision));
}

}  // namespace

const Result* find_baseline(const std::vector<Result>& baselines, const Case& settings, const ModelFacts& model) {
  const Result* best = nullptr;
  for (const Result& result : baselines) {
    if (result.throughput && result.origin == Origin::kMeasured && result.settings.ranks == 1 &&
        !result.settings.tenant && is_same_work(settings, result.settings) && ran_same_model(result, settings, model) &&
        (best == nullptr || rate_of(result) > rate_of(*best))) {
      best = &result;
    }
  }
  return best;
}

void conclude_sharing(std::vector<Result>& together, const std::vector<Result>& alone,
                      const std::vector<Result>& baselines) {
  if (!std::ranges::all_of(together, [](const Result& result) { return result.throughput.has_value(); })) return;
  double total = 0;
  double gain = 0;
  bool has_gain = true;
  for (Result& result : together) {
    total += rate_of(result);
    for (const Result& own : alone) {
      if (own.throughput && own.settings.tenant == result.settings.tenant)
        result.sharing.slowdown = rate_of(own) / rate_of(result);
    }
    if (const Result* baseline = find_baseline(baselines, result.settings, result.model)) {
      result.sharing.baseline = rate_of(*baseline);
      // Each tenant does this share of what the whole device would, which also adds up for unlike work.
      gain += rate_of(result) / rate_of(*baseline);
      continue;
    }
    has_gain = false;
    if (!baselines.empty()) {
      result.warnings.push_back(
          {fmt::format("--baseline has no {} {} on {} in {}, so there is no gain", result.settings.model.value_or(""),
                       result.settings.mode, result.settings.engine.value_or("no engine"),
                       result.settings.precision.value_or(Precision::kFp32)),
           "measure that on the whole device"});
    }
  }
  const bool one_unit =
      std::ranges::all_of(together, [&](const Result& result) { return result.model.unit == together[0].model.unit; });
  for (Result& result : together) {
    if (one_unit) result.sharing.total = total;
    if (has_gain) result.sharing.gain = gain;
  }
}

}  // namespace gradmark
