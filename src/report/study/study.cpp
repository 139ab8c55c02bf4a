#include "report/study/study.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "analysis/cost/cost.h"
#include "base/contains.h"
#include "base/text/text.h"
#include "report/study/system_names.h"

namespace gradmark {
namespace {

using RunList = std::vector<Run*>;

// Tenants that ran together get the command of all of them, which also keeps them from those with other neighbours.
void join_tenants(RunList runs) {
  std::erase_if(runs, [](const Run* run) {
    return run->result->settings.phase != SharePhase::kTogether || is_of_burn_in(*run->result);
  });
  for (size_t first = 0, last = 1; first < runs.size(); first = last++) {
    while (last < runs.size() && runs[last]->result->settings.tenant > runs[last - 1]->result->settings.tenant) ++last;
    std::string command = "gradmark share";
    for (size_t i = first; i < last; ++i)
      command += " --tenant " + shell_quoted(runs[i]->command.substr(runs[i]->command.find(' ') + 1));
    for (size_t i = first; i < last; ++i) runs[i]->command = command;
  }
}

// Runs of an unknown size are not known to be repeats, unless a label says that they are one system's.
bool may_be_pooled(const Result& result) {
  const Case& settings = result.settings;
  return result.origin != Origin::kImported || settings.system.label || (settings.batch && settings.ranks);
}

Figure figure_from(const RunList& repeats) {
  Figure figure{*repeats[0]};
  for (const Run* run : repeats) figure.runs.push_back(run->result);
  const Throughput first = figure.result->throughput.value_or(Throughput());
  figure.unit = first.unit;
  figure.rate = repeats.size() > 1 ? pool_rates(figure.rates()) : Estimate{first.value, first.low, first.high};
  if (figure.command.empty()) return figure;
  if (repeats.size() > 1) figure.command += fmt::format(" --repeat {}", repeats.size());
  if (const int nodes = machines_of(*figure.result); nodes > 1) figure.command += fmt::format(" # on {} nodes", nodes);
  return figure;
}

void drop_variant_keys(Keys& keys) {
  std::erase_if(keys, [](const std::string& key) { return role_of(key) == KeyRole::kVariant; });
}

}  // namespace

std::vector<double> Figure::rates() const {
  std::vector<double> values;
  for (const Result* run : runs) {
    if (run->throughput) values.push_back(run->throughput->value);
  }
  return values;
}

std::string Figure::label(const Keys& keys) const {
  if (result->settings.batch_rule != BatchRule::kLowered) return describe(settings, keys);
  Settings marked = settings;
  marked["batch"] += "*";
  return describe(marked, keys);
}

Study::Study(const std::vector<Result>& results, const ModelNames& models) : first_(results.data()) {
  runs_.reserve(results.size());
  RunList in_time;
  for (const Result& result : results) {
    if (result.is_check()) continue;
    runs_.push_back({&result, settings_of(result), owner_of(result), command_of(result)});
    models.apply(result, runs_.back().settings);
    in_time.push_back(&runs_.back());
  }
  std::ranges::stable_sort(in_time, {}, [](const Run* run) -> const std::string& { return run->result->started; });
  disambiguate_systems(in_time, results);
  join_tenants(in_time);

  std::erase_if(in_time, [](const Run* run) { return !run->result->throughput; });
  std::vector<RunList> cases = group_by(in_time, [](const Run* run) {
    const bool together = run->result->settings.phase == SharePhase::kTogether;
    return std::tuple(run->system, run->settings, together ? run->command : "",
                      may_be_pooled(*run->result) ? nullptr : run);
  });
  std::ranges::sort(cases, {}, [](const RunList& repeats) { return std::ranges::min(repeats); });
  for (const RunList& repeats : cases) figures_.push_back(figure_from(repeats));

  // A key tells something if it varies within a model's mode: training has an optimiser whether or not others do.
  Settings telling{{"model", ""}, {"mode", ""}, {"origin", ""}};
  for (const Figures& alike : group_by(figures(), [](const Figure* figure) {
         return std::pair(setting(figure->settings, "model"), setting(figure->settings, "mode"));
       })) {
    for (const std::string& key : varying_keys(alike)) telling[key];
  }
  for (const char* key : {"engine", "precision", "batch"}) telling[key];
  distinguishing_keys_ = keys_of(telling);
}

void Study::drop_burn_in_figures() {
  std::erase_if(figures_, [](const Figure& figure) { return is_of_burn_in(*figure.result); });
}

Figures Study::figures() const {
  Figures all;
  for (const Figure& figure : figures_) all.push_back(&figure);
  return all;
}

Figures Study::plain_figures() const {
  Figures plain = figures();
  std::erase_if(plain, [](const Figure* figure) {
    const Case& settings = figure->result->settings;
    return settings.tenant || settings.mode == Mode::kProbe || settings.mode == Mode::kCheckpoint ||
           settings.serves_tokens();
  });
  return plain;
}

std::string owner_of(const Result& result) {
  return result.settings.system.label.value_or(result.machine.host.empty() ? "unnamed" : result.machine.host);
}

Keys varying_keys(const Figures& figures, const Keys& except) {
  std::vector<const Settings*> all;
  for (const Figure* figure : figures) all.push_back(&figure->settings);
  Keys keys = varying_keys(all);
  drop_variant_keys(keys);
  // These come with several ranks, real data or training, and say something only if they then differ.
  static const Keys followers{
      "sync",      "collectives",   "gradient_precision", "split", "read_threads", "decode_threads",
      "optimizer", "learning_rate", "weight_decay",       "shard", "api",          "prefill_chunk"};
  std::erase_if(keys, [&](const std::string& key) {
    if (contains(except, key)) return true;
    if (!contains(followers, key)) return false;
    std::set<std::string> values;
    for (const Settings* settings : all) values.insert(setting(*settings, key));
    return values.size() - values.count("") < 2;
  });
  return keys;
}

std::vector<Figures> series_across(const Figures& figures, const Keys& keys) {
  return group_by(figures,
                  [&](const Figure* figure) { return std::pair(figure->system, without(figure->settings, keys)); });
}

const Figure* fastest_of(const Figures& figures) {
  return std::ranges::max(figures, {}, [](const Figure* figure) { return figure->rate.value; });
}

std::string ranking_engine(const Figures& figures) {
  std::map<std::string, std::set<std::string>> systems;
  for (const Figure* figure : figures) systems[setting(figure->settings, "engine")].insert(figure->system);
  return std::ranges::max_element(systems, {},
                                  [](const auto& entry) {
                                    const bool is_torch = entry.first == kReferenceEngine;
                                    return std::tuple(is_torch && entry.second.size() > 1, entry.second.size(),
                                                      is_torch);
                                  })
      ->first;
}

}  // namespace gradmark
