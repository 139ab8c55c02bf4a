#include "report/study/pairing.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/among.h"
#include "report/study/inventory.h"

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
  std::erase_if(keys, [&](const std::string& key) { return is_among(key, across); });
  return keys;
}

// Lower is more alike. The work counts most, and the system least.
std::tuple<int, int, int> distance_between(const Figure& base, const Figure& other, const Keys& across) {
  std::tuple<int, int, int> distance{0, 0, base.system == other.system ? 0 : 1};
  auto& [work, tuning, system] = distance;
  for (const std::string& key : across) system += setting(base.settings, key) == setting(other.settings, key) ? 0 : 1;
  for (const std::string& key : differing_keys(base, other, across)) {
    if (role_of(key) == KeyRole::kVariant) {
      system += 2;
    } else {
      ++(role_of(key) == KeyRole::kTuning ? tuning : work);
    }
  }
  return distance;
}

bool changes_the_work(const std::string& key) {
  return role_of(key) >= KeyRole::kCondition || key == "sync" || key == "gradient_precision" || key == "direct_io";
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
    return role_of(name) != KeyRole::kWork && !is_among(name, {"engine", "batch", "ranks", "tenant", "phase"});
  });
  key["unit"] = figure.unit;
  return key;
}

std::vector<Pairing> pair_figures(const Figures& base, const Figures& others, const Keys& across) {
  std::map<Settings, Figures> candidates;
  for (const Figure* figure : base) candidates[pairing_key(*figure, across)].push_back(figure);
  const auto gap = [&](const Pairing& pairing) {
    const auto [work, tuning, system] = distance_between(*pairing.base, *pairing.other, across);
    return std::pair(work, tuning);
  };
  std::vector<Pairing> pairings;
  // For a base figure and a system, how near that system's nearest figure is.
  std::map<std::pair<const Figure*, std::string>, std::pair<int, int>> nearest;
  for (const Figure* other : others) {
    const auto found = candidates.find(pairing_key(*other, across));
    if (found == candidates.end()) continue;
    const Figure* partner =
        std::ranges::min(found->second, {}, [&](const Figure* one) { return distance_between(*one, *other, across); });
    pairings.push_back({partner, other});
    auto& least = nearest.try_emplace({partner, other->system}, gap(pairings.back())).first->second;
    least = std::min(least, gap(pairings.back()));
  }
  std::erase_if(pairings, [&](const Pairing& one) { return gap(one) > nearest.at({one.base, one.other->system}); });
  for (Pairing& pairing : pairings) {
    pairing.took_turns = took_turns(*pairing.base, *pairing.other);
    pairing.ratio =
        (pairing.took_turns ? paired_ratio : independent_ratio)(pairing.base->rates(), pairing.other->rates());
  }
  return pairings;
}

std::vector<Difference> work_differences(const Pairing& pairing, const Keys& across) {
  std::vector<Difference> differences;
  for (const std::string& key : differing_keys(*pairing.base, *pairing.other, across)) {
    const bool follows_ranks = (key == "sync" || key == "gradient_precision") &&
                               pairing.base->result->settings.ranks != pairing.other->result->settings.ranks;
    if (changes_the_work(key) && !follows_ranks)
      differences.push_back(difference_in(key, pairing.base->settings, pairing.other->settings));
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
      if (difference.base != difference.other && !is_among(difference, differences))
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
  const bool runtime = base.settings.wrap != other.settings.wrap;
  const bool build = base.settings.worker != other.settings.worker;
  if (!runtime) return build ? "the libraries" : "";
  // An image may have another build at the same path.
  const bool versions = std::ranges::any_of(base.software, [&](const auto& entry) {
    return entry.first != "launcher" && other.software.contains(entry.first) &&
           other.software.at(entry.first) != entry.second;
  });
  return build || versions ? "both the runtime and the libraries" : "the runtime";
}

}  // namespace gradmark
