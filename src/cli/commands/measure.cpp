#include <fmt/format.h>

#include "base/text/units.h"
#include "cli/commands/commands.h"
#include "cli/running/measuring.h"
#include "cli/running/node_options.h"
#include "options/checkpoints.h"
#include "options/sweep.h"
#include "report/document/table.h"
#include "report/terminal/console.h"

// The commands that run a sweep: train, infer, data bench, probe and checkpoint.
namespace gradmark {
namespace {

int measure(Mode mode, const Arguments& arguments) {
  const std::vector<PlannedCase> cases = plan_cases(mode, arguments);
  NodeSetup setup = node_setup(arguments, cases);
  setup.plan = plan_text(mode, arguments);
  return run_measuring(arguments, setup, cases,
                       [&](Leader& leader, SweepObserver& observer) { return run_sweep(leader, cases, observer); });
}

int print_checkpoint_sizes(const Arguments& arguments) {
  Json json = Json::array();
  Table table{{"model", "parameters", "ranks", "written", "in GiB", "for each rank", "whole job"}};
  for (const PlannedCase& planned : plan_cases(Mode::kCheckpoint, arguments)) {
    const Case& settings = planned.settings;
    const StateLayout layout(settings);
    const int ranks = settings.ranks.value_or(1);
    const auto bytes = static_cast<double>(layout.bytes());
    json.push_back({{"case", settings},
                    {"model", {{"parameters", layout.parameters()}}},
                    {"checkpoint", {{"bytes", layout.bytes()}, {"job_bytes", layout.job_bytes()}}}});
    const auto& job_ranks = settings.checkpoints.job_ranks;
    table.rows.push_back(
        {settings.model.value_or(""), format_count(layout.parameters()), format_count(ranks), format_bytes(bytes),
         format_figure(bytes / 0x1p30), format_bytes(bytes / ranks),
         job_ranks ? fmt::format("{} on {} ranks", format_bytes(static_cast<double>(layout.job_bytes())), *job_ranks)
                   : ""});
  }
  print(arguments.has("json") ? to_text(json) + "\n" : to_text(table));
  return 0;
}

Command measuring(Command command, Mode mode) {
  command.options = planning_options(mode);
  for (Option& option : measuring_options()) command.options.push_back(std::move(option));
  command.run = [mode](const Arguments& arguments) { return measure(mode, arguments); };
  return command;
}

}  // namespace

Command train_command() {
  return measuring(
      {.name = "train",
       .summary =
           "Measure training. Comma-separated values for MODEL, or for an option shown with ',...', run a sweep.",
       .operands = {"MODEL"},
       .example = "train resnet50 --data sample --precision fp32,bf16"},
      Mode::kTrain);
}

Command infer_command() {
  return measuring(
      {.name = "infer",
       .summary =
           "Measure inference. Comma-separated values for MODEL, or for an option shown with ',...', run a sweep.",
       .operands = {"MODEL"},
       .example = "infer resnet50 --batch 1,16 --engine tuned,torch"},
      Mode::kInfer);
}

Command data_bench_command() {
  return measuring({.name = "data bench",
                    .summary = "Time the input pipeline with no model, and each of its stages alone.",
                    .operands = {"PATH"},
                    .example = "data bench /mnt/imagenet --cache cold,warm"},
                   Mode::kData);
}

Command checkpoint_command() {
  Command command =
      measuring({.name = "checkpoint",
                 .summary = "Time writing and reading back a model's sharded training state, with no GPU.",
                 .operands = {"MODEL"},
                 .example = "checkpoint llama-8b --to /mnt/checkpoints --ranks 8"},
                Mode::kCheckpoint);
  command.options.push_back({"dry-run", "", "print the sizes, and write nothing", "Checkpoints"});
  command.run = [](const Arguments& arguments) {
    return arguments.has("dry-run") ? print_checkpoint_sizes(arguments) : measure(Mode::kCheckpoint, arguments);
  };
  return command;
}

Command probe_command() {
  return measuring(
      {.name = "probe",
       .summary = "Measure a device's peaks; with several ranks, time and check the collectives between them.",
       .example = "probe --ranks 1,2"},
      Mode::kProbe);
}

}  // namespace gradmark
