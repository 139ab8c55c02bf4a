#include "supervisor/sweeps/supervise.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/conclude.h"
#include "base/clock.h"
#include "supervisor/sweeps/endpoint_case.h"

namespace gradmark {
namespace {

constexpr double kTickSeconds = 0.05;

void run_command_before(Leader& leader, const std::string& command, CaseRun& run) {
  Process process({"/bin/sh", "-c", command}, {});
  for (; !run.is_over() && !process.wait(0); run.check_time()) leader.wait(kTickSeconds);
  if (!run.is_over() && !process.succeeded())
    throw Error(fmt::format("--before-case `{}` {}", command, process.outcome()));
}

// Calls `start`, and follows the cases until all are over or one is cut short.
// Returns why the job cannot go on, if it cannot.
std::optional<std::string> follow_cases(Leader& leader, std::vector<CaseRun>& runs,
                                        const std::function<void()>& start) {
  KeyValueStore keys(leader);
  const auto cut_short = [&] { return std::ranges::any_of(runs, &CaseRun::was_cut_short); };
  std::optional<std::string> ends_job;
  try {
    start();
    while (!cut_short() && !std::ranges::all_of(runs, &CaseRun::is_over)) {
      // Workers are the ranks of one case, or the one rank of each of several.
      if (const auto received = leader.wait(kTickSeconds)) {
        const int index = received->worker_index;
        if (msg::Message message = msg::decode(received->body); !keys.handle(index, message))
          runs.at(runs.size() == 1 ? 0 : index).handle(runs.size() == 1 ? index : 0, std::move(message));
      }
      for (CaseRun& run : runs) run.check_time();
    }
  } catch (const std::exception& error) {
    for (CaseRun& run : runs) run.end(status_from(error), reason_from(error));
    if (dynamic_cast<const NodeLost*>(&error) != nullptr) ends_job = error.what();
  }
  leader.stop_workers();
  if (cut_short() && keys.has(kMpiStarted) && !ends_job)
    return "MPI cannot be started again after a case that used it was cut short";
  return ends_job;
}

// Follows cases that have their own tables of keys, apart from the keys that say which of them are over.
class CasesApart {
 public:
  CasesApart(Leader& leader, std::vector<CaseRun>& runs) : leader_(&leader), runs_(&runs), ends_(leader) {}

  void start(std::vector<Placement> placements) {
    const size_t run = firsts_.size();
    firsts_.push_back(static_cast<int>(run_of_.size()));
    keys_.emplace_back(*leader_);
    open_.insert(run);
    for (Placement& placement : placements) placement.tenant = {firsts_.back(), 1};
    run_of_.insert(run_of_.end(), placements.size(), run);
    runs_->at(run).start(std::move(placements));
  }

  void follow() {
    for (double next_tick = 0; !open_.empty();) {
      if (const auto received = leader_->wait(kTickSeconds))
        handle(received->worker_index, msg::decode(received->body));
      if (now() < next_tick) continue;
      next_tick = now() + kTickSeconds;
      std::erase_if(open_, [&](size_t run) {
        runs_->at(run).check_time();
        return runs_->at(run).is_over() && ends_.handle(0, msg::Set{kCaseOver + std::to_string(firsts_[run])});
      });
    }
  }

 private:
  void handle(int worker, msg::Message message) {
    const size_t run = run_of_.at(worker);
    const auto* get = std::get_if<msg::Get>(&message);
    KeyValueStore& keys = get != nullptr && get->key.starts_with(kCaseOver) ? ends_ : keys_[run];
    if (!keys.handle(worker, message) && !runs_->at(run).is_over())
      runs_->at(run).handle(worker - firsts_[run], std::move(message));
  }

  Leader* leader_;
  std::vector<CaseRun>* runs_;
  KeyValueStore ends_;
  // For each case.
  std::vector<KeyValueStore> keys_;
  std::vector<int> firsts_;
  std::set<size_t> open_;
  // For each worker.
  std::vector<size_t> run_of_;
};

// The first node that differs stands for all.
void warn_of_other_inputs(const std::vector<NodeFacts>& nodes, int last_node, const Case& settings, Result& result) {
  for (int node = 1; node <= last_node; ++node) {
    const std::vector<std::string> differences = differences_for(settings, nodes[0].inputs, nodes[node].inputs);
    for (const std::string& difference : differences) {
      result.warnings.push_back(
          {fmt::format("node {} on {} {}, so the ranks' inputs are not alike", node, nodes[node].host, difference),
           "unless that is meant, copy the same files to every node"});
    }
    if (!differences.empty()) return;
  }
}

}  // namespace

Supervised supervise(Leader& leader, const PlannedCase& planned, int most_ranks,
                     const std::function<void(const Progress&)>& on_progress) {
  std::vector<CaseRun> runs{{leader, planned, on_progress}};
  int last_node = 0;
  const auto ends_job = follow_cases(leader, runs, [&] {
    std::vector<Placement> placements = place_ranks(leader.nodes(), planned.settings, most_ranks);
    last_node = placements.back().node;
    if (const auto& command = planned.settings.input.before_case) {
      on_progress({.phase = "running --before-case"});
      run_command_before(leader, *command, runs[0]);
    }
    if (runs[0].is_over()) return;
    if (planned.settings.endpoint.url) return run_endpoint_case(leader, planned.settings, runs[0], on_progress);
    runs[0].start(std::move(placements));
  });
  Result result = runs[0].take_result();
  warn_of_other_inputs(leader.nodes(), last_node, planned.settings, result);
  return {{std::move(result)}, ends_job};
}

Supervised supervise_apart(Leader& leader, const std::vector<PlacedCase>& cases,
                           const std::function<void(const Progress&)>& on_progress) {
  std::vector<CaseRun> runs;
  runs.reserve(cases.size());
  for (const PlacedCase& one : cases)
    runs.emplace_back(leader, one.planned, runs.empty() ? on_progress : [](const Progress&) {});
  Supervised supervised;
  try {
    CasesApart apart(leader, runs);
    for (const PlacedCase& one : cases) apart.start(one.placements);
    apart.follow();
  } catch (const std::exception& error) {
    for (CaseRun& run : runs) {
      if (!run.is_over()) run.end(status_from(error), reason_from(error));
    }
    if (dynamic_cast<const NodeLost*>(&error) != nullptr) supervised.ends_job = error.what();
  }
  leader.stop_workers();
  for (size_t i = 0; i < runs.size(); ++i) {
    Result& result = supervised.results.emplace_back(runs[i].take_result());
    // A case whose worker never spoke has this node's machine.
    result.machine.host = leader.nodes()[cases[i].placements[0].node].host;
  }
  return supervised;
}

Supervised supervise_tenants(Leader& leader, const std::vector<Tenant>& tenants,
                             const std::function<void(const Progress&)>& on_progress) {
  const auto count = static_cast<int>(tenants.size());
  std::vector<CaseRun> runs;
  runs.reserve(count);
  // One line of progress will do.
  for (const Tenant& tenant : tenants)
    runs.emplace_back(leader, tenant.planned, runs.empty() ? on_progress : [](const Progress&) {});
  Supervised supervised{.ends_job = follow_cases(leader, runs, [&] {
                          for (int i = 0; i < count; ++i)
                            runs[i].start(
                                {{.node = tenants[i].node, .host = {0, tenants[i].on_host}, .tenant = {i, count}}});
                        })};

  const auto culprit = std::ranges::find_if(runs, &CaseRun::was_cut_short) - runs.begin();
  for (CaseRun& run : runs) {
    if (culprit < count)
      run.end(Status::kInvalid,
              {fmt::format("tenant {} did not run to its end", tenants[culprit].planned.settings.tenant.value_or(0)),
               "see its reason"});
    supervised.results.push_back(run.take_result());
  }
  // A tenant that met a fault took its load off the others.
  const auto faulty = std::ranges::find_if(supervised.results, [](const Result& result) { return !result.throughput; });
  for (Result& result : supervised.results) {
    if (faulty == supervised.results.end() || !result.throughput) continue;
    invalidate(result, {fmt::format("tenant {} has no valid result, so the load was not as asked",
                                    faulty->settings.tenant.value_or(0)),
                        "see its reason"});
  }
  return supervised;
}

}  // namespace gradmark
