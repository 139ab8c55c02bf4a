#include "report/sections/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "base/contains.h"
#include "base/error.h"
#include "base/text/units.h"
#include "report/sections/pairs.h"

namespace gradmark {
namespace {

constexpr size_t kSmallestFleet = 3;
constexpr double kLeastOutlier = 0.05;

struct Side {
  std::string name;
  Figures figures;
  // The cases that gave no figure.
  std::vector<const Run*> failures;
  bool has_many_systems = false;
  // The keys of --across, unless the name tells their values.
  Keys freed;

  std::string name_for(const Figure& figure) const {
    return listed({name, listed({has_many_systems ? figure.system : "", figure.label(freed)})}, ": ");
  }
};

std::vector<Side> sides_by(const Study& study, const std::function<std::string(const Run&)>& name_of_side) {
  std::vector<Side> sides;
  std::map<std::string, size_t> places;
  const auto side_of = [&](const Run& run) -> Side& {
    const auto [place, is_new] = places.try_emplace(name_of_side(run), sides.size());
    return is_new ? sides.emplace_back(Side{place->first}) : sides[place->second];
  };
  // A case that failed has not seen its machine, so its system's name may be a shorter one.
  for (const Run& run : study.runs()) {
    if (run.result->throughput || run.result->settings.system.wrap || run.result->settings.system.worker) side_of(run);
  }
  for (const Figure* figure : study.figures()) side_of(*figure).figures.push_back(figure);
  for (const Run& run : study.runs()) {
    if (!run.result->throughput) side_of(run).failures.push_back(&run);
  }
  for (Side& side : sides) side.has_many_systems = group_by(side.figures, &Figure::system).size() > 1;
  return sides;
}

std::vector<Side> sides_within(NamedResults& only, const Keys& across, const ModelNames& models,
                               std::deque<Study>& studies) {
  if (!across.empty()) {
    return sides_by(studies.emplace_back(only.results, models), [&](const Run& run) {
      const std::string text = describe(run.settings, across);
      return text.empty() ? "no " + across[0] : text;
    });
  }
  std::vector<Side> sides =
      sides_by(studies.emplace_back(only.results, models), [](const Run& run) { return run.system; });
  if (sides.size() > 1) return sides;
  for (Result& result : only.results) result.settings.system.label.reset();
  return sides_by(studies.emplace_back(only.results, models), [](const Run& run) { return run.system; });
}

std::vector<Side> sides_of(std::vector<NamedResults>& operands, const Keys& across, const ModelNames& models,
                           std::deque<Study>& studies) {
  std::vector<Side> sides;
  if (operands.size() > 1) {
    for (NamedResults& operand : operands) {
      // To give logs as one operand is to say that they are one system's.
      for (Result& result : operand.results) {
        if (result.origin == Origin::kImported && !result.settings.system.label)
          result.settings.system.label = operand.name;
      }
      sides.push_back(
          sides_by(studies.emplace_back(operand.results, models), [&](const Run&) { return operand.name; }).at(0));
      sides.back().freed = across;
    }
    return sides;
  }
  sides = sides_within(operands[0], across, models, studies);
  if (sides.size() > 1) return sides;
  throw InputError(
      fmt::format("{} holds only {}, so there is nothing to compare it with", operands[0].name, sides.at(0).name),
      "give other results too, or divide these with --across KEY");
}

Keys keys_for_cases(const std::vector<Side>& sides, const Keys& across) {
  Settings telling{{"model", ""}, {"mode", ""}, {"origin", ""}, {"engine", ""}, {"precision", ""}, {"batch", ""}};
  for (const Side& side : sides) {
    for (const std::string& key : varying_keys(side.figures)) telling[key];
  }
  return keys_of(without(telling, across));
}

DataTable survey(Document& document, const std::vector<Side>& sides, const CompareRequest& request, const Keys& keys) {
  using Member = std::pair<std::string, const Figure*>;
  std::vector<Member> all;
  for (const Side& side : sides) {
    for (const Figure* figure : side.figures) all.emplace_back(side.name_for(*figure), figure);
  }
  DataTable table{"fleet",
                  "Against the fleet's median",
                  {{"case"}, {"system"}, {"throughput"}, {"unit"}, {"median"}, {"ratio"}, {"outlier"}}};
  std::vector<std::string> outliers;
  const auto peers_of = [&](const Member& member) {
    const Settings& settings = member.second->settings;
    // Only `device` may be free here: eight GPUs are a fleet, and eight batch sizes are not.
    return std::tuple(pairing_key(*member.second, {}), work_of(settings), setting(settings, "wrap"),
                      setting(settings, "worker"), setting(settings, "isa"));
  };
  const bool is_fleet = request.across.empty() || request.across == Keys{"device"};
  for (const std::vector<Member>& peers : group_by(is_fleet ? all : std::vector<Member>(), peers_of)) {
    std::vector<Member> bests;
    std::vector<double> rates;
    for (const std::vector<Member>& own : group_by(peers, &Member::first)) {
      bests.push_back(std::ranges::max(own, {}, [](const Member& member) { return member.second->rate.value; }));
      rates.push_back(bests.back().second->rate.value);
    }
    if (bests.size() < kSmallestFleet) continue;
    const Fleet fleet = summarize_fleet(rates, std::max(kLeastOutlier, request.tolerance));
    for (size_t i = 0; i < bests.size(); ++i) {
      const auto& [name, figure] = bests[i];
      const double ratio = rates[i] / fleet.median;
      const char* side = ratio < 1 ? "below" : "above";
      table.rows.push_back({figure->label(keys), name, figure_cell(rates[i]), figure->unit, figure_cell(fleet.median),
                            ratio_cell(ratio), fleet.is_outlier[i] ? side : ""});
      if (!fleet.is_outlier[i]) continue;
      outliers.push_back(fmt::format("{}: {} is an outlier, {} {} the median of {} systems.{}", figure->label(keys),
                                     name, format_percent(std::abs(ratio - 1)), side, bests.size(),
                                     figure->runs.size() == 1 ? " It ran once, so run it again to be sure." : ""));
    }
  }
  document.add_findings("outlier", outliers);
  if (!table.rows.empty() && outliers.empty())
    document.findings.push_back({"fleet", "No system stands out from the fleet's median."});
  return table;
}

DataTable warnings_table(Document& document, const std::vector<Side>& sides, const Keys& keys) {
  DataTable table{"warnings", "The results' own warnings", {{"side"}, {"case"}, {"message"}}};
  int64_t runs = 0;
  int64_t warned = 0;
  for (const Side& side : sides) {
    runs += std::ssize(side.failures);
    for (const Figure* figure : side.figures) {
      std::set<std::string> said;
      for (const Result* run : figure->runs) {
        ++runs;
        warned += run->warnings.empty() ? 0 : 1;
        for (const Diagnostic& warning : run->warnings) {
          if (said.insert(warning.text()).second)
            table.rows.push_back({side.name_for(*figure), figure->label(keys), warning.text()});
        }
      }
    }
  }
  if (warned > 0) document.findings.push_back(warned_finding(warned, runs));
  return table;
}

// A ratio says nothing of the runs that gave no figure.
std::vector<std::string> losses_of(const std::vector<Side>& sides) {
  std::vector<std::string> losses;
  for (const Side& side : sides) {
    const int64_t lost = std::ranges::count_if(side.failures, [](const Run* run) {
      return run->result->status != Status::kDoesNotFit && run->result->status != Status::kUnsupported;
    });
    int64_t runs = std::ssize(side.failures);
    for (const Figure* figure : side.figures) runs += std::ssize(figure->runs);
    if (lost > 0 && !side.figures.empty())
      losses.push_back(fmt::format("{} of {} of {} failed, and the ratios use only the other runs.", format_count(lost),
                                   format_count(runs, "run"), side.name));
  }
  return losses;
}

// Those whose work no paired one has done.
Figures work_left_unpaired(Figures figures, const std::set<const Figure*>& paired, const Keys& across) {
  std::set<std::pair<Settings, Settings>> covered;
  const auto cover = [&](const Figure* one) {
    return std::pair(pairing_key(*one, across), work_of(without(one->settings, across)));
  };
  for (const Figure* figure : figures) {
    if (paired.contains(figure)) covered.insert(cover(figure));
  }
  std::erase_if(figures, [&](const Figure* figure) { return covered.contains(cover(figure)); });
  return figures;
}

// Names the key that keeps the first figures of two sides apart.
[[noreturn]] void refuse_unpaired(const Side& base, const Side& other, const Keys& across) {
  if (base.figures.empty() || other.figures.empty())
    throw InputError(fmt::format("{} has no valid result", (base.figures.empty() ? base : other).name),
                     "`gradmark report` says why");
  const Settings a = pairing_key(*base.figures[0], across);
  const Settings b = pairing_key(*other.figures[0], across);
  const Keys keys = varying_keys(std::vector{&a, &b});
  throw InputError(fmt::format("no case of {} pairs with one of {}: the first has {}, against {}", other.name,
                               base.name, listed({describe(b, keys)}), listed({describe(a, keys)})),
                   contains(keys, "unit")
                       ? "run the same cases on both"
                       : "run the same cases on both, or allow the difference with --across " + join(keys, ","));
}

}  // namespace

Comparison compare_results(std::vector<NamedResults> operands, const CompareRequest& request) {
  std::vector<const std::vector<Result>*> collections;
  collections.reserve(operands.size());
  for (const NamedResults& operand : operands) collections.push_back(&operand.results);
  const ModelNames models(collections, contains(request.across, "model") || contains(request.across, "config"));
  std::deque<Study> studies;
  const std::vector<Side> sides = sides_of(operands, request.across, models, studies);
  const Side& base = sides[0];
  const Keys keys = keys_for_cases(sides, request.across);
  Comparison comparison{
      {"gradmark comparison",
       fmt::format("{} against {}", sides.size() == 2 ? sides[1].name : format_count(std::ssize(sides) - 1, "other"),
                   base.name)}};
  Document& document = comparison.document;
  PairTables tables(request.across, request.tolerance);
  DataTable unpaired{"unpaired", "Cases that could not be compared", {{"side"}, {"case"}, {"why"}}};
  GateSection gate(request.limits, request.fail_below);
  std::vector<std::string> trips;
  bool any_pair = false;
  for (const Side& side : std::span(sides).subspan(1)) {
    std::set<const Figure*> paired;
    for (const Pairing& pairing : pair_figures(base.figures, side.figures, request.across)) {
      const std::string case_text = pairing.other->label(keys);
      tables.add(pairing, case_text, base.name_for(*pairing.base), side.name_for(*pairing.other));
      gate.add_pair(pairing, case_text, side.name_for(*pairing.other));
      paired.insert({pairing.base, pairing.other});
      any_pair = true;
      if (pairing.ratio.value < request.fail_below)
        trips.push_back(fmt::format("{}: {} is at {:.3f}x, below {:g}.",
                                    with_suite_name(*pairing.other->result, case_text), side.name_for(*pairing.other),
                                    pairing.ratio.value, request.fail_below.value_or(0)));
    }
    for (const Figure* figure : work_left_unpaired(base.figures, paired, request.across)) {
      unpaired.rows.push_back({base.name_for(*figure), figure->label(keys), side.name + " has no valid result for it"});
      const auto failure = std::ranges::find_if(
          side.failures, [&](const Run* run) { return may_be_run_of(*run, *figure, request.across); });
      gate.add_lost(*figure, figure->label(keys), side.name, failure == side.failures.end() ? nullptr : *failure);
      if (request.fail_below)
        trips.push_back(fmt::format("{}: {} has no valid result for it.", figure->label(keys), side.name));
    }
    for (const Figure* figure : side.figures) {
      if (!paired.contains(figure))
        unpaired.rows.push_back(
            {side.name_for(*figure), figure->label(keys), base.name + " has no valid result for it"});
    }
  }
  const bool has_failures =
      std::ranges::any_of(std::span(sides).subspan(1), [](const Side& side) { return !side.failures.empty(); });
  if (!any_pair && (base.figures.empty() || !has_failures || (!request.fail_below && request.limits.empty())))
    refuse_unpaired(base, sides[1], request.across);
  for (const Side& side : sides) {
    for (const Run* run : side.failures)
      unpaired.rows.push_back(
          {side.name, describe(run->settings, keys),
           listed({name_of(run->result->status), fmt::format("{}", fmt::join(run->result->reasons, ". "))}, ": ")});
  }

  Figures all;
  for (const Side& side : sides) all.insert(all.end(), side.figures.begin(), side.figures.end());
  comparison.gate = gate.finish(document, all);
  comparison.has_tripped = !trips.empty();
  comparison.uncompared = std::ssize(unpaired.rows);
  comparison.losses = losses_of(sides);
  document.add_findings("gate", trips);
  document.add_findings("failed", comparison.losses);
  Section section{"Comparison", "Confidence intervals come from the variation between repeated runs."};
  section.tables.push_back(survey(document, sides, request, keys));
  if (!unpaired.rows.empty())
    document.findings.push_back(
        {"warning", fmt::format("{} could not be compared.", format_count(std::ssize(unpaired.rows), "case"))});
  section.tables.push_back(std::move(unpaired));
  section.tables.push_back(warnings_table(document, sides, keys));
  tables.finish(document, std::move(section));
  add_doubts(document, models, all);
  return comparison;
}

}  // namespace gradmark
