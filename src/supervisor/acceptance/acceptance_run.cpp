#include "supervisor/acceptance/acceptance_run.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/contains.h"
#include "base/process/interrupt.h"
#include "base/text/units.h"
#include "options/suites/suite_plan.h"
#include "options/unused_options.h"
#include "supervisor/acceptance/schedule.h"

namespace gradmark {
namespace {

using Devices = std::vector<const TestedDevice*>;

// Beyond a check's own length, after which its device counts as hung.
constexpr double kPatienceSeconds = 180;
// The same for a case of the burn-in, which first loads a model and lets cuDNN time its algorithms.
constexpr double kBurnInPatienceSeconds = 600;
constexpr const char* kForABrokenRun = "see dmesg for Xid errors, reset the GPU or reboot, and test again";

// Those that a stage gives for each device.
std::vector<const char*> checks_in(CheckStage stage) {
  if (stage == CheckStage::kPeaks) return {kProducts, kMemoryBandwidth, kHostCopies};
  if (stage == CheckStage::kCorruption) return {kRepeatedProducts, kRepeatedTraining};
  return {stage == CheckStage::kHealth ? kSelftest : kMemoryPattern};
}

std::string why_broken(const Result& result) {
  if (result.status == Status::kTimeout)
    return "it hung, and was stopped after " + format_seconds(result.settings.length.timeout.value_or(0));
  std::vector<std::string> causes;
  causes.reserve(result.reasons.size());
  for (const Diagnostic& reason : result.reasons) causes.push_back(reason.cause);
  return first_few(causes);
}

class AcceptanceRun {
 public:
  AcceptanceRun(Leader& leader, const AcceptancePlan& plan, SweepObserver& observer)
      : leader_(&leader),
        plan_(&plan),
        observer_(&observer),
        devices_(tested_devices(leader.nodes(), leader.collect_offers())) {
    for (TestedDevice& device : devices_) {
      for (PlannedCase& planned : device.cases) {
        if (planned.suite) planned.suite->burn_in_cases = devices_[0].cases.size();
      }
      working_.push_back(&device);
    }
  }

  SweepOutcome run() {
    std::vector<CheckStage> stages = plan_->suite->checks;
    std::erase_if(stages,
                  [&](CheckStage stage) { return stage != CheckStage::kInventory && !is_chosen(name_of(stage)); });
    std::vector<size_t> cases;
    for (size_t i = 0; i < devices_[0].cases.size(); ++i) {
      if (is_chosen("burn-in") || is_chosen(devices_[0].cases[i].suite.value_or(SuitePlace()).title))
        cases.push_back(i);
    }
    parts_ = stages.size() + cases.size();
    for (const CheckStage stage : stages) {
      if (can_go_on()) run_stage(stage);
    }
    const BurnInLengths lengths = burn_in_lengths(plan_->duration.value_or(0), now() - began_,
                                                  std::max(1, static_cast<int>(cases.size())), most_on_a_host());
    for (const size_t index : cases) {
      if (can_go_on() && !working_.empty()) burn_in(index, lengths);
    }
    return std::move(outcome_);
  }

 private:
  bool is_chosen(const std::string& name) const { return !plan_->only || is_chosen_by(*plan_->only, name); }
  bool can_go_on() const { return !outcome_.cut_short && interrupt_signal() == 0; }

  int most_on_a_host() const {
    return std::ranges::max(devices_, {}, [](const TestedDevice& one) { return one.on_host.count; }).on_host.count;
  }

  std::vector<Result> run_apart(const std::vector<PlacedCase>& cases) {
    if (!can_go_on()) return {};
    auto [results, ends_job] =
        supervise_apart(*leader_, cases, [&](const Progress& now) { observer_->on_progress(now); });
    outcome_.cut_short = ends_job;
    return std::move(results);
  }

  void record(Result result) {
    observer_->on_result(result);
    outcome_.results.push_back(std::move(result));
  }

  void start_part(const PlannedCase& planned, const std::string& name) {
    observer_->on_start(planned, started_++, parts_);
    leader_->say(fmt::format("part {} of {}: {}", started_, parts_, name));
  }

  // What each worker of a stage is asked.
  Case check_case(CheckStage stage, double more_patience = 0) const {
    const double total = plan_->counts_steps ? 1 : plan_->duration.value_or(plan_->suite->together.value_or(0));
    Case settings{.mode = Mode::kCheck, .engine = std::nullopt, .check = stage};
    if (stage == CheckStage::kMemory || stage == CheckStage::kCorruption)
      settings.length.duration = total * (stage == CheckStage::kMemory ? 0.03 : 0.05);
    settings.length.timeout = devices_[0].cases[0].settings.length.timeout.value_or(
                                  kPatienceSeconds + 2 * settings.length.duration.value_or(0)) +
                              more_patience;
    return settings;
  }

  // The one result into which a stage's workers' are gathered.
  Result new_stage_result(CheckStage stage) const {
    const PlannedCase& first = devices_[0].cases[0];
    Result result =
        blank_result({{.mode = Mode::kCheck, .engine = std::nullopt, .system = first.settings.system, .check = stage}});
    result.status = Status::kChecked;
    result.id = random_id();
    result.run = leader_->run();
    SuitePlace& place = result.suite.emplace(first.suite.value_or(SuitePlace()));
    place.entry = 0;
    place.title = name_of(stage);
    place.key.clear();
    place.at_least.reset();
    return result;
  }

  std::optional<Floor> floor_for(const std::string& figure, const std::optional<int>& ranks,
                                 const std::optional<Floor>& built_in) const {
    if (auto floor = plan_->known_good.floor_for(figure, ranks)) return floor;
    const std::map<std::string, Floor>& own = plan_->suite->floors;
    return own.contains(figure) ? own.at(figure) : built_in;
  }

  void gather(Result& into, Result part) const {
    if (part.status == Status::kInterrupted) {
      into.status = part.status;
      into.reasons = part.reasons;
    }
    into.software.merge(part.software);
    for (const Diagnostic& warning : part.warnings) {
      if (into.warnings.size() < 8 && !contains(into.warnings, warning)) into.warnings.push_back(warning);
    }
    for (CheckOutcome& outcome : part.checks) {
      if (outcome.value) outcome.floor = floor_for(outcome.what, outcome.ranks, outcome.floor);
      into.checks.push_back(std::move(outcome));
    }
    for (PairMatrix& matrix : part.pairs) {
      matrix.floor = floor_for(matrix.what(), std::nullopt, matrix.floor);
      into.pairs.push_back(std::move(matrix));
    }
    std::ranges::move(part.inventory, std::back_inserter(into.inventory));
  }

  static bool broke_off(const Result& result) {
    return result.status != Status::kChecked && result.status != Status::kInterrupted;
  }

  void run_stage(CheckStage stage) {
    Result result = new_stage_result(stage);
    start_part({result.settings}, name_of(stage));
    if (stage == CheckStage::kInventory) {
      take_inventory(result);
    } else if (stage == CheckStage::kLinks) {
      return check_links(std::move(result));
    } else {
      check_each_device(stage, result);
    }
    record(std::move(result));
  }

  void take_inventory(Result& result) {
    std::vector<PlacedCase> cases;
    std::map<std::string, int> tested;
    for (int node = 0; node < std::ssize(leader_->nodes()); ++node) {
      Case settings = check_case(CheckStage::kInventory);
      settings.device = "cpu";
      settings.system = result.settings.system;
      cases.push_back({{settings}, {{.node = node}}});
    }
    for (Result& part : run_apart(cases)) {
      // Every worker that is on the CPU of a GPU machine would say so.
      part.warnings.clear();
      if (broke_off(part)) {
        result.checks.push_back({.stage = CheckStage::kInventory,
                                 .what = kRunsToTheEnd,
                                 .host = part.machine.host,
                                 .passed = false,
                                 .detail = why_broken(part),
                                 .remedy = "check that nvidia-smi answers there"});
      }
      gather(result, std::move(part));
    }
    for (const TestedDevice& device : devices_)
      tested[device.host] += !device.spec().uuid.empty() || device.spec().kind == DeviceSpec::Kind::kCuda ? 1 : 0;
    for (HostInventory& host : result.inventory) host.tested = tested[host.host];
  }

  void check_each_device(CheckStage stage, Result& result) {
    // Each device's host copies wait for those of the devices before it.
    constexpr double kSecondsForATurn = 10;
    std::vector<PlacedCase> cases;
    for (size_t i = 0; i < working_.size(); ++i) {
      const bool follows = i > 0 && working_[i - 1]->host == working_[i]->host;
      const int turn = follows ? cases.back().placements[0].host.index + 1 : 0;
      cases.push_back(place_check(check_case(stage, stage == CheckStage::kPeaks ? turn * kSecondsForATurn : 0),
                                  leader_->nodes(), {working_[i]}));
      cases.back().placements[0].host.index = turn;
    }
    const auto add_for_all = [&](const TestedDevice& device, CheckOutcome outcome) {
      outcome.stage = stage;
      outcome.host = device.host;
      outcome.device = device.spec().text();
      for (const char* what : checks_in(stage)) result.checks.emplace_back(outcome).what = what;
    };
    std::vector<Result> parts = run_apart(cases);
    for (const TestedDevice* device : lost_)
      add_for_all(*device, {.detail = "it was left out, since it broke off an earlier check"});
    const Devices tried = std::exchange(working_, {});
    for (size_t i = 0; i < parts.size(); ++i) {
      (broke_off(parts[i]) ? lost_ : working_).push_back(tried[i]);
      if (broke_off(parts[i]))
        add_for_all(*tried[i], {.passed = false, .detail = why_broken(parts[i]), .remedy = remedy_for(parts[i])});
      gather(result, std::move(parts[i]));
    }
  }

  static std::string remedy_for(const Result& broken) {
    const bool has_own =
        broken.status != Status::kTimeout && !broken.reasons.empty() && !broken.reasons[0].remedy.empty();
    return has_own ? broken.reasons[0].remedy : kForABrokenRun;
  }

  // Returns whether all ran to their ends.
  bool run_link_groups(const std::vector<Devices>& groups, bool pairs, Result& result) {
    std::vector<PlacedCase> cases;
    for (const Devices& group : groups) {
      // Pairs take a round for each rank.
      Case settings = check_case(CheckStage::kLinks, pairs ? 5.0 * static_cast<double>(group.size()) : 0);
      settings.exchange = {.collectives = plan_->collectives, .pairs = pairs};
      cases.push_back(place_check(settings, leader_->nodes(), group));
    }
    std::vector<Result> parts = run_apart(cases);
    const bool all_ran = std::ranges::none_of(parts, broke_off);
    for (size_t i = 0; i < parts.size(); ++i) {
      const bool is_one_host = groups[i].front()->host == groups[i].back()->host;
      if (broke_off(parts[i])) {
        result.checks.push_back(
            {.stage = CheckStage::kLinks,
             .what = parts[i].status == Status::kInvalid ? "data integrity" : kRunsToTheEnd,
             .host = is_one_host ? std::optional(groups[i][0]->host) : std::nullopt,
             .passed = parts[i].status == Status::kUnsupported ? std::nullopt : std::optional(false),
             .detail = why_broken(parts[i]),
             .remedy = remedy_for(parts[i])});
      }
      gather(result, std::move(parts[i]));
    }
    return all_ran;
  }

  void check_links(Result result) {
    const LinkGroups groups = link_groups(working_);
    if (groups.within_hosts.empty() && groups.whole_job.empty()) {
      result.checks.push_back({.stage = CheckStage::kLinks,
                               .what = "collectives",
                               .applies = !lost_.empty(),
                               .detail = lost_.empty() ? "there are no two whole GPUs or nodes to link"
                                                       : "no two devices were left to link"});
    }
    run_link_groups(groups.within_hosts, /*pairs=*/true, result);
    bool goes_on = groups.whole_job.empty() || run_link_groups({groups.whole_job}, /*pairs=*/false, result);
    record(std::move(result));
    // A large job's matrices would be too much for one file.
    for (size_t rail = 0; rail < groups.rails.size() && (goes_on || rail == 0) && can_go_on(); ++rail) {
      Result own = new_stage_result(CheckStage::kLinks);
      goes_on = run_link_groups({groups.rails[rail]}, /*pairs=*/true, own);
      record(std::move(own));
    }
  }

  PlacedCase tenant_for(const TestedDevice& device, size_t index, SharePhase phase,
                        std::optional<double> seconds) const {
    PlacedCase placed{device.cases.at(index), {{.node = device.node, .host = {0, device.on_host.count}}}};
    Case& settings = placed.planned.settings;
    settings.tenant = &device - devices_.data() + 1;
    settings.ranks = 1;
    settings.phase = phase;
    if (seconds) {
      settings.length.steps = settings.length.epochs = std::nullopt;
      settings.length.duration = seconds;
      placed.planned.requested.erase("steps");
      placed.planned.requested["duration"] = fmt::format("{:.3g}s", *seconds);
    }
    if (!settings.length.timeout)
      settings.length.timeout = kBurnInPatienceSeconds + 1.2 * settings.length.duration.value_or(3600);
    return placed;
  }

  // Returns the results by their tenants' numbers.
  std::map<int, Result> run_tenants(const std::vector<PlacedCase>& cases, const std::map<int, Result>& alone) {
    std::map<int, Result> results;
    for (Result& result : run_apart(cases)) {
      const int tenant = result.settings.tenant.value_or(0);
      std::ranges::copy(notes_on_unused_options({{result.settings, result.requested}})[0],
                        std::back_inserter(result.notes));
      if (result.settings.phase == SharePhase::kTogether) result.sharing.tenants = cases.size();
      if (const auto own = alone.find(tenant); own != alone.end() && own->second.throughput && result.throughput)
        result.sharing.slowdown =
            own->second.throughput.value_or(Throughput()).value / result.throughput.value_or(Throughput()).value;
      if (result.status == Status::kTimeout) std::erase(working_, &devices_[tenant - 1]);
      record(results[tenant] = std::move(result));
    }
    return results;
  }

  void burn_in(size_t index, const BurnInLengths& lengths) {
    const PlannedCase& first = devices_[0].cases[index];
    start_part({{.mode = first.settings.mode, .model = first.settings.model}}, "burn-in");
    std::map<int, Result> alone;
    // One device of each host at a time.
    for (int turn = 0; turn < most_on_a_host() && (lengths.alone || !plan_->duration); ++turn) {
      std::vector<PlacedCase> cases;
      for (const TestedDevice* device : working_) {
        if (device->on_host.index == turn)
          cases.push_back(tenant_for(*device, index, SharePhase::kAlone, lengths.alone));
      }
      alone.merge(run_tenants(cases, {}));
    }
    std::optional<double> seconds = plan_->suite->together.value_or(0) / static_cast<double>(devices_[0].cases.size());
    if (plan_->duration || plan_->counts_steps)
      seconds = plan_->duration ? std::optional(lengths.together) : std::nullopt;
    std::vector<PlacedCase> cases;
    for (const TestedDevice* device : working_) {
      Case& settings = cases.emplace_back(tenant_for(*device, index, SharePhase::kTogether, seconds)).planned.settings;
      // A slowdown means something only at the same batch.
      if (const auto own = alone.find(settings.tenant.value_or(0)); own != alone.end() && own->second.throughput) {
        settings.batch = own->second.settings.batch;
        settings.batch_rule = own->second.settings.batch_rule;
      }
    }
    run_tenants(cases, alone);
  }

  Leader* leader_;
  const AcceptancePlan* plan_;
  SweepObserver* observer_;
  double began_ = now();
  std::vector<TestedDevice> devices_;
  // A device that hangs or fails in a check is left out of the rest.
  Devices working_, lost_;
  size_t parts_ = 0;
  size_t started_ = 0;
  SweepOutcome outcome_;
};

}  // namespace

SweepOutcome run_acceptance(Leader& leader, const AcceptancePlan& plan, SweepObserver& observer) {
  return AcceptanceRun(leader, plan, observer).run();
}

}  // namespace gradmark
