#include <fmt/format.h>

#include <algorithm>

#include "analysis/verdicts/acceptance.h"
#include "analysis/verdicts/score.h"
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/commands/suite_acceptance.h"
#include "cli/commands/suite_fitting.h"
#include "cli/commands/suite_resume.h"
#include "cli/running/measuring.h"
#include "cli/running/node_options.h"
#include "data/storage/store.h"
#include "machine/gpu_monitor.h"
#include "options/inputs.h"
#include "options/suites/suite_plan.h"
#include "options/sweep.h"
#include "options/table.h"
#include "options/unused_options.h"
#include "options/variants.h"
#include "report/document/table.h"
#include "report/tables/summary.h"
#include "report/terminal/console.h"
#include "report/terminal/run_report.h"
#include "results/json.h"
#include "supervisor/sweeps/share.h"

namespace gradmark {
namespace {

void refuse_commands(const Suite& suite, const Arguments& arguments) {
  if (arguments.has("allow-commands")) return;
  std::vector<SuiteEntry> entries = suite.entries;
  entries.push_back(suite.defaults);
  for (const SuiteEntry& entry : entries) {
    for (const auto& [name, values] : entry.options) {
      const bool names_a_bucket =
          std::ranges::any_of(values, [](const std::string& one) { return is_object_url(one); });
      if (!find_option(name)->has(kNeedsTrust) && !names_a_bucket) continue;
      const std::string& value = find_option(name)->value;
      const char* deed = value == "FILE" || value.starts_with("PATH") ? "write a file" : "run a command";
      if (names_a_bucket) deed = "use your AWS credentials on a bucket";
      if (value == "URL") deed = "send prompts and your key to a server";
      throw InputError(fmt::format("{} would {} of its own, `{}: {}`", suite.source, deed, name, join(values, ", ")),
                       "if you trust it, add --allow-commands");
    }
  }
}

// Makes --device the list of all devices, unless it is given.
void name_each_device(Arguments& arguments) {
  std::vector<std::string> devices;
  for (const Gpu& gpu : usable_gpus(list_gpus().gpus)) {
    // A GPU that has fallen off the bus has none.
    if (!gpu.uuid.empty()) devices.push_back(gpu.uuid);
  }
  if (!devices.empty()) arguments.options.emplace("device", std::vector{join(devices, ",")});
}

// In a suite that runs `together` each device is one rank, so a list of rank counts must not multiply its tenants. The
// options stay in `requested`, where they get a note.
std::vector<PlannedCase> plan_tenants_of(Suite suite, Arguments arguments) {
  Requested dropped;
  for (const Option& option : suite_case_options()) {
    if (option.group != kRanksGroup) continue;
    const auto drop = [&](SuiteOptions& options) {
      if (const auto taken = options.extract(option.name))
        dropped[replace_all(option.name, "-", "_")] = join(taken.mapped(), ",");
    };
    drop(suite.defaults.options);
    for (SuiteEntry& entry : suite.entries) drop(entry.options);
    drop(arguments.options);
  }
  std::vector<PlannedCase> cases = plan_suite(suite, arguments);
  for (PlannedCase& planned : cases) planned.requested.insert(dropped.begin(), dropped.end());
  return cases;
}

void note_what_tenants_ignore(PlannedCase planned) {
  planned.settings.tenant = 1;
  const auto notes = notes_on_unused_options({planned});
  for (const std::string& note : notes[0]) print_message("note", note, "");
}

// Throws `error` again with the place of the entry whose inputs cause it, if there is one.
void blame_an_entry(const InputError& error, const Suite& suite, const std::vector<PlannedCase>& cases) {
  std::map<int, std::vector<PlannedCase>> by_entry;
  for (const PlannedCase& planned : cases) by_entry[planned.suite.value_or(SuitePlace()).entry].push_back(planned);
  for (const auto& [entry, own] : by_entry) {
    try {
      check_variant_programs(own);
      check_inputs(own, [](double) {});
    } catch (const InputError& found) {
      if (std::string_view(found.what()) != error.what()) continue;
      const SuiteEntry& culprit = suite.entries.at(entry - 1);
      throw InputError(fmt::format("{}, line {}, case '{}': {}", suite.source, culprit.line,
                                   culprit.name.value_or(join(culprit.models, ", ")), error.what()),
                       error.remedy());
    }
  }
}

int list_cases(const AcceptancePlan& test, const std::vector<PlannedCase>& cases, const Arguments& arguments) {
  const Suite& suite = *test.suite;
  Json json = Json::array();
  Table table{{"case", "name", "repeat", ""}};
  for (const PlannedCase& planned : cases) {
    json.push_back({{"case", planned.settings}, {"suite", planned.suite}});
    table.rows.push_back({std::to_string(json.size()), planned.suite ? planned.suite->title : "",
                          planned.requested.contains("repeat") ? std::to_string(planned.settings.repeat) : "",
                          title_of(planned.settings)});
  }
  print(arguments.has("json") ? to_text(json) + "\n"
                              : printable(suite.name + (suite.summary.empty() ? "" : ": ") + suite.summary) + "\n\n" +
                                    checks_text(test) + to_text(table));
  return 0;
}

void note_synthetic_cases(const Arguments& arguments, const std::vector<PlannedCase>& cases) {
  if (arguments.get("data").value_or("synthetic") == "synthetic") return;
  if (std::ranges::any_of(cases, [](const PlannedCase& planned) {
        return planned.settings.computes() && !planned.settings.reads_data();
      }))
    print_message("note", "--data is for image classifiers, and the other cases run on synthetic input", "");
}

void note_missing_checkpoints(const Suite& suite, const Arguments& arguments, const std::vector<PlannedCase>& cases) {
  if (std::ranges::count(suite.entries, Mode::kCheckpoint, &SuiteEntry::mode) > 0 && !arguments.has("only") &&
      std::ranges::none_of(cases, [](const PlannedCase& one) { return one.settings.mode == Mode::kCheckpoint; }))
    print_message("note", "checkpoints are left out, since they need a place to write to",
                  "add --to FOLDER to test them");
}

void fit_to_job(const Arguments& arguments, std::vector<PlannedCase>& cases) {
  const NodeSetup own = node_setup(arguments, cases);
  const Launch& launch = own.launch;
  give_each_gpu_a_rank(cases, launch);
  // The other nodes are taken to be like this one. Node 0's list is the one that runs.
  keep_what_fits(cases, launch.nodes > 1 || launch.ranks_per_node ? launch.nodes * own.self.slots : 1, launch.nodes);
}

int run_suite(Arguments arguments) {
  Suite suite = load_suite(arguments.operands[0]);
  const bool has_length = lengths_given(arguments) > 0;
  // The nodes of a job name their own devices, and must agree on the rest.
  std::string plan = "suite " + plan_text(Mode::kTrain, arguments) + " " + arguments.get("only").value_or("");
  const AcceptancePlan test = take_acceptance_options(suite, arguments);
  if (suite.together) name_each_device(arguments);
  if (suite.strict) arguments.options["strict"] = {"true"};
  std::vector<PlannedCase> cases = suite.together ? plan_tenants_of(suite, arguments) : plan_suite(suite, arguments);
  set_known_floors(test, arguments, cases);
  if (!suite.checks.empty() && cases.back().settings.repeat > 1)
    throw InputError("--repeat does not apply: an acceptance test is one unbroken run",
                     "raise --duration, or run it again");
  if (suite.together && arguments.has("dry-run")) note_what_tenants_ignore(cases.at(0));
  if (!arguments.has("dry-run")) refuse_commands(suite, arguments);
  note_synthetic_cases(arguments, cases);
  note_missing_checkpoints(suite, arguments, cases);
  if (suite.fitted && !suite.together) fit_to_job(arguments, cases);

  std::optional<ResumedRun> resumed;
  if (arguments.has("resume")) {
    if (suite.together)
      throw InputError(suite.name + " is one unbroken test, and cannot be resumed", "run it again without --resume");
    if (!arguments.has("out")) arguments.options["out"] = {newest_folder_of(suite)};
    const size_t planned = cases.size();
    resumed.emplace(arguments.all("out")[0], cases);
    print_message("resuming",
                  fmt::format("{} of {} cases are done in {}", resumed->finished(), planned, arguments.all("out")[0]),
                  "");
  }
  if (arguments.has("dry-run")) return list_cases(test, cases, arguments);

  NodeSetup setup = node_setup(arguments, suite.together ? std::vector<PlannedCase>() : cases);
  setup.plan = std::move(plan);
  const int repeats = cases.empty() ? 1 : cases.back().settings.repeat;
  if (suite.together)
    std::ranges::copy_if(cases, std::back_inserter(setup.offer),
                         [](const PlannedCase& one) { return one.settings.repeat == 1; });
  const auto lead = [&](Leader& leader, SweepObserver& observer) {
    if (resumed) leader.continue_run(resumed->run().value_or(leader.run()));
    const std::vector<Result> finished = resumed ? resumed->adopt(leader.run()) : std::vector<Result>();
    SweepOutcome outcome;
    if (!suite.checks.empty()) {
      outcome = run_acceptance(leader, test, observer);
    } else if (suite.together) {
      outcome =
          run_share(leader, leader.collect_offers(), repeats, {}, observer, has_length ? std::nullopt : suite.together);
    } else {
      outcome = run_sweep(leader, cases, observer);
    }
    outcome.results.insert(outcome.results.begin(), finished.begin(), finished.end());
    add_scores(outcome.results);
    outcome.failed_a_check = std::ranges::any_of(judge_acceptance(outcome.results), &Acceptance::is_refused);
    if (arguments.has("json")) write_all(2, suite_verdict(outcome.results));
    return outcome;
  };
  try {
    return run_measuring(arguments, setup, cases, lead);
  } catch (const InputError& error) {
    blame_an_entry(error, suite, cases);
    throw;
  }
}

}  // namespace

Command suite_command() {
  std::vector<Option> options{
      {"only", "PATTERN", "run only the cases whose name or model contains this, or matches this glob", "The suite"},
      {"dry-run", "", "list the cases, and run nothing", "The suite"},
      {"resume", "", "run what is missing in --out, or in this suite's newest folder", "The suite"},
      {"allow-commands", "", "trust the suite file: let it run commands, write files, and reach servers and buckets",
       "The suite"}};
  for (const auto& more : {acceptance_options(), suite_case_options(), measuring_options()})
    options.insert(options.end(), more.begin(), more.end());
  return {"suite",       fmt::format("Run a YAML file of cases, or one of: {}.", join(built_in_suites(), ", ")),
          {"NAME|FILE"}, options,
          "suite quick", run_suite};
}

}  // namespace gradmark
