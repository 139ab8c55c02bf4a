#include "report/tables/verdicts.h"
#include <fmt/format.h>
#include <algorithm>

#include "base/text/units.h"
#include "report/tables/cells.h"

namespace gradmark {

std::string verdict_text(const Acceptance& test) {
  if (test.is_refused()) return "Not accepted.";
  if (test.unjudged() == 0) return "Accepted.";
  return fmt::format("Incomplete: nothing failed, but {} could not be judged.", format_count(test.unjudged(), "check"));
}

const char* verdict_word(const AcceptanceCheck& check) {
  if (check.passed) return *check.passed ? "passed" : "FAILED";
  return check.applies ? "not judged" : "does not apply";
}

std::string full_name(const AcceptanceCheck& check) {
  return check.stage.empty() ? check.what : check.stage + ": " + check.what;
}

DataTable checks_table(const Acceptance& test) {
  DataTable table{"acceptance",
                  "The acceptance test's checks",
                  {{"stage"},
                   {"check"},
                   {"verdict"},
                   {"figure", "measured"},
                   {"floor"},
                   {"evidence"},
                   {"source", "source of the floor"}}};
  for (const AcceptanceCheck& check : test.checks) {
    const auto cell_of = [&](double value) { return Cell(figure_text(value, check.unit), value); };
    table.rows.push_back({check.stage, check.what, verdict_word(check), check.figure ? cell_of(*check.figure) : Cell(),
                          check.floor ? cell_of(check.floor->value) : Cell(), check.detail,
                          check.floor ? check.floor->source : ""});
  }
  return table;
}

DataTable remedies_table(const Acceptance& test) {
  // Checks with one remedy share a row.
  std::vector<std::pair<std::string, std::vector<std::string>>> remedies;
  for (const bool failed : {true, false}) {
    for (const AcceptanceCheck& check : test.checks) {
      if (check.remedy.empty() || !(failed ? check.passed == false : check.is_unjudged())) continue;
      auto same = std::ranges::find_if(remedies, [&](const auto& entry) { return entry.first == check.remedy; });
      if (same == remedies.end()) same = remedies.insert(same, {check.remedy, {}});
      same->second.push_back(check.what);
    }
  }
  DataTable table{"remedies", "What to do", {{"checks"}, {"remedy", "what to do"}}};
  for (const auto& [remedy, checks] : remedies) table.rows.push_back({join(checks, ", "), remedy});
  return table;
}

DataTable burn_in_table(const Acceptance& test) {
  DataTable table{"burn-in",
                  "Each device in the burn-in",
                  {{"model"},
                   {"host"},
                   {"device"},
                   {"throughput"},
                   {"unit"},
                   {"slowdown", "slowdown from alone"},
                   {"drift"},
                   {"sm_mhz", "SM clock"},
                   {"watts", "power"},
                   {"celsius", "temperature"}}};
  std::vector<const Result*> runs = test.results;
  std::erase_if(runs, [](const Result* run) { return run->settings.phase != SharePhase::kTogether; });
  std::ranges::stable_sort(runs, {}, [](const Result* run) {
    return std::pair(run->suite.value_or(SuitePlace()).entry, run->throughput.value_or(Throughput()).value);
  });
  const DeviceNames names(test.hosts);
  for (const Result* run : runs) {
    const Telemetry& means = run->telemetry;
    const std::optional<double> drift = drift_of(*run);
    table.rows.push_back(
        {run->settings.model.value_or(""), run->machine.host, names.short_name(run->settings.device.text()),
         run->throughput ? figure_cell(run->throughput->value) : Cell(name_of(run->status)),
         run->throughput ? run->throughput->unit : "", ratio_cell(run->sharing.slowdown),
         drift ? Cell(fmt::format("{:+.1f}%", 100 * *drift), drift) : Cell(),
         quantity_cell(means.gpu_sm_mhz, Unit::kMegahertz), quantity_cell(means.gpu_watts, Unit::kWatts),
         quantity_cell(means.gpu_celsius, Unit::kCelsius)});
  }
  return table;
}

DataTable outcomes_table(const std::vector<Result>& results) {
  DataTable table{
      "health", "What `doctor` and `selftest` found", {{"host"}, {"device"}, {"check"}, {"verdict"}, {"evidence"}}};
  for (const Result& result : results) {
    for (const CheckOutcome& outcome : result.checks) {
      if (result.suite || !outcome.passed) continue;
      const char* if_passed = outcome.remedy.empty() ? "passed" : "warning";
      table.rows.push_back({outcome.host.value_or(""), outcome.device.value_or(""), outcome.what,
                            *outcome.passed ? if_passed : "FAILED", Diagnostic{outcome.detail, outcome.remedy}.text()});
    }
  }
  return table;
}

std::vector<std::string> score_texts(const std::vector<SuiteScore>& scores) {
  std::vector<std::string> texts;
  for (const SuiteScore& score : scores) {
    const std::string figure =
        score.value ? fmt::format("{} times the reference", format_figure(*score.value))
                    : fmt::format("withheld, as only {} of the {} cases have a valid result for the suite's own work",
                                  score.cases, score.needed);
    const std::string run =
        scores.front().started == scores.back().started ? "" : ", in the run that began at " + score.started;
    texts.push_back(fmt::format("Score in {}, on {}{}: {}", score.suite, score.system, run, figure));
  }
  return texts;
}

}  // namespace gradmark
