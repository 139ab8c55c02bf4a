#include "analysis/verdicts/acceptance.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "analysis/acceptance/stages.h"
#include "analysis/identity/runs.h"
#include "analysis/statistics/rate.h"
#include "analysis/verdicts/health.h"
#include "base/text/units.h"

namespace gradmark {
namespace {

using Runs = std::vector<const Result*>;

// Over less, noise would pass for drift.
constexpr double kLeastDriftSeconds = 60;

std::string device_of(const Result& result, const DeviceNames& names) {
  return fmt::format("{} ({} {})", names.of(result.settings.device.text(), result.machine.host),
                     result.settings.model.value_or("run"), result.settings.phase.value_or(SharePhase::kAlone));
}

// It fails with its `faults`, and otherwise passes if there is something to say for it.
AcceptanceCheck verdict_on(std::string what, const std::vector<std::string>& faults,
                           const std::optional<std::string>& good, const char* remedy, const Diagnostic& unknown) {
  if (!faults.empty()) return {.what = std::move(what), .passed = false, .detail = first_few(faults), .remedy = remedy};
  if (good) return {std::move(what), true, *good};
  return {.what = std::move(what), .detail = unknown.cause, .remedy = unknown.remedy};
}

// Wrong arithmetic leaves a run with no figure. An interruption does too, but says nothing about the device.
AcceptanceCheck judge_runs(const Runs& runs, const DeviceNames& names) {
  std::vector<std::string> faults;
  std::optional<double> worst;
  bool was_interrupted = false;
  for (const Result* run : runs) {
    worst = std::max(worst, run->arithmetic_error);
    if (run->status == Status::kInterrupted) {
      was_interrupted = true;
    } else if (!run->throughput) {
      faults.push_back(fmt::format("{}: {}", device_of(*run, names),
                                   run->reasons.empty() ? name_of(run->status) : run->reasons[0].cause));
    }
  }
  const char* what = "runs and arithmetic";
  const char* remedy = "see dmesg for Xid errors, and run that case by itself on that device";
  if (was_interrupted) return verdict_on(what, faults, {}, remedy, {"it was interrupted", "run the whole test again"});
  if (std::ranges::none_of(runs, [](const Result* run) { return run->settings.phase == SharePhase::kTogether; }))
    faults.emplace_back("the devices never ran together");
  return verdict_on(
      what, faults,
      worst ? std::optional(fmt::format("all ran, with a relative error of at most {:.2g}", *worst)) : std::nullopt,
      remedy, {"all ran, and none computed anything"});
}

// Cases of one model may differ in their batch or precision, and are then not held against each other.
AcceptanceCheck judge_outliers(const Runs& runs, const DeviceNames& names, double limit) {
  std::map<std::string, Runs> alike;
  for (const Result* run : runs) {
    const Gpu gpu = run->machine.gpu.value_or(Gpu());
    if (run->throughput)
      alike[fmt::format("{} {} {} {} {}", run->settings.phase.value_or(SharePhase::kAlone), run->settings.repeat,
                        gpu.name, gpu.mig_profile.value_or(""),
                        work_apart_from_device(run->requested, run->suite, run->settings.model))]
          .push_back(run);
  }
  std::vector<std::string> faults;
  std::optional<double> worst;
  for (auto& [kind, group] : alike) {
    if (group.size() < 2) continue;
    std::ranges::sort(group, {}, [](const Result* run) { return rate_of(*run); });
    // The upper one, so that of two devices the slower is held against the faster.
    const double median = rate_of(*group[group.size() / 2]);
    for (const Result* run : group) {
      const double shortfall = 1 - rate_of(*run) / median;
      worst = std::max(worst.value_or(0), shortfall);
      if (shortfall > limit)
        faults.push_back(fmt::format("{} is {} below the median", device_of(*run, names), format_percent(shortfall)));
    }
  }
  AcceptanceCheck check =
      verdict_on("outliers", faults,
                 worst ? std::optional(fmt::format("the slowest is {} below the median, and {} is allowed",
                                                   format_percent(*worst), format_percent(limit)))
                       : std::nullopt,
                 "compare its clocks, power and temperature with the others', and check its cooling",
                 {"there are no two devices of one kind"});
  // Where some runs have no figure, that is why.
  check.applies = worst || std::ranges::any_of(runs, [](const Result* run) { return !run->throughput; });
  return check;
}

AcceptanceCheck judge_drift(const Runs& runs, const DeviceNames& names, double limit) {
  std::vector<std::string> faults;
  std::optional<double> worst;
  for (const Result* run : runs) {
    const auto drift = run->settings.phase == SharePhase::kTogether ? drift_of(*run) : std::nullopt;
    if (!drift) continue;
    worst = std::max(worst.value_or(0), std::abs(*drift));
    if (std::abs(*drift) > limit)
      faults.push_back(fmt::format("{} ended {} {} than it began", device_of(*run, names),
                                   format_percent(std::abs(*drift)), *drift < 0 ? "slower" : "faster"));
  }
  return verdict_on(
      "drift", faults,
      worst ? std::optional(fmt::format("at most {} from the first sixth to the last, and {} is allowed",
                                        format_percent(*worst), format_percent(limit)))
            : std::nullopt,
      "see whether its temperature rises as its clock falls, and check the cooling",
      {"judging drift needs at least 60 s and 6 steps with all devices running", "run for at least five minutes"});
}

AcceptanceCheck judge_health(const Runs& runs, const DeviceNames& names) {
  std::vector<std::string> faults;
  std::set<std::string> warned_of;
  const BestLinks best_links(runs);
  for (const Result* run : runs) {
    std::vector<std::string> causes = best_links.shortfalls_of(*run);
    for (const HealthFinding& finding : health_findings_of(*run)) {
      if (finding.severity == Severity::kFault) {
        causes.push_back(finding.text.cause);
      } else {
        warned_of.insert(name_of(finding.kind));
      }
    }
    for (const std::string& cause : causes) faults.push_back(fmt::format("{}: {}", device_of(*run, names), cause));
  }
  const bool watched =
      std::ranges::all_of(runs, [](const Result* run) { return run->telemetry.gpu_throttled_percent.has_value(); });
  const std::string good = warned_of.empty()
                               ? "no errors and no throttling"
                               : fmt::format("no faults, and warnings of {}",
                                             replace_all(join({warned_of.begin(), warned_of.end()}, ", "), "_", " "));
  return verdict_on(
      "health", faults, watched ? std::optional(good) : std::nullopt,
      "for heat check the airflow, for ECC and Xid errors see dmesg, and for a narrow link reseat the card",
      {"it is known only for GPUs whose throttling NVML reports"});
}

std::vector<AcceptanceCheck> judge_cases(const Runs& runs, const SuitePlace& suite, const DeviceNames& names) {
  std::vector<AcceptanceCheck> checks;
  std::set<std::string> burned_in;
  for (const Result* run : runs) {
    if (run->settings.phase == SharePhase::kTogether && run->status != Status::kInterrupted)
      burned_in.insert(work_apart_from_device(run->requested, run->suite, run->settings.model));
  }
  if (std::ssize(burned_in) < suite.burn_in_cases) {
    checks.push_back(
        {.what = kRunsToTheEnd,
         .detail = fmt::format("{} of its {} cases ran", burned_in.size(), suite.burn_in_cases.value_or(0)),
         .remedy = "run the whole test again"});
  }
  if (const auto& limits = suite.limits; limits && !runs.empty()) {
    checks.insert(checks.end(), {judge_runs(runs, names), judge_outliers(runs, names, limits->outlier),
                                 judge_drift(runs, names, limits->drift), judge_health(runs, names)});
  }
  std::ranges::move(judge_case_floors(runs, names), std::back_inserter(checks));
  return checks;
}

}  // namespace

std::optional<double> drift_of(const Result& run) {
  const size_t part = run.steps.size() / 6;
  if (!run.throughput || part == 0 || run.seconds < kLeastDriftSeconds) return std::nullopt;
  const auto rate_from = [&](size_t first) {
    Step sum;
    for (size_t i = first; i < first + part; ++i) {
      sum.samples += run.steps[i].samples;
      sum.seconds += run.steps[i].seconds;
    }
    return static_cast<double>(sum.samples) / sum.seconds;
  };
  return rate_from(run.steps.size() - part) / rate_from(0) - 1;
}

bool Acceptance::is_refused() const {
  return std::ranges::any_of(checks, [](const AcceptanceCheck& check) { return check.passed == false; });
}

int64_t Acceptance::unjudged() const { return std::ranges::count_if(checks, &AcceptanceCheck::is_unjudged); }

std::vector<Acceptance> judge_acceptance(const std::vector<Result>& results) {
  std::vector<Acceptance> tests;
  for (const RunOfResults& run : runs_among(results)) {
    Acceptance test{run.started};
    Runs checks;
    Runs cases;
    for (const size_t i : run.members) {
      const Result& result = results[i];
      if (!result.suite || (!result.suite->limits && !result.suite->at_least)) continue;
      test.results.push_back(&result);
      (result.is_check() ? checks : cases).push_back(&result);
    }
    if (test.results.empty()) continue;
    const SuitePlace suite = test.results[0]->suite.value_or(SuitePlace());
    test.hosts = hosts_in(checks);
    test.checks = judge_stages(checks, suite);
    for (AcceptanceCheck& check : judge_cases(cases, suite, DeviceNames(test.hosts))) {
      if (!suite.checks.empty()) check.stage = "burn-in";
      test.checks.push_back(std::move(check));
    }
    tests.push_back(std::move(test));
  }
  return tests;
}

}  // namespace gradmark
