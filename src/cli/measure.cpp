#include <fmt/format.h>

#include <set>

#include "base/interrupt.h"
#include "cli/job.h"
#include "cli/plan.h"
#include "report/console.h"
#include "report/summary.h"
#include "report/sweep_table.h"
#include "results/json.h"
#include "results/store.h"
#include "run/follower.h"
#include "run/inputs.h"
#include "run/sweep.h"

// The commands that run a sweep: train, infer, data bench and probe.
namespace gradmark {
namespace {

// A node with a problem of its own waits only this long to tell the others.
constexpr double kSecondsToTell = 10;

// Shows a sweep as it goes, and saves each result as its case ends.
class Recorder final : public SweepObserver {
 public:
  Recorder(std::optional<ResultStore> store, bool logs_results, bool json)
      : store_(std::move(store)), logs_results_(logs_results), json_(json) {}

  void on_start(const PlannedCase& planned, size_t index, size_t count) override {
    position_ = count > 1 ? fmt::format("case {} of {}", index + 1, count) : "";
    title_ = title_of(planned.settings);
    if (!progress_.is_visible()) complain("running", position_.empty() ? title_ : position_ + ": " + title_, "");
  }

  void on_progress(const Progress& progress) override {
    const std::string rate = progress.rate ? fmt::format(", {:.1f}/s a rank", *progress.rate) : "";
    progress_.show(fmt::format("{}{}{} | {}", position_.empty() ? "" : position_ + ": ", progress.phase, rate, title_),
                   progress.share);
  }

  void on_result(const Result& result) override {
    progress_.clear();
    const std::string prefix = position_.empty() ? "" : position_ + ": ";
    for (const std::string& note : result.notes) {
      if (noted_.insert(note).second) complain("note", note, "");
    }
    for (const std::string& warning : result.warnings) complain("warning", prefix + warning);
    for (const std::string& reason : result.reasons)
      complain(result.status == Status::kFailed ? "error" : name_of(result.status), prefix + reason);
    if (result.throughput && !position_.empty()) complain(position_, figure_of(result), "");

    const bool saved = save(result);
    // A pod's files go with it, but its log stays.
    if (logs_results_ || !saved) write_all(json_ ? 2 : 1, log_line(result) + "\n");
  }

  // Returns false if a result could not be saved.
  bool finish(const std::vector<Result>& results) const {
    print(json_ ? to_text(results) + "\n" : text_report(results));
    if (store_ && !results.empty() && all_saved_) complain("saved", store_->folder().string(), "");
    return all_saved_;
  }

 private:
  bool save(const Result& result) {
    try {
      if (store_) store_->save(result);
      return store_.has_value();
    } catch (const Error& error) {
      complain("error", error.what(), "the result follows, and `gradmark report` reads it from this output");
      return all_saved_ = false;
    }
  }

  std::optional<ResultStore> store_;
  bool logs_results_;
  bool json_;
  bool all_saved_ = true;
  ProgressLine progress_;
  std::string position_;
  std::string title_;
  std::set<std::string> noted_;
};

bool is_launched(const Launch& launch) {
  return launch.nodes > 1 || !launch.launcher.empty() || environment_variable("KUBERNETES_SERVICE_HOST");
}

std::optional<ResultStore> open_store(const Arguments& arguments, const Launch& launch) {
  try {
    return ResultStore(arguments.get("out"));
  } catch (const InputError& error) {
    if (arguments.has("out") || !is_launched(launch)) throw;
    complain("warning", error.what(), "the results will be only in this log, where `gradmark report` finds them");
    return std::nullopt;
  }
}

int lead(const JobSetup& setup, const std::vector<PlannedCase>& cases, Recorder& recorder) {
  Leader leader(setup);
  try {
    if (setup.launch.nodes > 1) complain("waiting", fmt::format("for all {} nodes to join", setup.launch.nodes), "");
    leader.gather();
  } catch (const Error& error) {
    leader.end(dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1, error.what());
    throw;
  }
  const SweepOutcome outcome = run_sweep(leader, cases, recorder);
  if (outcome.cut_short) complain("error", "the remaining cases did not run: " + *outcome.cut_short, "");
  const int code = recorder.finish(outcome.results) ? outcome.exit_code() : std::max(1, outcome.exit_code());
  leader.end(code, interrupt_signal() != 0 ? "rank 0 was interrupted" : outcome.cut_short.value_or(""));
  return code;
}

int follow_or_look_on(const JobSetup& setup) {
  const auto say = [](const std::string& text) { complain("gradmark", text, ""); };
  if (!setup.launch.is_onlooker) return follow(setup, say);
  // A failed pod of any role would fail the whole TFJob, and this one has nothing to fail at.
  say("this replica has no work, since gradients go by all-reduce; it ends when the workers do");
  try {
    follow(setup, say);
  } catch (const Error& error) {
    say(error.what());
  }
  return 0;
}

// So that the other nodes end now, with the reason, and do not wait out their --join-timeout.
void tell_the_others(JobSetup setup, const Error& problem) {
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
    complain("note", also.what(), "");
  }
  leader.end(2, fmt::format("rank 0 on {} cannot take part: {}", setup.self.host, problem.what()));
}

int measure(Mode mode, const Arguments& arguments) {
  const std::vector<PlannedCase> cases = plan_cases(mode, arguments);
  JobSetup setup = job_setup(arguments, cases);
  setup.plan = plan_text(mode, arguments);
  if (mode == Mode::kProbe && setup.launch.nodes == 1 && !arguments.has("ranks")) {
    throw InputError("`gradmark probe` times all-reduces, which take at least two ranks",
                     "give --ranks 2, or start it under a launcher");
  }
  const bool leads = setup.launch.node == 0 && !setup.launch.is_onlooker;
  std::optional<ResultStore> store;
  try {
    ProgressLine progress;
    if (!setup.launch.is_onlooker)
      check_inputs(cases, [&](double share) { progress.show("making the sample data (once)", share); });
    if (leads) store = open_store(arguments, setup.launch);
  } catch (const InputError& problem) {
    if (setup.launch.nodes == 1) throw;
    complain("error", problem.what(), problem.remedy());
    try {
      tell_the_others(setup, problem);
    } catch (const Error& also) {
      complain("note", also.what(), "");
    }
    return 2;
  }
  catch_interrupts();
  if (!leads) return follow_or_look_on(setup);
  Recorder recorder(std::move(store), is_launched(setup.launch), arguments.has("json"));
  return lead(setup, cases, recorder);
}

Command measuring(Command command, Mode mode) {
  command.options = planning_options(mode);
  command.options.push_back(
      {"out", "DIR", "where results go (default: a new folder under gradmark-results/)", "Output"});
  command.options.push_back(json_option());
  for (Option& option : job_options()) command.options.push_back(std::move(option));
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
      {.name = "probe", .summary = "Time all-reduces of many sizes between ranks.", .example = "probe --ranks 2"},
      Mode::kProbe);
}

}  // namespace gradmark
