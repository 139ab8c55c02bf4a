#include "run/supervise.h"

#include <fmt/format.h>

#include <cmath>

#include "analysis/conclude.h"
#include "analysis/merge.h"
#include "base/clock.h"
#include "base/interrupt.h"
#include "base/units.h"
#include "results/json.h"

namespace gradmark {
namespace {

// When a rank dies, its peers' collectives fail too. This is how long we listen for the one that is really to blame.
constexpr double kBlameSeconds = 2;

class CaseRun {
 public:
  CaseRun(Leader& leader, const PlannedCase& planned, std::function<void(const Progress&)> on_progress)
      : leader_(&leader),
        planned_(&planned),
        on_progress_(std::move(on_progress)),
        result_(blank_result(planned)),
        deadline_(now() + planned.settings.timeout.value_or(INFINITY)) {}

  Supervised run(int most_ranks) {
    std::optional<std::string> ends_job;
    try {
      placements_ = place_ranks(leader_->nodes(), planned_->settings.ranks.value_or(1), most_ranks);
      run_command_before();
      if (!over_) start_workers();
      while (!over_ && std::ssize(finished_) < workers_) pump();
    } catch (const NodeLost& lost) {
      end(Status::kFailed, reason_from(lost));
      ends_job = lost.what();
    } catch (const std::exception& error) {
      end(status_from(error), reason_from(error));
    }
    leader_->stop_workers();
    if (!over_) {
      conclude_from_ranks();
    } else if (table_.contains(kMpiStarted) && !ends_job) {
      ends_job = "MPI cannot be started again after a case that used it was cut short";
    }
    return {std::move(result_), ends_job};
  }

 private:
  void run_command_before() {
    const auto& command = planned_->settings.before_case;
    if (!command) return;
    on_progress_({.phase = "running --before-case"});
    Process process({"/bin/sh", "-c", *command}, {});
    while (!over_ && !process.wait(0)) pump();
    if (!over_ && !process.succeeded()) throw Error(fmt::format("--before-case `{}` {}", *command, process.outcome()));
  }

  void start_workers() {
    const Case& settings = planned_->settings;
    const bool uses_mpi = settings.collectives == Transport::kMpi;
    if (uses_mpi && (!leader_->launch().is_open_mpi() || total_slots(leader_->nodes()) != leader_->launch().nodes)) {
      throw Unsupported("--collectives mpi needs Open MPI's mpirun to start each rank",
                        "use `mpirun -n RANKS gradmark ...`, or --collectives gloo");
    }
    on_progress_({.phase = "starting"});
    for (const Placement& placement : placements_) leader_->start({.settings = settings, .placement = placement});
    workers_ = static_cast<int>(placements_.size());
    for (; uses_mpi && workers_ < leader_->launch().nodes; ++workers_) {
      placements_.push_back({.rank = workers_, .node = workers_});
      leader_->start({.task = Task::kSitOut, .placement = placements_.back()});
    }
  }

  void pump() {
    if (const auto message = leader_->wait(0.05)) handle(message->rank, message->body);
    if (over_) return;
    if (interrupt_signal() != 0) {
      end(Status::kInterrupted, "interrupted before it had finished");
    } else if (now() > deadline_) {
      end(Status::kTimeout, fmt::format("it was still running after {}; raise --timeout, or lower --batch or --steps",
                                        format_seconds(planned_->settings.timeout.value_or(0))));
    } else if (now() > blame_deadline_) {
      end(Status::kFailed, collective_failure_);
    }
  }

  void handle(int rank, const Json& message) {
    const std::string type = message.at("type");
    if (type == "set") {
      table_[message.at("key")] = message.at("value");
      answer_waiting(message.at("key"));
    } else if (type == "get") {
      waiting_.emplace(message.at("key"), rank);
      answer_waiting(message.at("key"));
    } else if (type == "progress") {
      on_progress_({message.at("phase"), message.at("share").get<std::optional<double>>(),
                    message.at("rate").get<std::optional<double>>()});
    } else if (type == "settled") {
      adopt(message.at("result"));
    } else if (type == "finished") {
      finished_[rank] = message.value("result", Json());
    } else if (type == "failed") {
      handle_failure(rank, message);
    } else if (type == "exited" && !finished_.contains(rank) && !bystanders_.contains(rank)) {
      end(Status::kFailed, fmt::format("{} {}", name(rank), message.at("outcome").get<std::string>()));
    }
  }

  void handle_failure(int rank, const Json& message) {
    const Result failed = message.at("result");
    const bool is_finding = failed.status == Status::kUnsupported || failed.status == Status::kDoesNotFit;
    const bool named = workers_ > 1 && (!is_finding || leader_->nodes().size() > 1);
    const std::string reason = named ? fmt::format("{}: {}", name(rank), failed.reasons.at(0)) : failed.reasons.at(0);
    if (message.at("blames_peer")) {
      if (bystanders_.empty()) {
        collective_failure_ = reason;
        blame_deadline_ = now() + kBlameSeconds;
      }
      bystanders_.insert(rank);
      return;
    }
    adopt(failed);
    end(failed.status, reason);
  }

  void answer_waiting(const std::string& key) {
    if (!table_.contains(key)) return;
    for (auto [entry, last] = waiting_.equal_range(key); entry != last; ++entry) {
      leader_->send(entry->second, {{"type", "value"}, {"key", key}, {"value", table_[key]}});
    }
    waiting_.erase(key);
  }

  std::string name(int rank) const {
    if (workers_ == 1) return "the worker";
    return fmt::format("rank {} on {}", rank, leader_->nodes()[placements_[rank].node].host);
  }

  // Takes a worker's account of the case in place of ours, which has only what was planned.
  void adopt(Result account) {
    account.requested = result_.requested;
    account.started = result_.started;
    if (!leader_->launch().launcher.empty()) account.software["launcher"] = leader_->launch().launcher;
    result_ = std::move(account);
  }

  void conclude_from_ranks() {
    std::vector<Result> ranks;
    for (const auto& [rank, json] : finished_) {
      if (!json.is_null()) ranks.push_back(json);
    }
    adopt(merge_ranks(ranks));
    conclude(result_);
  }

  void end(Status status, const std::string& reason) {
    over_ = true;
    result_.status = status;
    result_.reasons = {reason};
  }

  Leader* leader_;
  const PlannedCase* planned_;
  std::function<void(const Progress&)> on_progress_;
  Result result_;
  double deadline_;
  bool over_ = false;

  std::vector<Placement> placements_;
  int workers_ = 0;
  std::map<int, Json> finished_;
  // The table through which ranks find and wait for each other.
  std::map<std::string, std::string> table_;
  std::multimap<std::string, int> waiting_;
  // Ranks that failed only because another did.
  std::set<int> bystanders_;
  std::string collective_failure_;
  double blame_deadline_ = INFINITY;
};

}  // namespace

Supervised supervise(Leader& leader, const PlannedCase& planned, int most_ranks,
                     const std::function<void(const Progress&)>& on_progress) {
  return CaseRun(leader, planned, on_progress).run(most_ranks);
}

}  // namespace gradmark
