#include <fmt/format.h>

#include <algorithm>

#include "analysis/acceptance.h"
#include "analysis/score.h"
#include "cli/job.h"
#include "cli/plan.h"
#include "cli/suite_plan.h"
#include "cli/take_part.h"
#include "machine/gpu_monitor.h"
#include "report/console.h"
#include "report/suite_verdict.h"
#include "report/summary.h"
#include "report/table.h"
#include "results/json.h"
#include "results/load.h"
#include "run/inputs.h"
#include "run/share.h"

namespace gradmark {
namespace {

void refuse_commands(const Suite& suite, const Arguments& arguments) {
  if (arguments.has("allow-commands")) return;
  std::vector<SuiteEntry> entries = suite.entries;
  entries.push_back(suite.defaults);
  for (const SuiteEntry& entry : entries) {
    for (const char* name : {"before-case", "wrap", "worker"}) {
      if (!entry.options.contains(name)) continue;
      throw InputError(fmt::format("{} would run a command of its own, `{}: {}`", suite.source, name,
                                   join(entry.options.at(name), ", ")),
                       "if you trust it, add --allow-commands");
    }
    // It would write over any file of the user's.
    if (entry.options.contains("save"))
      throw InputError(fmt::format("{} would write a file of its own, with `save`", suite.source),
                       "if you trust it, add --allow-commands");
  }
}

// Makes --device the list of all devices, unless it is given.
void name_each_device(Arguments& arguments) {
  std::vector<std::string> devices;
  for (const Gpu& gpu : usable_gpus(list_gpus().gpus)) devices.push_back(gpu.uuid);
  if (!devices.empty()) arguments.options.emplace("device", std::vector{join(devices, ",")});
}

std::string newest_folder_of(const Suite& suite) {
  std::error_code ignored;
  std::vector<fs::path> folders{fs::directory_iterator("gradmark-results", ignored), {}};
  std::ranges::sort(folders, std::greater());
  for (const fs::path& folder : folders) {
    if (std::ranges::any_of(load_results({folder}).results,
                            [&](const Result& result) { return result.suite && result.suite->name == suite.name; }))
      return folder.string();
  }
  throw InputError(fmt::format("there is no run of {} under gradmark-results/ to resume", suite.name),
                   "name its folder with --out DIR");
}

// Takes the cases that have an answer in the folder out of `cases`, and returns those answers.
std::vector<Result> take_finished(const fs::path& folder, std::vector<PlannedCase>& cases) {
  std::error_code ignored;
  if (!fs::exists(folder, ignored)) return {};
  LoadedResults loaded = load_results({folder});
  for (const std::string& problem : loaded.problems) complain("skipped", problem);
  std::map<std::string, Result> answers;
  for (Result& result : loaded.results) {
    const bool is_final =
        result.throughput || result.status == Status::kDoesNotFit || result.status == Status::kUnsupported;
    if (result.suite && is_final) answers[result.suite->key] = std::move(result);
  }
  std::vector<Result> finished;
  std::erase_if(cases, [&](const PlannedCase& planned) {
    const auto found = planned.suite ? answers.find(planned.suite->key) : answers.end();
    if (found != answers.end()) finished.push_back(found->second);
    return found != answers.end();
  });
  return finished;
}

int list_cases(const Suite& suite, const std::vector<PlannedCase>& cases, const Arguments& arguments) {
  Json json = Json::array();
  Table table{{"case", "name", "repeat", ""}};
  for (const PlannedCase& planned : cases) {
    json.push_back({{"case", planned.settings}, {"suite", planned.suite}});
    table.rows.push_back({std::to_string(json.size()), planned.suite ? planned.suite->title : "",
                          planned.requested.contains("repeat") ? std::to_string(planned.settings.repeat) : "",
                          title_of(planned.settings)});
  }
  print(arguments.has("json")
            ? to_text(json) + "\n"
            : printable(suite.name + (suite.summary.empty() ? "" : ": ") + suite.summary) + "\n\n" + to_text(table));
  return 0;
}

void note_synthetic_cases(const Arguments& arguments, const std::vector<PlannedCase>& cases) {
  if (arguments.get("data").value_or("synthetic") == "synthetic") return;
  if (std::ranges::any_of(cases, [](const PlannedCase& planned) { return !planned.settings.reads_data(); }))
    complain("note", "--data is for image classifiers, and the other cases run on synthetic input", "");
}

int run_suite(Arguments arguments) {
  const Suite suite = load_suite(arguments.operands[0]);
  const bool has_length = lengths_given(arguments) > 0;
  // The nodes of a job name their own devices, and must agree on the rest.
  std::string plan = "suite " + plan_text(Mode::kTrain, arguments) + " " + arguments.get("only").value_or("");
  if (suite.together) name_each_device(arguments);
  std::vector<PlannedCase> cases = plan_suite(suite, arguments);
  if (!arguments.has("dry-run")) refuse_commands(suite, arguments);
  note_synthetic_cases(arguments, cases);

  std::vector<Result> finished;
  if (arguments.has("resume")) {
    if (suite.together)
      throw InputError(suite.name + " is one unbroken test, and cannot be resumed", "run it again without --resume");
    if (!arguments.has("out")) arguments.options["out"] = {newest_folder_of(suite)};
    const size_t planned = cases.size();
    finished = take_finished(arguments.all("out")[0], cases);
    complain("resuming",
             fmt::format("{} of {} cases are done in {}", finished.size(), planned, arguments.all("out")[0]), "");
  }
  if (arguments.has("dry-run")) return list_cases(suite, cases, arguments);

  JobSetup setup = job_setup(arguments, suite.together ? std::vector<PlannedCase>() : cases);
  setup.plan = std::move(plan);
  const int repeats = cases.empty() ? 1 : cases.back().settings.repeat;
  if (suite.together)
    std::ranges::copy_if(cases, std::back_inserter(setup.offer),
                         [](const PlannedCase& one) { return one.settings.repeat == 1; });
  return take_part(arguments, setup, cases, [&](Leader& leader, SweepObserver& observer) {
    SweepOutcome outcome = suite.together ? run_share(leader, leader.collect_offers(), repeats, {}, observer,
                                                      has_length ? std::nullopt : suite.together)
                                          : run_sweep(leader, cases, observer);
    outcome.results.insert(outcome.results.begin(), finished.begin(), finished.end());
    add_scores(outcome.results);
    outcome.failed_a_check = std::ranges::any_of(
        judge_acceptance(outcome.results), [](const AcceptanceCheck& verdict) { return verdict.passed == false; });
    if (arguments.has("json")) write_all(2, suite_verdict(outcome.results));
    return outcome;
  });
}

}  // namespace

Command suite_command() {
  std::vector<Option> options{
      {"only", "PATTERN", "just the cases whose name or model holds this, or matches this glob", "The suite"},
      {"dry-run", "", "list the cases, and run nothing", "The suite"},
      {"resume", "", "run what is missing in --out, or in this suite's newest folder", "The suite"},
      {"allow-commands", "", "let the file run shell commands", "The suite"}};
  for (const auto& more : {planning_options(Mode::kTrain), running_options()})
    options.insert(options.end(), more.begin(), more.end());
  return {"suite",       fmt::format("Run a YAML file of cases, or one of: {}.", join(built_in_suites(), ", ")),
          {"NAME|FILE"}, options,
          "suite quick", run_suite};
}

}  // namespace gradmark
