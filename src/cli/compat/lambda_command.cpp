#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include "base/contains.h"
#include "base/error.h"
#include "base/text/units.h"
#include "base/text/values.h"
#include "cli/commands/commands.h"
#include "cli/compat/commands.h"
#include "cli/compat/narrated_job.h"
#include "cli/running/node_options.h"
#include "compat/lambda/config.h"
#include "compat/lambda/output.h"
#include "compat/lambda/system.h"
#include "compat/logs/lambda_tasks.h"
#include "machine/device_spec.h"
#include "options/suites/suite_plan.h"
#include "options/sweep.h"
#include "options/table.h"
#include "report/terminal/console.h"
#include "supervisor/workers/worker_pool.h"

namespace gradmark {
namespace {

// Lambda's container has its results there.
fs::path results_root(const Arguments& arguments) {
  return arguments.get("out").value_or(::access("/results", W_OK) == 0 ? "/results" : "results_v2");
}

class LambdaPlanner {
 public:
  explicit LambdaPlanner(const Arguments& arguments)
      : arguments_(arguments), system_(lambda::parse_system(operand(0, "2080Ti"))) {
    if (arguments.operands.size() > 3) {
      throw InputError(fmt::format("`gradmark lambda` does not know what to do with '{}'", arguments.operands[3]),
                       "give SYSTEM, TASK and TIMEOUT");
    }
    const std::string timeout = operand(2, "1800");
    parse_seconds("TIMEOUT", timeout);
    read_config();
    auto& options = arguments_.options;
    options.emplace("label", std::vector{system_.name});
    options.emplace("timeout", std::vector{timeout});
    options.emplace("nearest-precision", std::vector<std::string>{"true"});
    if (config_.repeats > 1) options.emplace("repeat", std::vector{std::to_string(config_.repeats.value_or(1))});
    if (const int ranks = arguments.has("ranks") ? 1 : usable_gpus(); ranks > 1)
      options["ranks"] = {std::to_string(ranks)};
  }

  const lambda::System& system() const { return system_; }

  // One for each set of tasks that are alike in precision and batch.
  std::vector<CommandLine> commands() const {
    std::vector<std::pair<CommandLine, std::vector<std::string>>> groups;
    std::set<std::string> used;
    for (const std::string& task : tasks()) {
      const CommandLine options = options_for(task);
      used.insert(options.words.begin(), options.words.end());
      auto group = std::ranges::find(groups, options.words, [](const auto& one) { return one.first.words; });
      if (group == groups.end()) group = groups.insert(group, {options, {}});
      group->second.push_back(task);
    }
    for (const Option& option : model_options()) {
      if (arguments_.has(option.name) && !used.contains("--" + option.name))
        throw InputError(fmt::format("--{} applies to no task that would run", option.name), "leave it out");
    }
    std::vector<CommandLine> commands;
    for (const auto& [options, names] : groups) {
      CommandLine& command = commands.emplace_back(CommandLine{{"suite", "lambda", "--only", join(names, ",")}});
      command.words.insert(command.words.end(), options.words.begin(), options.words.end());
    }
    return commands;
  }

  // In the suite's order, with each task's repeats together.
  std::vector<PlannedCase> cases(const std::vector<CommandLine>& commands) const {
    std::vector<PlannedCase> cases;
    std::set<std::pair<int, int>> runs;
    const auto entry_of = [](const PlannedCase& planned) { return planned.suite ? planned.suite->entry : 0; };
    for (const CommandLine& command : commands) {
      for (PlannedCase& planned : plan_suite(suite_, arguments_of(suite_command(), command.words))) {
        if (!runs.emplace(entry_of(planned), planned.settings.repeat).second)
          throw InputError("Lambda's tables have room for one result per task",
                           "give no lists, or use `gradmark suite lambda`");
        cases.push_back(std::move(planned));
      }
    }
    std::ranges::stable_sort(cases, {}, entry_of);
    return cases;
  }

 private:
  std::string operand(size_t index, const char* usual) const {
    return index < arguments_.operands.size() && !arguments_.operands[index].empty() ? arguments_.operands[index]
                                                                                     : usual;
  }

  void read_config() {
    const auto file = arguments_.has("config") ? std::optional<fs::path>(arguments_.all("config")[0])
                                               : lambda::find_config(system_.name);
    arguments_.options.erase("config");
    if (!file) return;
    config_ = lambda::read_config(*file);
    print_message("note", "the configuration is " + file->string(), "");
    for (const std::string& note : config_.notes) print_message("note", note, "");
    for (const std::string& task : tasks()) {
      if (!config_.batches.contains(task) && !arguments_.has("batch"))
        print_message("note", fmt::format("it has no batch for {}, which takes the usual one for the device", task),
                      "");
    }
  }

  int usable_gpus() const {
    const int wanted = config_.gpus.value_or(system_.gpus);
    if (wanted == 1 || arguments_.has("device") || !has_nvidia_driver()) return 1;
    return std::min(wanted, ask_worker({.task = Task::kDescribe}, 120).at("gpus").get<int>());
  }

  std::vector<std::string> tasks() const {
    Arguments filter;
    if (arguments_.has("only")) filter.options["only"] = arguments_.all("only");
    const std::string part = lower_case(operand(1, "all"));
    std::vector<std::string> tasks;
    for (const PlannedCase& planned : plan_suite(suite_, filter)) {
      const std::string task = planned.suite ? planned.suite->title : "";
      if (model_of_lambda_task(task) != nullptr && (part == "all" || lower_case(task).find(part) != std::string::npos))
        tasks.push_back(task);
    }
    if (tasks.empty()) {
      throw InputError(
          fmt::format("TASK '{}' matches no task{}", part, arguments_.has("only") ? " that --only leaves" : ""),
          "give all, or a part of a name that `gradmark suite lambda --dry-run` lists");
    }
    return tasks;
  }

  CommandLine options_for(const std::string& task) const {
    const LambdaModel& model = *model_of_lambda_task(task);
    Arguments own = arguments_;
    const bool on_cpu = lower_case(own.get("device").value_or("")).starts_with("cpu");
    own.options.emplace("precision", std::vector{task == model.task(true) ? "fp16" : single_precision(on_cpu)});
    if (config_.batches.contains(task))
      own.options.emplace("batch", std::vector{std::to_string(config_.batches.at(task))});
    const Case kind{.model = std::string(model.ours)};
    CommandLine command;
    for (const Option& option : model_options()) {
      const CaseOption& row = *find_option(option.name);
      if (row.why_refused(kind) || (row.needs_real_data() && find_option("data")->why_refused(kind))) continue;
      for (const std::string& value : own.all(option.name)) {
        command.add(option.name);
        if (!option.value.empty()) command.words.push_back(value);
      }
    }
    return command;
  }

  Arguments arguments_;
  lambda::System system_;
  lambda::Config config_;
  Suite suite_ = load_suite("lambda");
};

void annotate_task(const lambda::System& system, Result& result) {
  const Case& c = result.settings;
  if (c.model != "resnet50")
    result.notes.push_back(
        fmt::format("{} runs on synthetic input, where Lambda's reads real data", c.model.value_or("")));
  // Until a worker has taken its device, nothing is known of it.
  if (!result.on_gpu() && c.device.kind != DeviceSpec::Kind::kCpu) return;
  if (auto warning = lambda::hardware_mismatch(system, result.machine.gpu, c.ranks.value_or(1)))
    result.warnings.push_back(*warning);
}

int run_lambda(const Arguments& arguments) {
  const LambdaPlanner planner(arguments);
  const std::vector<CommandLine> commands = planner.commands();
  NarratedJob job{.tool = "lambda", .arguments = arguments, .sweeps = {planner.cases(commands)}};
  if (arguments.has("dry-run")) {
    for (const CommandLine& command : commands) print(command_text(command) + "\n");
    return 0;
  }
  for (const CommandLine& command : commands) print_message("equivalent", command_text(command), "");
  // Lambda's suite is for one machine, whatever started it.
  job.setup = node_setup({.options = {{"nodes", {"1"}}}}, job.sweeps[0]);
  const lambda::System& system = planner.system();
  const fs::path root = results_root(arguments);
  job.narrator = lambda::narrator(root, system.name);
  job.arguments.options["out"] = {(root / system.name / "gradmark-results").string()};
  job.annotate = [&](Result& result) { annotate_task(system, result); };
  return run_narrated(std::move(job));
}

}  // namespace

Command lambda_command() {
  constexpr const char* kTasks = "The tasks";
  std::vector<Option> options{
      {"config", "FILE", "take batches, GPUs and repeats from one of Lambda's config_pytorch_*.sh", kTasks},
      {"only", "PATTERN", "run only the tasks whose name or model contains this, or matches this glob", kTasks},
      {"dry-run", "", "print the equivalent gradmark commands, and run nothing", kTasks}};
  for (Option& option : model_options()) {
    const auto applies = [&](const LambdaModel& model) {
      return !find_option(option.name)->why_refused({.model = std::string(model.ours)});
    };
    // These would put figures of another kind in Lambda's tables.
    constexpr std::array kForeign{"emulate", "sync", "baseline-data", "until-accuracy", "save"};
    if (std::ranges::any_of(kLambdaModels, applies) && !contains(kForeign, option.name))
      options.push_back(std::move(option));
  }
  options.push_back(
      {"out", "DIR",
       "the folder in which the system's folder is made (default: /results if it is there, or results_v2)", "Output"});
  options.push_back(json_option());
  options.push_back(
      {"strict", "", "exit 1 if a task has no valid result, even one that does not fit or is not supported", "Output"});
  return {"lambda",
          "Run the tasks of Lambda's run_benchmark.sh, and fill its results folder.",
          {"[SYSTEM TASK TIMEOUT]"},
          options,
          "lambda 4xA100_SXM4_80GB_v1 all 1500",
          run_lambda};
}

}  // namespace gradmark
