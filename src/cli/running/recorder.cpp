#include "cli/running/recorder.h"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "analysis/acceptance/stages.h"
#include "base/error.h"
#include "base/io/atomic_file.h"
#include "base/process/interrupt.h"
#include "report/document/formats.h"
#include "report/sections/report.h"
#include "report/tables/summary.h"
#include "report/tables/verdicts.h"
#include "report/terminal/run_report.h"
#include "report/trace.h"
#include "results/json.h"
#include "results/load.h"

namespace gradmark {
namespace {

// So that nobody waits out a night's burn-in to learn of them.
std::vector<std::string> faults_in(const Result& check) {
  std::vector<std::string> faults;
  for (const AcceptanceCheck& line : judge_stages({&check}, check.suite.value_or(SuitePlace()))) {
    if (line.passed == false) faults.push_back(fmt::format("{}: {}", full_name(line), line.detail));
  }
  return faults;
}

// Of all that the folder holds, since it may have served earlier runs too. The results are safe whatever happens here.
void write_folder_report(const ResultStore& store) {
  const fs::path file = store.folder() / "report.html";
  try {
    const LoadedResults loaded = load_results(store.files());
    const Document report =
        build_report(loaded.results, {.prices = own_prices(loaded.results), .skipped = loaded.problems});
    write_atomically(file, render_html(report));
    print_message("report", file.string(), "");
  } catch (const std::exception& error) {
    print_message("warning", reason_from(error).prefixed("there is no report: "));
  }
}

}  // namespace

void Recorder::on_start(const PlannedCase& planned, size_t index, size_t count) {
  position_ = count > 1 ? fmt::format("case {} of {}", index + 1, count) : "";
  title_ = planned.settings.phase == SharePhase::kTogether ? "all tenants together" : title_of(planned.settings);
  if (planned.settings.system.wrap)
    title_ += ", under " + planned.settings.system.wrap->substr(0, planned.settings.system.wrap->find(' '));
  if (!progress_.is_visible()) print_message("running", position_.empty() ? title_ : position_ + ": " + title_, "");
}

void Recorder::on_progress(const Progress& progress) {
  const std::string rate = progress.rate ? fmt::format(", {:.1f}/s a rank", *progress.rate) : "";
  progress_.show(fmt::format("{}{}{} | {}", position_.empty() ? "" : position_ + ": ", progress.phase, rate, title_),
                 progress.share);
}

void Recorder::on_result(const Result& result) {
  // Before any message, since a write to a pipe can block for good.
  const Saving saving = save(result);
  progress_.clear();
  const std::string name = result.settings.tenant ? tenant_of(result.settings) : position_;
  const std::string prefix = name.empty() ? "" : name + ": ";
  for (const std::string& note : result.notes) {
    if (noted_.insert(note).second) print_message("note", note, "");
  }
  for (const Diagnostic& warning : result.warnings) print_message("warning", warning.prefixed(prefix));
  for (const Diagnostic& reason : result.reasons)
    print_message(result.status == Status::kFailed ? "error" : name_of(result.status), reason.prefixed(prefix));
  for (const Diagnostic& error : result.errors) print_message("error", error.prefixed(prefix));
  for (const std::string& fault : result.is_check() ? faults_in(result) : std::vector<std::string>())
    print_message("FAILED", fault, "");
  if (result.throughput && !name.empty()) print_message(name, figure_of(result), "");

  if (saving.trace) print_message("trace", saving.trace->string(), "");
  if (saving.error)
    print_message("error", *saving.error, "the result follows, and `gradmark report` reads it from this output");
  // A pod's files go with it, but its log stays.
  if (store_ && !saving.error && logging_ == Logging::kNone) return;
  // mpirun and srun forward output in pieces, and mix those of streams and ranks that write at the same moment.
  const std::chrono::milliseconds quiet(logging_ == Logging::kForwarded ? 300 : 0);
  std::this_thread::sleep_for(quiet);
  write_all(json_ ? 2 : 1, log_line(result) + "\n");
  std::this_thread::sleep_for(quiet);
}

bool Recorder::finish(const std::vector<Result>& results) const {
  bool printed = true;
  try {
    print(json_ ? to_text(results) + "\n" : text_report(results));
  } catch (const Error& error) {
    print_message("error", error.what(), error.remedy());
    printed = false;
  }
  if (store_ && !results.empty() && all_saved_) print_message("saved", store_->folder().string(), "");
  if (store_ && (results.size() > 1 || !judge_acceptance(results).empty()) && all_saved_ && interrupt_signal() == 0)
    write_folder_report(*store_);
  return all_saved_ && printed;
}

Recorder::Saving Recorder::save(const Result& result) {
  if (!store_) return {};
  try {
    fs::path file = store_->save(result);
    if (!result.profile) return {};
    write_atomically(file.replace_extension(kTraceExtension), chrome_trace(result));
    return {.trace = file};
  } catch (const Error& error) {
    all_saved_ = false;
    return {.error = error.remedy() == kRaiseFileLimit ? reason_from(error).text() : error.what()};
  }
}

}  // namespace gradmark
