#include <fmt/format.h>

#include "base/contains.h"
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/compat/commands.h"
#include "cli/compat/narrated_job.h"
#include "cli/parser/parser.h"
#include "cli/running/node_options.h"
#include "compat/nvidia/nvidia.h"
#include "compat/tf/tf.h"
#include "options/sweep.h"
#include "report/terminal/console.h"

// The two front ends that take a tool's flags.
namespace gradmark {
namespace {

OwnOptions own_options() {
  constexpr std::array kNames{"out",          "json",         "label",         "price",  "timeout",   "cache",
                              "skip-damaged", "label-offset", "rendezvous",    "nodes",  "node-rank", "interface",
                              "join-timeout", "peer-timeout", "stall-timeout", "strict", "tag"};
  OwnOptions own;
  for (const Option& option : train_command().options) {
    if (contains(kNames, option.name)) own[option.name] = !option.value.empty();
  }
  return own;
}

// The options that advice may name, and that a tool does not take as they are.
std::vector<std::string> foreign_options() {
  std::vector<std::string> options{"--batch max"};
  const OwnOptions own = own_options();
  for (const Option& option : train_command().options) {
    if (!own.contains(option.name)) options.push_back("--" + option.name);
  }
  return options;
}

// Returns whether help was asked for.
bool print_help(const Command& command, const FlagTable& table, const std::vector<std::string>& words) {
  if (contains(words, "--helpmarkdown")) {
    print(flags_as_markdown(table));
    return true;
  }
  constexpr std::array kHelp{"-h", "-?", "-help", "--help", "--helpshort", "--helpfull", "--helpxml"};
  if (std::ranges::find_first_of(words, kHelp) == words.end()) return false;
  std::string own;
  for (const auto& [name, takes_value] : own_options()) own += " --" + name;
  print(
      fmt::format("{}\n\nUsage: gradmark {} [FLAGS]\n{}\nOptions of `gradmark train` that may be added:\n "
                  "{}\n\nExample: gradmark {}\n",
                  command.summary, command.name, flags_as_help(table), own, command.example));
  return true;
}

// The user's own options replace those that the flags gave.
CommandLine with_own(CommandLine command, const Flags& flags) {
  for (const auto& [name, takes_value] : own_options()) {
    const auto translated = std::ranges::find(command.words, "--" + name);
    if (translated != command.words.end() && contains(flags.own, "--" + name))
      command.words.erase(translated, translated + (takes_value ? 2 : 1));
  }
  command.words.insert(command.words.end(), flags.own.begin(), flags.own.end());
  return command;
}

Launch launch_of(const Flags& flags, const std::optional<std::string>& cluster) {
  return node_setup(arguments_of(train_command(), with_own({{"train", "trivial"}}, flags).words), {}, cluster).launch;
}

NarratedJob job_from(const Flags& flags, const Translation& translation, const std::optional<std::string>& cluster) {
  NarratedJob job{.tool = flags.table->tool};
  std::vector<std::string> texts;
  for (const CommandLine& translated : translation.commands) {
    const CommandLine command = with_own(translated, flags);
    const Mode mode = command.words[0] == "train" ? Mode::kTrain : Mode::kInfer;
    const Arguments arguments = arguments_of(mode == Mode::kTrain ? train_command() : infer_command(), command.words);
    const auto& cases = job.sweeps.emplace_back(plan_cases(mode, arguments));
    if (cases.size() > 1)
      throw InputError("a value with commas would make several runs", "use `gradmark train` for a sweep");
    if (texts.empty()) {
      job.arguments = arguments;
      job.setup = node_setup(arguments, cases, cluster);
    }
    job.setup.plan += (texts.empty() ? "" : " && ") + plan_text(mode, arguments);
    texts.push_back((cluster ? "TF_CONFIG=" + shell_quoted(*cluster) + " " : "") + command_text(command));
  }
  job.annotate = [notes = translation.notes](Result& result) {
    result.notes.insert(result.notes.end(), notes.begin(), notes.end());
  };
  job.reword = [equivalents = translation.equivalents, foreign = foreign_options()](const std::string& advice) {
    return in_tool_terms(advice, equivalents, foreign);
  };
  if (job.is_led_here()) {
    for (const std::string& note : flags.notes) print_message("note", note, "");
    print_message("equivalent", join(texts, " && "), "");
  }
  return job;
}

int run_tf_cnn_benchmarks(const Arguments& arguments) {
  if (print_help(tf_cnn_benchmarks_command(), tf::flag_table(), arguments.rest)) return 0;
  Flags flags = parse_absl(tf::flag_table(), own_options(), arguments.rest);
  flags.apply_treatments();
  const auto cluster = tf::cluster_of(flags);
  const Launch launch = launch_of(flags, cluster);
  const bool is_idle = launch.is_idle_replica && flags.text("job_name") != "controller";
  // It need not have the workers' volumes.
  if (launch.is_idle_replica) flags.given.erase("train_dir"), flags.given.erase("eval");
  NarratedJob job = job_from(flags, tf::translate(flags, launch.nodes), cluster);
  job.narrator = tf::narrator(flags, launch.launcher == "TFJob");
  if (is_idle) {
    print(fmt::format("Running parameter server {}\n", flags.integer("task_index", 0).value_or(0)));
  } else {
    job.echo = [&](const std::string& text) { return tf::as_worker(text, launch.node); };
  }
  return run_narrated(std::move(job));
}

int run_nvidia(const Arguments& arguments) {
  if (print_help(nvidia_command(), nvidia::flag_table(), arguments.rest)) return 0;
  Flags flags = parse_argparse(nvidia::flag_table(), own_options(), arguments.rest);
  flags.apply_treatments();
  const nvidia::Plan plan = nvidia::translate(flags, launch_of(flags, std::nullopt).nodes);
  NarratedJob job = job_from(flags, plan.translation, std::nullopt);
  if (job.is_led_here()) job.narrator = nvidia::narrator(flags, plan.lengths);
  return run_narrated(std::move(job));
}

}  // namespace

Command tf_cnn_benchmarks_command() {
  return {.name = "tf_cnn_benchmarks",
          .summary = "Take the flags of TensorFlow's tf_cnn_benchmarks.py, and print what it prints.",
          .operands = {kForeignFlags},
          .example = "tf_cnn_benchmarks --model=resnet50 --batch_size=64 --use_fp16",
          .run = run_tf_cnn_benchmarks};
}

Command nvidia_command() {
  return {.name = "nvidia",
          .summary = "Take the flags of NVIDIA's ResNet-50 main.py, and print what it prints.",
          .operands = {kForeignFlags},
          .example = "nvidia --mode=training_benchmark --batch_size 256 --num_iter 500 --warmup_steps 200 --amp",
          .run = run_nvidia};
}

}  // namespace gradmark
