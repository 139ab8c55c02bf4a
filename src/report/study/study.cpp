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

// "resnet50 training (fp32, batch 16)"
std::string in_words(const Settings& settings, Keys keys) {
  static const std::map<std::string, std::string> nouns{{"train", "training"},
                                                        {"infer", "inference"},
                                                        {"data", "the input pipeline"},
                                                        {"probe", "the probe"},
                                                        {"checkpoint", "training state"}};
  const std::string mode = setting(settings, "mode");
  std::erase_if(keys, [](const std::string& key) { return key == "model" || key == "mode" || key == "origin"; });
  keys.insert(keys.begin(), "origin");
  const std::string details = describe(settings, keys);
  return std::string(trim(setting(settings, "model") + " " + (nouns.contains(mode) ? nouns.at(mode) : mode))) +
         (details.empty() ? "" : " (" + details + ")");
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

Study::Study(const std::vector<Result>& results, const ModelNames& models) : results_(&results) {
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
  find_telling_keys();
}

void Study::find_telling_keys() {
  const auto model_of = [](const Run* run) {
    return std::pair(setting(run->settings, "model"), setting(run->settings, "mode"));
  };
  has_many_systems_ =
      std::ranges::any_of(figures_, [&](const Figure& one) { return one.system != figures_[0].system; }) ||
      std::ranges::any_of(runs_, [&](const Run& one) { return owner_of(*one.result) != owner_of(*runs_[0].result); });
  for (const Figures& alike : group_by(figures(), model_of)) {
    const auto [model, mode] = model_of(alike[0]);
    std::set<Settings> works;
    for (const Figure* figure : alike) works.insert(work_of(figure->settings));
    std::vector<const Settings*> each;
    each.reserve(works.size());
    for (const Settings& work : works) each.push_back(&work);
    Keys of_work = varying_keys(each);
    std::erase_if(of_work, [told = varying_keys(alike)](const std::string& key) { return !contains(told, key); });
    telling_keys_[{"", model, mode}] = of_work;
    for (const Figures& own : group_by(alike, &Figure::system)) {
      Keys keys = varying_keys(own);
      const auto kinds_by = [&](const Keys& some) {
        return group_by(own, [&](const Figure* figure) { return describe(figure->settings, some); }).size();
      };
      // These mostly follow from the ranks, the emulation or the cache.
      for (const char* follower :
           {"decode_threads", "read_threads", "threads", "no_decode", "precision", "engine", "device", "batch"}) {
        Keys fewer = keys;
        const bool was_asked_for = std::ranges::all_of(own, [&](const Figure* figure) {
          const auto asked = figure->result->requested.find(follower);
          return asked != figure->result->requested.end() && asked->second != "auto";
        });
        if (!was_asked_for && std::erase(fewer, follower) > 0 && kinds_by(fewer) == kinds_by(keys)) keys = fewer;
      }
      telling_keys_[{own[0]->system, model, mode}] = keys;
    }
  }
}

std::string Study::subject(const Run& run, const Keys& except) const {
  const auto found = telling_keys_.find({run.system, setting(run.settings, "model"), setting(run.settings, "mode")});
  // A run with no result took no part in finding those.
  Keys keys = found == telling_keys_.end() || !run.result->throughput ? distinguishing_keys_ : found->second;
  std::erase_if(keys, [&](const std::string& key) { return contains(except, key); });
  const std::optional<std::string> name = name_in_suite(*run.result);
  return (name ? *name + ": " : "") + in_words(run.settings, keys) + on_system(run.system);
}

std::string Study::work_text(const Run& run) const {
  const auto found = telling_keys_.find({"", setting(run.settings, "model"), setting(run.settings, "mode")});
  return in_words(work_of(run.settings), found == telling_keys_.end() ? distinguishing_keys_ : found->second);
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

bool may_be_run_of(const Run& failure, const Run& measured, const Keys& across) {
  const auto& place = failure.result->suite;
  const Settings theirs = without_defaults(measured.settings);
  if (place && measured.result->suite && place->title != measured.result->suite->title) return false;
  return std::ranges::all_of(without_defaults(without(failure.settings, across)), [&](const auto& entry) {
    const auto& [key, value] = entry;
    const bool defines_it = role_of(key) == KeyRole::kWork ||
                            (failure.result->requested.contains(key) && failure.result->requested.at(key) != "auto" &&
                             contains({"engine", "batch", "ranks", "concurrency", "rate", "cache"}, key));
    return !defines_it || setting(theirs, key) == value || (key == "precision" && value == "amp");
  });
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
