#include "report/study/pairing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/contains.h"
#include "report/study/inventory.h"
#include "report/study/nearest.h"

namespace gradmark {
namespace {

bool took_turns(const Figure& base, const Figure& other) {
  if (base.runs.size() != other.runs.size() || base.runs.size() < 2) return false;
  for (size_t i = 1; i < base.runs.size(); ++i) {
    if (std::max(base.runs[i - 1]->started, other.runs[i - 1]->started) >=
        std::min(base.runs[i]->started, other.runs[i]->started))
      return false;
  }
  return true;
}

Keys differing_keys(const Figure& base, const Figure& other, const Keys& across) {
  const Settings a = without_defaults(base.settings);
  const Settings b = without_defaults(other.settings);
  Keys keys = varying_keys(std::vector{&a, &b});
  std::erase_if(keys, [&](const std::string& key) { return contains(across, key); });
  return keys;
}

// What a difference counts for. The work counts most, and the system least.
constexpr int64_t kTuningWeight = 1 << 10;
constexpr int64_t kWorkWeight = 1 << 20;
// No option has this name.
constexpr const char* kSystemKey = "(system)";

int64_t weight_of_key(const std::string& key, const Keys& across) {
  if (key == kSystemKey || contains(across, key)) return 1;
  if (role_of(key) == KeyRole::kVariant) return 2;
  return role_of(key) == KeyRole::kTuning ? kTuningWeight : kWorkWeight;
}

Settings with_system(const Figure& figure) {
  Settings settings = without_defaults(figure.settings);
  settings[kSystemKey] = figure.system;
  return settings;
}

// How far apart a pair is in its work and tuning.
int64_t gap_in(const Pairing& pairing, const Keys& across) {
  int64_t weight = 0;
  for (const std::string& key : differing_keys(*pairing.base, *pairing.other, across))
    weight += weight_of_key(key, across);
  return weight / kTuningWeight;
}

bool changes_the_work(const std::string& key) {
  return role_of(key) >= KeyRole::kCondition || key == "sync" || key == "gradient_precision" || key == "direct_io" ||
         contains({"shard", "accumulate", "recompute"}, key);
}

Difference difference_in(const std::string& key, const Settings& base, const Settings& other) {
  const auto shown = [&](const Settings& settings) {
    return settings.contains(key) ? settings.at(key) : std::string(key == "origin" ? "measured" : "none");
  };
  return {key, shown(base), shown(other)};
}

}  // namespace

Settings pairing_key(const Figure& figure, const Keys& across) {
  Settings key = without(without_defaults(figure.settings), across);
  std::erase_if(key, [](const auto& entry) {
    const std::string& name = entry.first;
    return role_of(name) != KeyRole::kWork &&
           !contains({"engine", "batch", "ranks", "tenant", "phase", "concurrency", "rate"}, name);
  });
  key["unit"] = figure.unit;
  return key;
}

Estimate ratio_between(const Figure& base, const Figure& other) {
  return (took_turns(base, other) ? paired_ratio : independent_ratio)(base.rates(), other.rates());
}

std::vector<Pairing> pair_figures(const Figures& base, const Figures& others, const Keys& across) {
  std::map<Settings, std::pair<Figures, NearestSettings>> candidates;
  for (const Figures& alike : group_by(base, [&](const Figure* figure) { return pairing_key(*figure, across); })) {
    std::vector<Settings> settings;
    settings.reserve(alike.size());
    for (const Figure* figure : alike) settings.push_back(with_system(*figure));
    candidates.try_emplace(
        pairing_key(*alike[0], across), alike,
        NearestSettings(settings, [&](const std::string& key) { return weight_of_key(key, across); }));
  }
  std::vector<std::pair<Pairing, int64_t>> offers;
  // For a base figure and a system, how near that system's nearest figure is.
  std::map<std::pair<const Figure*, std::string>, int64_t> nearest;
  for (const Figure* other : others) {
    const auto found = candidates.find(pairing_key(*other, across));
    if (found == candidates.end()) continue;
    auto& [figures, search] = found->second;
    const Pairing pairing{figures[search.find(with_system(*other))], other};
    const int64_t gap = offers.emplace_back(pairing, gap_in(pairing, across)).second;
    int64_t& least = nearest.try_emplace({pairing.base, other->system}, gap).first->second;
    least = std::min(least, gap);
  }
  std::vector<Pairing> pairings;
  for (const auto& [one, gap] : offers) {
    if (gap == nearest.at({one.base, one.other->system}))
      pairings.push_back(
          {one.base, one.other, ratio_between(*one.base, *one.other), took_turns(*one.base, *one.other)});
  }
  return pairings;
}

std::vector<Difference> work_differences(const Pairing& pairing, const Keys& across) {
  std::vector<Difference> differences;
  for (const std::string& key : differing_keys(*pairing.base, *pairing.other, across)) {
    const bool follows_ranks = (key == "sync" || key == "gradient_precision" || key == "shard") &&
                               pairing.base->result->settings.ranks != pairing.other->result->settings.ranks;
    if (key == "log") {
      differences.push_back({"model", "unknown", "unknown"});
    } else if (changes_the_work(key) && !follows_ranks) {
      differences.push_back(difference_in(key, pairing.base->settings, pairing.other->settings));
    }
  }
  const auto& base = pairing.base->result->model.flops_per_sample;
  const auto& other = pairing.other->result->model.flops_per_sample;
  if (base && other && std::abs(*other - *base) > 0.001 * *base)
    differences.push_back({"FLOPs a sample", fmt::format("{:.4g}", *base), fmt::format("{:.4g}", *other)});
  return differences;
}

std::vector<Difference> system_differences(const Pairing& pairing, const Keys& across) {
  std::vector<Difference> differences;
  const Inventory base = inventory_of(*pairing.base->result);
  const Inventory other = inventory_of(*pairing.other->result);
  const auto value_in = [](const Inventory& inventory, const std::string& what) {
    const auto found = std::ranges::find(inventory, what, &Inventory::value_type::first);
    return found == inventory.end() || found->second.empty() ? "none" : found->second;
  };
  for (const Inventory* inventory : {&base, &other}) {
    for (const auto& [what, value] : *inventory) {
      Difference difference{what, value_in(base, what), value_in(other, what)};
      if (difference.base != difference.other && !contains(differences, difference))
        differences.push_back(std::move(difference));
    }
  }
  for (const std::string& key : differing_keys(*pairing.base, *pairing.other, across)) {
    if (!changes_the_work(key) && key != "wrap" && key != "worker")
      differences.push_back(difference_in(key, pairing.base->settings, pairing.other->settings));
  }
  return differences;
}

std::string what_was_compared(const Pairing& pairing) {
  const Result& base = *pairing.base->result;
  const Result& other = *pairing.other->result;
  const bool runtime = base.settings.system.wrap != other.settings.system.wrap;
  const bool build = base.settings.system.worker != other.settings.system.worker;
  if (!runtime) return build ? "the libraries" : "";
  // An image may have another build at the same path.
  const bool versions = std::ranges::any_of(base.software, [&](const auto& entry) {
    return entry.first != "launcher" && other.software.contains(entry.first) &&
           other.software.at(entry.first) != entry.second;
  });
  return build || versions ? "both the runtime and the libraries" : "the runtime";
}

}  // namespace gradmark
