#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/io/files.h"
#include "base/text/values.h"
#include "base/version.h"
#include "cli/commands/commands.h"
#include "cli/parser/parser.h"
#include "cluster/manifests/job_spec.h"
#include "options/suites/suite_plan.h"
#include "options/sweep.h"
#include "report/terminal/console.h"

namespace gradmark {
namespace {

constexpr const char* kKubernetes = "Kubernetes only";
constexpr std::string_view kLowerAndDigits = "abcdefghijklmnopqrstuvwxyz0123456789";

std::vector<Option> launch_options() {
  return {{"nodes", "N", "how many pods or nodes"},
          {"gpus", "N", "GPUs per pod or node (default: 0)"},
          {"name", "NAME", "the job's name (default: gradmark)"},
          {"env", "NAME=VALUE", "an environment variable for every rank; may be repeated", "Options", true},
          {"image", "IMAGE",
           "the container image, built from packaging/Containerfile (default: gradmark:VERSION, or VERSION-cuda)",
           kKubernetes},
          {"namespace", "NAME", "the namespace (default: the current one)", kKubernetes},
          {"resource", "NAME=AMOUNT",
           "a resource limit for each pod, such as cpu=8, nvidia.com/mig-1g.5gb=1 or rdma/hca=1; may be repeated",
           kKubernetes, true},
          {"node-selector", "KEY=VALUE", "run only on nodes with this label; may be repeated", kKubernetes, true},
          {"toleration", "KEY[=VALUE][:EFFECT]", "tolerate this taint; may be repeated", kKubernetes, true},
          {"volume", "CLAIM:PATH", "mount a persistent volume claim; may be repeated", kKubernetes, true},
          {"results-volume", "CLAIM", "save the results in this volume, as well as in rank 0's log", kKubernetes},
          {"api-version", "VERSION", "for a TFJob: v1 (default) or v1beta2", kKubernetes},
          {"program", "PATH", "the path of gradmark on the nodes (default: this one)", "Slurm only"}};
}

std::string checked_name(std::string_view option, const std::string& name, size_t longest,
                         std::string_view punctuation = "-") {
  const auto plain = [](char c) { return kLowerAndDigits.find(c) != std::string_view::npos; };
  const auto allowed = [&](char c) { return plain(c) || punctuation.find(c) != std::string_view::npos; };
  if (name.empty() || name.size() > longest || !std::ranges::all_of(name, allowed) || !plain(name.front()) ||
      !plain(name.back())) {
    throw InputError(fmt::format("{}: '{}' is not a name that a cluster takes", option, name),
                     fmt::format("use up to {} lower-case letters, digits and inner hyphens", longest));
  }
  return name;
}

JobSpec::Pairs pairs_of(const Arguments& arguments, const std::string& option, char separator,
                        std::string_view example) {
  JobSpec::Pairs pairs;
  for (const std::string& text : arguments.all(option)) {
    const size_t at = text.find(separator);
    if (at == 0 || at == std::string::npos) {
      throw InputError(fmt::format("--{}: cannot read '{}'", option, text), fmt::format("write it as {}", example));
    }
    pairs.emplace_back(text.substr(0, at), text.substr(at + 1));
  }
  return pairs;
}

// As `kubectl taint` writes a taint.
Toleration parse_toleration(const std::string& text) {
  const std::vector<std::string> parts = split(text, ':');
  const std::vector<std::string> taint = split(parts[0], '=');
  const bool known =
      parts.size() == 1 || parts[1] == "NoSchedule" || parts[1] == "PreferNoSchedule" || parts[1] == "NoExecute";
  if (parts.size() > 2 || taint.size() > 2 || taint[0].empty() || !known) {
    throw InputError(fmt::format("--toleration: cannot read '{}'", text),
                     "write it as nvidia.com/gpu, or dedicated=ml:NoSchedule");
  }
  return {taint[0], taint.size() > 1 ? std::optional(taint[1]) : std::nullopt,
          parts.size() > 1 ? std::optional(parts[1]) : std::nullopt};
}

void read_kubernetes_options(const Arguments& arguments, JobSpec& spec) {
  if (const auto name = arguments.get("namespace")) spec.name_space = checked_name("--namespace", *name, 63);
  spec.resources = pairs_of(arguments, "resource", '=', "memory=32Gi");
  spec.node_selector = pairs_of(arguments, "node-selector", '=', "nvidia.com/gpu.product=Tesla-T4");
  for (const std::string& text : arguments.all("toleration")) spec.tolerations.push_back(parse_toleration(text));
  spec.volumes = pairs_of(arguments, "volume", ':', "imagenet:/data");
  for (const auto& [claim, path] : spec.volumes) {
    checked_name("--volume", claim, 253, "-.");
    if (!path.starts_with('/'))
      throw InputError(fmt::format("--volume: '{}' is not an absolute path", path), "write it as imagenet:/data");
  }
  if (const auto claim = arguments.get("results-volume"))
    spec.results_claim = checked_name("--results-volume", *claim, 253, "-.");
  if (const auto wanted = arguments.get("api-version")) {
    if (spec.kind != ManifestKind::kTfJob) throw InputError("--api-version is only for a TFJob", "drop it");
    spec.api_version = index_of_choice("API version", *wanted, {"v1", "v1beta2"}) == 0 ? "v1" : "v1beta2";
  }
  const bool nvidia = spec.gpus > 0 || std::ranges::any_of(spec.resources, [](const auto& r) {
                        return r.first.starts_with("nvidia.com/");
                      });
  spec.image = arguments.get("image").value_or(fmt::format("gradmark:{}{}", version(), nvidia ? "-cuda" : ""));
}

// A mistake in the command should show now, and not in a pod's log after the image has been pulled.
Arguments check_command(const std::vector<std::string>& words) {
  // These tools' flags are read on the nodes, since they depend on the cluster that each finds there.
  if (!words.empty() && (words[0] == "tf_cnn_benchmarks" || words[0] == "nvidia")) return {.rest = words};
  const std::vector commands{train_command(),      infer_command(), data_bench_command(), probe_command(),
                             checkpoint_command(), suite_command(), share_command()};
  const auto invocation = words.empty() ? std::nullopt : parse_command_line(commands, words);
  if (!invocation) throw InputError("`gradmark launch` needs a command to run", "add it at the end: -- train resnet50");
  const std::string& name = invocation->command->name;
  const Arguments& arguments = invocation->arguments;
  // A suite's file is on the nodes, and tenants depend on the slices that each pod finds.
  if (name == "suite") {
    if (!names_a_suite_file(arguments.operands[0])) plan_suite(load_suite(arguments.operands[0]), arguments);
  } else if (name != "share") {
    plan_cases(parse_name<Mode>("command", split(name, ' ')[0]), arguments);
  }
  return arguments;
}

// In a job of several nodes, each counts its GPUs. A TFJob or Job of one cannot tell itself from a run by hand, which
// takes one GPU.
bool needs_rank_count(const JobSpec& spec, const Arguments& command) {
  const bool chooses_its_own = command.has("ranks") || command.has("ranks-per-node") || command.has("device") ||
                               command.has("latency-limit") || spec.arguments[0] == "share" || !command.rest.empty();
  return (spec.kind == ManifestKind::kTfJob || spec.kind == ManifestKind::kJob) && spec.nodes == 1 && spec.gpus > 1 &&
         !chooses_its_own;
}

int launch(const Arguments& arguments) {
  JobSpec spec{.kind = parse_name<ManifestKind>("kind of job", arguments.operands[0]), .arguments = arguments.rest};
  if (!spec.arguments.empty() && spec.arguments[0] == "gradmark") spec.arguments.erase(spec.arguments.begin());
  const Arguments command = check_command(spec.arguments);
  // Operators add a role and an index to it, within DNS's 63 characters.
  spec.name = checked_name("--name", arguments.get("name").value_or(spec.name), 45);
  spec.nodes = int_option(arguments, "nodes", 1, 65536).value_or(1);
  spec.gpus = int_option(arguments, "gpus", 0, 1024).value_or(0);
  if (needs_rank_count(spec, command))
    spec.arguments.insert(spec.arguments.end(), {"--ranks-per-node", std::to_string(spec.gpus)});
  spec.environment = pairs_of(arguments, "env", '=', "NCCL_DEBUG=INFO");
  for (const auto& [name, value] : spec.environment) {
    if (lower_case(name).find_first_not_of(std::string(kLowerAndDigits) + "_") != std::string::npos || name[0] <= '9') {
      throw InputError(fmt::format("--env: '{}' is not a variable's name", name),
                       "use letters, digits and underscores");
    }
  }
  const bool slurm = spec.kind == ManifestKind::kSlurm;
  for (const Option& option : launch_options()) {
    if (arguments.has(option.name) && option.group != "Options" && (option.group == kKubernetes) == slurm) {
      throw InputError(fmt::format("--{} has no meaning for {}", option.name, spec.kind), "drop it");
    }
  }
  if (slurm) {
    spec.program = arguments.get("program").value_or(fs::read_symlink("/proc/self/exe").string());
  } else {
    read_kubernetes_options(arguments, spec);
  }
  print(slurm ? slurm_script(spec) : kubernetes_manifest(spec));
  return 0;
}

}  // namespace

Command launch_command() {
  return {"launch",
          "Print a manifest or script. KIND is tfjob, mpijob, pytorchjob, trainjob, job or slurm.",
          {"KIND"},
          launch_options(),
          "launch tfjob --nodes 4 --gpus 1 -- train resnet50 --ranks 1,2,4",
          launch,
          /*takes_rest=*/true};
}

}  // namespace gradmark
