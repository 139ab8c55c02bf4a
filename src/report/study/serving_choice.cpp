#include "report/study/serving_choice.h"

#include <algorithm>

#include "base/contains.h"

namespace gradmark {
namespace {

const Keys& load_keys() {
  static const Keys keys{"concurrency", "rate", "ttft_limit", "tpot_limit"};
  return keys;
}

const Keys& serving_work_keys() {
  static const Keys keys{"model", "config", "prompt_tokens", "prompts", "verbatim", "shared_prefix", "new_tokens"};
  return keys;
}

// Without a batch that only follows the load.
Settings server_settings_of(const Figure& figure) {
  Settings settings = without(figure.settings, load_keys());
  const auto asked = figure.result->requested.find("batch");
  if (asked == figure.result->requested.end() || asked->second == "auto") settings.erase("batch");
  return settings;
}

const ServerTrial* best_trial(const Result& run, const TokenLimits& limits) {
  const ServerTrial* best = nullptr;
  for (const ServerTrial& trial : run.serving.trials) {
    if (!why_missed(trial, limits) && trial.tokens_per_second > (best != nullptr ? best->tokens_per_second : 0))
      best = &trial;
  }
  return best;
}

bool shares_quantization(const Figures& figures) {
  return group_by(figures, [](const Figure* figure) { return setting(figure->settings, "quantize"); }).size() == 1;
}

}  // namespace

Settings serving_work_of(const Figure& figure) {
  Settings work = figure.settings;
  std::erase_if(work, [](const auto& entry) { return !contains(serving_work_keys(), entry.first); });
  return work;
}

std::string serving_work_text(const Figures& figures) {
  Keys keys = serving_work_keys();
  if (shares_quantization(figures)) keys.emplace_back("quantize");
  return describe(figures[0]->settings, keys);
}

std::vector<ServingCurve> curves_of(const Figures& figures) {
  const std::vector<Figures> groups =
      group_by(figures, [](const Figure* figure) { return std::pair(figure->system, server_settings_of(*figure)); });
  const bool names_quantization = !shares_quantization(figures);
  std::vector<ServingCurve> curves;
  for (const Figures& own : groups) {
    const Settings settings = server_settings_of(*own[0]);
    std::vector<Settings> namesakes;
    for (const Figures& other : groups) {
      if (other[0]->system == own[0]->system) namesakes.push_back(server_settings_of(*other[0]));
    }
    // Quantised weights are another product, so they are named even where the system has no others.
    Keys keys = keys_of(settings);
    std::erase_if(keys, [&](const std::string& key) {
      return (key != "quantize" || !names_quantization) && std::ranges::all_of(namesakes, [&](const Settings& other) {
               return setting(other, key) == settings.at(key);
             });
    });
    const std::string marks = describe(settings, keys);
    curves.push_back({own[0]->system + (marks.empty() ? "" : " (" + marks + ")"), own});
  }
  return curves;
}

Estimate estimate_in(const ServerTrial& trial, const std::string& key, const std::optional<double>& value) {
  const auto found = std::ranges::find(trial.intervals, key, &MetricInterval::metric);
  if (found == trial.intervals.end() || !found->low || !found->high) return {value.value_or(0)};
  return {value.value_or(0), found->low, found->high};
}

std::optional<OperatingPoint> best_within(const ServingCurve& curve, const TokenLimits& limits) {
  std::optional<OperatingPoint> best;
  for (const Figure* figure : curve.figures) {
    std::vector<double> rates;
    for (const Result* run : figure->runs) {
      if (const ServerTrial* trial = best_trial(*run, limits)) rates.push_back(trial->tokens_per_second.value_or(0));
    }
    if (rates.size() < figure->runs.size()) continue;
    const ServerTrial* first = best_trial(*figure->runs[0], limits);
    const Estimate rate = rates.size() > 1 ? pool_rates(rates) : estimate_in(*first, "tokens_per_second", rates[0]);
    if (!best || rate.value > best->tokens_per_second.value) best = {figure, first, rate};
  }
  return best;
}

bool is_same_load(const Figure& one, const Figure& other) {
  const Case::Serving& a = one.result->settings.serving;
  const Case::Serving& b = other.result->settings.serving;
  const Keys names{"model", "config"};
  return without(serving_work_of(one), names) == without(serving_work_of(other), names) && a.rate == b.rate &&
         a.concurrency == b.concurrency && (a.rate || a.concurrency || limits_of(a) == limits_of(b));
}

}  // namespace gradmark
