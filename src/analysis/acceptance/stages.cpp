#include "analysis/acceptance/stages.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/acceptance/inventory.h"
#include "analysis/acceptance/pairs.h"
#include "analysis/identity/runs.h"
#include "base/contains.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

using Outcomes = std::vector<const CheckOutcome*>;

constexpr const char* kForNoFloor =
    "take floors from a known-good machine with --floors-from RESULTS, or set `floors:` in a suite file";

const char* remedy_for_low(const CheckOutcome& outcome) {
  if (outcome.what == kProducts)
    return "see the clocks, the power limit and the reasons for throttling in `nvidia-smi -q -d "
           "CLOCK,POWER,PERFORMANCE`";
  if (outcome.what == kMemoryBandwidth)
    return "see the memory clock and the memory's temperature in `nvidia-smi -q -d CLOCK,TEMPERATURE`";
  if (outcome.what == kHostCopies)
    return "see the link's generation and width in `nvidia-smi -q`, reseat the card, and check the IOMMU's settings";
  if (outcome.stage != CheckStage::kLinks) return "run that case by itself, and read its bottleneck";
  return outcome.host
             ? "see `nvidia-smi topo -m`, the fabric manager's log, and NCCL's choice of path with NCCL_DEBUG=INFO"
             : "look for a slow node among the pairs, and see NCCL's choice of network with NCCL_DEBUG=INFO";
}

// What is said of the devices, sorted by what it means for the verdict.
class Tally {
 public:
  void add_fault(std::string text, const std::string& remedy) {
    add(faults_, fault_remedies_, std::move(text), remedy);
  }
  void add_unknown(std::string text, const std::string& remedy) {
    add(unknown_, unknown_remedies_, std::move(text), remedy);
  }

  void add_figure(double value, const std::string& unit, const std::optional<Floor>& floor) {
    const auto rank_of = [](double figure, const std::optional<Floor>& own) {
      return own ? std::pair(false, figure / own->value) : std::pair(true, figure);
    };
    if (check_.figure && rank_of(*check_.figure, check_.floor) <= rank_of(value, floor)) return;
    check_.figure = value;
    check_.unit = unit;
    check_.floor = floor;
  }

  AcceptanceCheck verdict(const std::string& what, const std::string& if_passed) const {
    AcceptanceCheck check = check_;
    check.what = what;
    if (!faults_.empty() || unknown_.empty()) check.passed = faults_.empty();
    check.detail = check.passed == true ? if_passed : first_few(faults_.empty() ? unknown_ : faults_);
    check.remedy = join(faults_.empty() ? unknown_remedies_ : fault_remedies_, "; ");
    return check;
  }

 private:
  static void add(std::vector<std::string>& texts, std::vector<std::string>& remedies, std::string text,
                  const std::string& remedy) {
    if (texts.empty() || texts[0] != text) texts.push_back(std::move(text));
    if (!remedy.empty() && remedies.size() < 4 && !contains(remedies, remedy)) remedies.push_back(remedy);
  }

  AcceptanceCheck check_;
  std::vector<std::string> faults_, fault_remedies_, unknown_, unknown_remedies_;
};

// A fault that is the same every time agrees with itself, and shows only beside like devices.
// Returns whether any were compared.
bool compare_digests(const Outcomes& outcomes, const DeviceNames& names, Tally& tally) {
  std::map<std::string, std::map<std::string, std::vector<std::string>>> kinds;
  for (const CheckOutcome* outcome : outcomes) {
    if (outcome->digest && outcome->passed == true)
      kinds[outcome->kind.value_or("")][*outcome->digest].push_back(names.of(*outcome));
  }
  bool compared = false;
  for (const auto& [kind, digests] : kinds) {
    std::vector<std::string> all;
    for (const auto& [digest, devices] : digests) all.insert(all.end(), devices.begin(), devices.end());
    compared = compared || all.size() > 1;
    const auto most = std::ranges::max_element(digests, {}, [](const auto& entry) { return entry.second.size(); });
    if (2 * most->second.size() <= all.size()) {
      tally.add_fault(first_few(all, " and ") + " differ bitwise, and too few agree to tell which is wrong",
                      "compare each with a further GPU of that model");
      continue;
    }
    for (const auto& [digest, devices] : digests) {
      for (size_t i = 0; digest != most->first && i < devices.size(); ++i)
        tally.add_fault(fmt::format("{} gives results that differ bitwise from {} of the same model", devices[i],
                                    format_count(std::ssize(most->second), "device")),
                        "do not train on this device, and have it replaced");
    }
  }
  return compared;
}

AcceptanceCheck judge_outcomes(Outcomes outcomes, const DeviceNames& names) {
  const CheckOutcome& first = *outcomes[0];
  std::erase_if(outcomes, [](const CheckOutcome* outcome) { return !outcome->applies; });
  if (outcomes.empty()) return {.what = first.what, .detail = first.detail, .applies = false};
  Tally tally;
  std::vector<std::string> warnings;
  for (const CheckOutcome* outcome : outcomes) {
    const auto said = [&] { return fmt::format("{}: {}", names.of(*outcome), outcome->detail); };
    if (const auto& value = outcome->value) {
      const std::string unit = outcome->unit.value_or("");
      tally.add_figure(*value, unit, outcome->floor);
      if (!outcome->floor) {
        tally.add_unknown("no floor is known for this hardware", kForNoFloor);
      } else if (*value < outcome->floor->value) {
        tally.add_fault(fmt::format("{} reaches only {}", names.of(*outcome), figure_text(*value, unit)),
                        remedy_for_low(*outcome));
      }
    } else if (!outcome->passed) {
      tally.add_unknown(said(), outcome->remedy);
    } else if (!*outcome->passed) {
      tally.add_fault(said(), outcome->remedy);
    } else if (!outcome->remedy.empty()) {
      warnings.push_back(said());
    }
  }
  std::string good = outcomes[0]->detail;
  if (outcomes.size() > 1 && outcomes[0]->value)
    good += fmt::format("; the lowest of {}", format_count(std::ssize(outcomes)));
  if (compare_digests(outcomes, names, tally)) good += ", also across devices of one model";
  if (!warnings.empty())
    good = fmt::format("no fault, and {}; the first is {}", format_count(std::ssize(warnings), "warning"), warnings[0]);
  return tally.verdict(first.what, good);
}

AcceptanceCheck judge_matrices(const std::vector<const PairMatrix*>& matrices, const DeviceNames& names) {
  Tally tally;
  std::vector<std::string> remarks;
  int64_t pairs = 0;
  for (const PairMatrix* matrix : matrices) {
    const PairFindings findings = examine_pairs(*matrix, names);
    pairs += std::ssize(matrix->bytes_per_second);
    tally.add_figure(std::ranges::min(matrix->bytes_per_second), "B/s", matrix->floor);
    const std::string caveat = findings.were_compared ? "" : ", and " + findings.remarks.at(0);
    for (const std::string& fault : findings.faults) tally.add_fault(fault + caveat, kForSlowPairs);
    if (!findings.were_compared && !matrix->floor) tally.add_unknown("no floor is known" + caveat, kForNoFloor);
    if (findings.were_compared && remarks.empty()) remarks = findings.remarks;
  }
  remarks.insert(remarks.begin(),
                 pairs == 1 ? "one pair, each way"
                            : fmt::format("the slowest of {} pairs, each way; none is below half of the usual",
                                          format_count(pairs)));
  if (remarks.size() > 1) remarks[0] = fmt::format("the slowest of {} pairs, each way", format_count(pairs));
  return tally.verdict(matrices[0]->what(), join(remarks, "; "));
}

// Keeps the order in which the names first come.
template <class Item>
class ByName {
 public:
  void add(const std::string& name, const Item* item) {
    const size_t place = places_.try_emplace(name, groups.size()).first->second;
    if (place == groups.size()) groups.emplace_back();
    groups[place].push_back(item);
  }

  std::vector<std::vector<const Item*>> groups;

 private:
  std::map<std::string, size_t> places_;
};

std::vector<AcceptanceCheck> judge_stage(CheckStage stage, const std::vector<const Result*>& results,
                                         const DeviceNames& names) {
  ByName<CheckOutcome> outcomes;
  ByName<PairMatrix> matrices;
  for (const Result* result : results) {
    for (const CheckOutcome& outcome : result->checks) {
      if (outcome.stage == stage) outcomes.add(outcome.what, &outcome);
    }
    if (stage != CheckStage::kLinks) continue;
    for (const PairMatrix& matrix : result->pairs) matrices.add(matrix.what(), &matrix);
  }
  std::vector<AcceptanceCheck> checks;
  checks.reserve(outcomes.groups.size() + matrices.groups.size());
  for (const Outcomes& alike : outcomes.groups) checks.push_back(judge_outcomes(alike, names));
  for (const auto& alike : matrices.groups) checks.push_back(judge_matrices(alike, names));
  return checks;
}

}  // namespace

std::vector<HostInventory> hosts_in(const std::vector<const Result*>& results) {
  std::vector<HostInventory> hosts;
  std::map<std::string, size_t> places;
  for (const Result* result : results) {
    for (const HostInventory& own : result->inventory) {
      const auto [place, is_new] = places.try_emplace(own.host, hosts.size());
      if (is_new) hosts.push_back({.host = own.host, .driver = own.driver, .tested = own.tested});
      std::vector<Gpu>& gpus = hosts[place->second].gpus;
      for (const Gpu& gpu : own.gpus) {
        if (std::ranges::count(gpus, gpu.uuid, &Gpu::uuid) == 0) gpus.push_back(gpu);
      }
    }
  }
  return hosts;
}

std::vector<AcceptanceCheck> judge_stages(const std::vector<const Result*>& checks, const SuitePlace& suite) {
  const std::vector<HostInventory> hosts = hosts_in(checks);
  const DeviceNames names(hosts);
  std::vector<AcceptanceCheck> all;
  for (const CheckStage stage : suite.checks) {
    std::vector<AcceptanceCheck> own = judge_stage(stage, checks, names);
    if (stage == CheckStage::kInventory)
      std::ranges::move(judge_inventory(hosts, suite.expect), std::back_inserter(own));
    if (std::ranges::none_of(
            checks, [&](const Result* one) { return one->settings.check == stage && one->status == Status::kChecked; }))
      own.push_back({.what = kRunsToTheEnd,
                     .detail = "it did not run, or was interrupted",
                     .remedy = "run the whole test again"});
    for (AcceptanceCheck& check : own) {
      check.stage = replace_all(name_of(stage), "-", " ");
      all.push_back(std::move(check));
    }
  }
  return all;
}

std::vector<AcceptanceCheck> judge_case_floors(const std::vector<const Result*>& runs, const DeviceNames& names) {
  std::vector<CheckOutcome> outcomes;
  for (const Result* run : runs) {
    if (!run->suite || !run->suite->at_least) continue;
    CheckOutcome outcome{.what = run->suite->title, .host = run->machine.host, .floor = run->suite->at_least};
    if (run->settings.tenant) outcome.device = run->settings.device.text();
    if (const auto& rate = run->throughput) {
      outcome.detail = "throughput";
      outcome.value = rate->value;
      outcome.unit = rate->unit;
    } else {
      const Diagnostic reason = run->reasons.empty() ? Diagnostic{name_of(run->status)} : run->reasons[0];
      outcome.passed = false;
      outcome.detail = "it has no valid result: " + reason.cause;
      outcome.remedy = reason.remedy;
    }
    outcomes.push_back(std::move(outcome));
  }
  ByName<CheckOutcome> cases;
  for (const CheckOutcome& outcome : outcomes) cases.add(outcome.what, &outcome);
  std::vector<AcceptanceCheck> checks;
  checks.reserve(cases.groups.size());
  for (const Outcomes& alike : cases.groups) checks.push_back(judge_outcomes(alike, names));
  return checks;
}

std::string work_apart_from_device(const Requested& requested, const std::optional<SuitePlace>& suite,
                                   const std::optional<std::string>& model) {
  Result asked{.settings = {.model = model}, .requested = requested, .suite = suite};
  for (const char* key : {"device", "label", "price"}) asked.requested.erase(key);
  return suite_case_of(asked);
}

}  // namespace gradmark
