#include "cli/running/run_node.h"

#include <fmt/format.h>
#include <unistd.h>

#include "base/contains.h"
#include "base/process/environment.h"
#include "base/process/interrupt.h"
#include "cli/running/node_options.h"
#include "cli/running/recorder.h"
#include "options/inputs.h"
#include "options/variants.h"
#include "supervisor/nodes/follower.h"

namespace gradmark {
namespace {

// A node with a problem of its own waits only this long to tell the others.
constexpr double kSecondsToTell = 10;

bool is_launched(const Launch& launch) {
  return launch.nodes > 1 || !launch.launcher.empty() || environment_variable("KUBERNETES_SERVICE_HOST");
}

std::optional<ResultStore> open_store(const Arguments& arguments, bool is_optional) {
  try {
    return ResultStore(arguments.get("out"));
  } catch (const InputError& error) {
    if (arguments.has("out") || !is_optional) throw;
    print_message("warning", error.what(), "the results will be only in this log, where `gradmark report` finds them");
    return std::nullopt;
  }
}

int lead_job(const NodeSetup& setup, const std::function<SweepOutcome(Leader&, SweepObserver&)>& lead,
             Recorder& recorder, const FrontEndHooks& hooks) {
  Leader leader(setup);
  try {
    if (setup.launch.nodes > 1)
      print_message("waiting", fmt::format("for all {} nodes to join", setup.launch.nodes), "");
    leader.gather();
  } catch (const Error& error) {
    leader.end(dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1, error.what());
    throw;
  }
  const SweepOutcome outcome = lead(leader, recorder);
  if (outcome.cut_short) print_message("error", "the remaining cases did not run: " + *outcome.cut_short, "");
  const int code = recorder.finish(outcome.results) ? outcome.exit_code() : std::max(1, outcome.exit_code());
  if (hooks.last_words) hooks.last_words();
  leader.end(code, interrupt_signal() != 0 ? "rank 0 was interrupted" : outcome.cut_short.value_or(""));
  return code;
}

int follow_or_idle(const NodeSetup& setup, const FrontEndHooks& hooks) {
  const auto say = [](const std::string& text) { print_message("gradmark", text, ""); };
  if (!setup.launch.is_idle_replica) return follow(setup, say, hooks.show);
  // A failed pod of any role would fail the whole TFJob, and this one has nothing to fail at.
  say("this replica has no work, since gradients go by all-reduce; it ends when the workers do");
  try {
    follow(setup, say, hooks.show);
  } catch (const Error& error) {
    say(error.what());
  }
  return 0;
}

// So that the other nodes end now, with the reason, and do not wait out their --join-timeout.
void tell_the_others(NodeSetup setup, const Error& problem) {
  setup.join_timeout = std::min(setup.join_timeout, kSecondsToTell);
  setup.problem = problem.what();
  if (setup.launch.node != 0) {
    follow(setup, [](const std::string&) {});
    return;
  }
  Leader leader(setup);
  try {
    leader.gather();
  } catch (const Error& also) {
    print_message("note", also.what(), "");
  }
  leader.end(2, fmt::format("rank 0 on {} cannot take part: {}", setup.self.host, problem.what()));
}

}  // namespace

std::vector<Option> running_options() {
  std::vector<Option> options{
      {"out", "DIR", "where results go (default: a new folder under gradmark-results/)", "Output"}, json_option()};
  for (Option& option : node_options()) options.push_back(std::move(option));
  return options;
}

int run_node(const Arguments& arguments, NodeSetup setup, const std::vector<PlannedCase>& cases,
             const std::function<SweepOutcome(Leader&, SweepObserver&)>& lead, const FrontEndHooks& hooks) {
  fill_closed_streams();
  const bool leads = setup.launch.node == 0 && !setup.launch.is_idle_replica;
  std::optional<ResultStore> store;
  try {
    ProgressLine progress;
    if (!setup.launch.is_idle_replica) {
      check_workers(cases);
      check_inputs(cases, [&](double share) { progress.show("making the sample data (once)", share); });
      check_variant_programs(cases);
    }
    // Tenants are each node's own, and so are their files.
    if (setup.launch.nodes > 1 && !setup.launch.is_idle_replica && setup.offer.empty())
      setup.self.inputs = input_digests(cases);
    if (leads) store = open_store(arguments, hooks.needs_no_folder || is_launched(setup.launch));
  } catch (const InputError& problem) {
    if (setup.launch.nodes == 1) throw;
    print_message("error", problem.what(), problem.remedy());
    try {
      tell_the_others(setup, problem);
    } catch (const Error& also) {
      print_message("note", also.what(), "");
    }
    return 2;
  }
  catch_interrupts();
  if (!leads) return follow_or_idle(setup, hooks);
  Recorder::Logging logging = is_launched(setup.launch) ? Recorder::Logging::kDirect : Recorder::Logging::kNone;
  // Someone who started the nodes by hand at a terminal has the files.
  if (setup.launch.launcher.empty() && ::isatty(STDOUT_FILENO) != 0 && !environment_variable("KUBERNETES_SERVICE_HOST"))
    logging = Recorder::Logging::kNone;
  if (contains({"mpirun", "mpiexec", "srun"}, setup.launch.launcher)) logging = Recorder::Logging::kForwarded;
  Recorder recorder(std::move(store), logging, arguments.has("json"));
  return lead_job(setup, lead, recorder, hooks);
}

}  // namespace gradmark
