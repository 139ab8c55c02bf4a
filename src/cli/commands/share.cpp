#include <fmt/format.h>

#include "analysis/scaling/sharing.h"
#include "base/contains.h"
#include "base/text/values.h"
#include "cli/commands/commands.h"
#include "cli/commands/planned_model.h"
#include "cli/parser/parser.h"
#include "cli/running/measuring.h"
#include "cli/running/node_options.h"
#include "machine/gpu_monitor.h"
#include "options/sweep.h"
#include "options/table.h"
#include "report/terminal/console.h"
#include "results/json.h"
#include "results/load.h"
#include "supervisor/sweeps/share.h"

namespace gradmark {
namespace {

constexpr size_t kMostTenants = 256;

// Those of `train` that mean something for one process with one case.
std::vector<Option> tenant_options() {
  std::vector<Option> options = model_options();
  std::erase_if(options, [](const Option& option) { return find_option(option.name)->has(kNotForTenants); });
  for (Option& option : options) option.value = option.value.substr(0, option.value.find(",..."));
  return options;
}

// The options given to `share` itself stand where the tenant has none of its own.
PlannedCase plan_tenant(const std::vector<std::string>& words, const Arguments& outer) {
  try {
    std::vector commands{train_command(), infer_command()};
    for (Command& command : commands) command.options = tenant_options();
    auto invocation = words.empty() ? std::nullopt : parse_command_line(commands, words);
    if (!invocation) throw InputError("it is not a command", "write it as \"infer resnet50 --device cpu:0\"");
    Arguments& own = invocation->arguments;
    const bool has_length = lengths_given(own) > 0;
    for (const Option& option : tenant_options()) {
      const bool is_length = find_option(option.name)->has(kSetsLength);
      if (outer.has(option.name) && !(is_length && has_length))
        own.options.emplace(option.name, outer.all(option.name));
    }
    const std::vector<PlannedCase> cases = plan_cases(parse_name<Mode>("command", invocation->command->name), own);
    if (cases.size() > 1) throw InputError("a tenant is one case, so it takes no list", "give --tenant once for each");
    return cases[0];
  } catch (const InputError& error) {
    throw InputError(fmt::format("tenant \"{}\": {}", join(words, " "), error.what()), error.remedy());
  }
}

std::vector<PlannedCase> plan_each_slice(const Arguments& arguments) {
  if (arguments.has("device")) throw InputError("--each-slice chooses the devices itself", "drop --device");
  const GpuListing listing = list_gpus();
  std::vector<PlannedCase> tenants;
  for (const Gpu& gpu : usable_gpus(listing.gpus)) {
    std::vector<std::string> words = arguments.operands;
    words.insert(words.end(), {"--device", gpu.uuid});
    tenants.push_back(plan_tenant(words, arguments));
  }
  if (!tenants.empty()) return tenants;
  throw InputError(
      "--each-slice finds no GPU or MIG instance here" + (listing.problem ? ": " + listing.problem->cause : ""),
      "see `gradmark doctor`; for sets of cores, give --tenant \"infer resnet50 --device cpu:0-3\" for each");
}

std::vector<PlannedCase> plan_tenants(const Arguments& arguments) {
  const bool each_slice = arguments.has("each-slice");
  if (each_slice == arguments.operands.empty() || (!each_slice && !arguments.has("tenant"))) {
    throw InputError("`gradmark share` needs tenants",
                     "give --tenant \"infer resnet50 --device cpu:0\" for each, or --each-slice infer resnet50");
  }
  std::vector<PlannedCase> tenants = each_slice ? plan_each_slice(arguments) : std::vector<PlannedCase>();
  for (const std::string& text : arguments.all("tenant")) tenants.push_back(plan_tenant(shell_words(text), arguments));
  if (tenants.size() > kMostTenants) throw InputError("that is more than 256 tenants", "give fewer");
  return tenants;
}

std::vector<Result> load_baselines(const Arguments& arguments, const std::vector<PlannedCase>& tenants) {
  const auto path = arguments.get("baseline");
  if (!path) return {};
  const LoadedResults loaded = load_results({*path});
  for (const Diagnostic& problem : loaded.problems) print_message("skipped", problem);
  for (const auto& [settings, requested, suite] : tenants) {
    if (find_baseline(loaded.results, settings, planned_model(settings)) != nullptr) continue;
    const std::string work = fmt::format("{} {}", settings.mode, settings.model.value_or(""));
    throw InputError(
        fmt::format(
            "{} has no valid result of `{}` on one device, with the tenant's model, engine, precision and image size",
            *path, work),
        fmt::format("measure the whole device first: gradmark {} --out {}", work, shell_quoted(*path)));
  }
  return loaded.results;
}

int share(const Arguments& arguments) {
  const std::vector<PlannedCase> tenants = plan_tenants(arguments);
  const int repeats = int_option(arguments, "repeat", 1, 10'000).value_or(1);
  NodeSetup setup = node_setup(arguments, {});
  setup.plan = "share";
  setup.offer = tenants;
  if (setup.launch.nodes == 1 && tenants.size() < 2) {
    throw InputError("there is only one tenant", "give another --tenant, or join other machines' with --rendezvous");
  }
  const std::vector<Result> baselines =
      setup.launch.node == 0 ? load_baselines(arguments, tenants) : std::vector<Result>();
  return run_measuring(arguments, setup, tenants, [&](Leader& leader, SweepObserver& observer) {
    return run_share(leader, leader.collect_offers(), repeats, baselines, observer);
  });
}

}  // namespace

Command share_command() {
  std::vector<Option> options{
      {"tenant", "COMMAND", "a `train` or `infer` command in quotes; once for each tenant", "Tenants",
       /*repeats=*/true},
      {"each-slice", "", "run MODE MODEL as one tenant on each MIG instance or GPU", "Tenants"},
      {"baseline", "RESULTS", "results of the whole device, to print the gain over it", "Tenants"},
      {"repeat", "N", "run all of it this many times", "Tenants"}};
  for (const auto& more : {tenant_options(), measuring_options()})
    options.insert(options.end(), more.begin(), more.end());
  return {"share",
          "Measure interference between tenants on MIG slices, GPUs or cores: each alone, and then all at once.",
          {"[MODE MODEL]"},
          options,
          R"(share --tenant "infer resnet50 --device cpu:0" --tenant "train resnet18 --device cpu:1")",
          share};
}

}  // namespace gradmark
