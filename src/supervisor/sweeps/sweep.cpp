#include "supervisor/sweeps/sweep.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/statistics/rank_search.h"
#include "analysis/verdicts/storage_evidence.h"
#include "base/process/interrupt.h"
#include "machine/device_spec.h"
#include "options/sweep.h"
#include "options/unused_options.h"
#include "results/json.h"

namespace gradmark {
namespace {

int default_ranks(const Leader& leader, const Case& settings) {
  if (leader.nodes().size() > 1 || leader.launch().ranks_per_node) return total_slots(leader.nodes());
  const DeviceSpec& device = settings.device;
  // Links take two.
  if (settings.exchange.operation || settings.exchange.pairs) {
    const size_t gpus = device.indices.empty() ? leader.nodes()[0].gpus.size() : device.indices.size();
    return device.kind == DeviceSpec::Kind::kCpu ? 2 : std::max(2, static_cast<int>(gpus));
  }
  return device.kind == DeviceSpec::Kind::kCuda ? std::max(1, static_cast<int>(device.indices.size())) : 1;
}

// Each trial is a result of its own, and the last has the answer.
void search_ranks(const PlannedCase& planned, int slots, const std::function<Result(const PlannedCase&)>& run,
                  const std::function<void(Result)>& record) {
  RankSearch search(slots);
  for (std::optional<int> ranks = search.next(); ranks;) {
    PlannedCase trial = planned;
    trial.settings.ranks = ranks;
    resolve_exchange(trial.settings);
    Result result = run(trial);
    const std::optional<double> used = result.emulation.accelerator_utilization;
    if (used) search.record(*ranks, *used >= kPassingUtilization);
    // A trial with no figure says nothing of the storage, and ends the search.
    ranks = used ? search.next() : std::nullopt;
    if (!ranks && (used || search.most_that_pass() > 0)) {
      result.emulation.most_ranks = search.most_that_pass();
      result.emulation.found_limit = used && search.has_failed();
    }
    record(std::move(result));
  }
}

}  // namespace

int SweepOutcome::exit_code() const {
  if (interrupt_signal() != 0) return 128 + interrupt_signal();
  const auto count = [&](Status status) { return std::ranges::count(results, status, &Result::status); };
  const auto done = count(Status::kValid) + count(Status::kChecked);
  const auto fine = done + count(Status::kDoesNotFit) + count(Status::kUnsupported);
  const bool has_errors = std::ranges::any_of(results, [](const Result& result) { return !result.errors.empty(); });
  return done > 0 && fine == std::ssize(results) && !has_errors && !cut_short && !failed_a_check ? 0 : 1;
}

std::string outcome_text(const Result& result) {
  return name_of(result.status) +
         (result.reasons.empty() ? "; rank 0 has the results" : ": " + result.reasons[0].text());
}

SweepOutcome run_sweep(Leader& leader, std::vector<PlannedCase> cases, SweepObserver& observer) {
  // Each entry of a suite is a sweep of its own.
  const auto sweep_of = [](const PlannedCase& planned) { return planned.suite ? planned.suite->entry : 0; };
  std::map<int, int> most_ranks;
  std::vector<PlannedCase> distinct;
  // By their text, which is the same for paths that differ only in bytes that are not UTF-8.
  std::map<std::pair<int, std::string>, std::vector<size_t>> alike;
  for (PlannedCase& planned : cases) {
    Case& settings = planned.settings;
    if (!settings.searches_ranks) {
      if (!settings.ranks) settings.ranks = default_ranks(leader, settings);
      resolve_exchange(settings);
    }
    int& most = most_ranks[sweep_of(planned)];
    most = std::max(most, settings.ranks.value_or(1));
    std::vector<size_t>& earlier = alike[{sweep_of(planned), to_text(settings, -1)}];
    if (std::ranges::any_of(earlier, [&](size_t i) { return distinct[i].settings == settings; })) continue;
    earlier.push_back(distinct.size());
    distinct.push_back(std::move(planned));
  }
  const std::vector<std::vector<std::string>> notes = notes_on_unused_options(distinct);

  SweepOutcome outcome;
  for (size_t i = 0; i < distinct.size() && !outcome.cut_short && interrupt_signal() == 0; ++i) {
    const auto record = [&](Result result) {
      std::ranges::copy(notes[i], std::back_inserter(result.notes));
      observer.on_result(result);
      leader.say(fmt::format("case {} of {}: {}", i + 1, distinct.size(), outcome_text(result)));
      outcome.results.push_back(std::move(result));
    };
    std::optional<std::string> ends_job;
    const auto run = [&](const PlannedCase& planned) {
      observer.on_start(planned, i, distinct.size());
      Supervised supervised = supervise(leader, planned, most_ranks[sweep_of(planned)],
                                        [&](const Progress& now) { observer.on_progress(now); });
      ends_job = supervised.ends_job;
      return std::move(supervised.results[0]);
    };
    if (distinct[i].settings.searches_ranks) {
      search_ranks(distinct[i], total_slots(leader.nodes()), run, record);
    } else {
      record(run(distinct[i]));
    }
    if (i + 1 < distinct.size()) outcome.cut_short = ends_job;
  }
  return outcome;
}

}  // namespace gradmark
