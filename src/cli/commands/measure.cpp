#include "cli/commands/commands.h"
#include "cli/running/measuring.h"
#include "cli/running/node_options.h"
#include "options/sweep.h"

// The commands that run a sweep: train, infer, data bench and probe.
namespace gradmark {
namespace {

int measure(Mode mode, const Arguments& arguments) {
  const std::vector<PlannedCase> cases = plan_cases(mode, arguments);
  NodeSetup setup = node_setup(arguments, cases);
  setup.plan = plan_text(mode, arguments);
  return run_measuring(arguments, setup, cases,
                       [&](Leader& leader, SweepObserver& observer) { return run_sweep(leader, cases, observer); });
}

Command measuring(Command command, Mode mode) {
  command.options = planning_options(mode);
  for (Option& option : measuring_options()) command.options.push_back(std::move(option));
  command.run = [mode](const Arguments& arguments) { return measure(mode, arguments); };
  return command;
}

}  // namespace

Command train_command() {
  return measuring({.name = "train",
                    .summary = "Measure training. MODEL, and each option shown with ',...', takes a list.",
                    .operands = {"MODEL"},
                    .example = "train resnet50 --data sample --precision fp32,bf16"},
                   Mode::kTrain);
}

Command infer_command() {
  return measuring({.name = "infer",
                    .summary = "Measure inference. MODEL, and each option shown with ',...', takes a list.",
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

Command probe_command() {
  return measuring(
      {.name = "probe",
       .summary = "Measure a device's peaks; with several ranks, time and check the collectives between them.",
       .example = "probe --ranks 1,2"},
      Mode::kProbe);
}

}  // namespace gradmark
