#include "supervisor/sweeps/case_run.h"

#include <fmt/format.h>

#include "analysis/conclude.h"
#include "analysis/merge.h"
#include "base/clock.h"
#include "base/overloaded.h"
#include "base/process/interrupt.h"
#include "base/text/units.h"
#include "results/json.h"

namespace gradmark {
namespace {

// When a rank dies, its peers' collectives fail too. This is how long we listen for the one that is really to blame.
constexpr double kBlameSeconds = 2;

}  // namespace

bool KeyValueStore::handle(int worker_index, const msg::Message& message) {
  const auto* set = std::get_if<msg::Set>(&message);
  const auto* get = std::get_if<msg::Get>(&message);
  if (set == nullptr && get == nullptr) return false;
  const std::string& key = set != nullptr ? set->key : get->key;
  if (set != nullptr) {
    values_[key] = set->value;
  } else {
    waiting_.emplace(key, worker_index);
  }
  if (!has(key)) return true;
  for (auto [entry, last] = waiting_.equal_range(key); entry != last; ++entry) {
    leader_->send(entry->second, msg::Value{key, values_[key]});
  }
  waiting_.erase(key);
  return true;
}

CaseRun::CaseRun(Leader& leader, const PlannedCase& planned, std::function<void(const Progress&)> on_progress)
    : leader_(&leader),
      planned_(&planned),
      on_progress_(std::move(on_progress)),
      result_(blank_result(planned)),
      deadline_(now() + planned.settings.length.timeout.value_or(INFINITY)) {
  result_.suite = planned.suite;
  result_.id = random_id();
  result_.run = leader.run();
}

void CaseRun::start(std::vector<Placement> placements) {
  const Case& settings = planned_->settings;
  const bool uses_mpi = settings.exchange.collectives == Transport::kMpi;
  if (uses_mpi && (!leader_->launch().is_open_mpi() || total_slots(leader_->nodes()) != leader_->launch().nodes)) {
    throw Unsupported("--collectives mpi needs Open MPI's mpirun to start each rank",
                      "use `mpirun -n RANKS gradmark ...`, or --collectives gloo");
  }
  on_progress_({.phase = "starting"});
  placements_ = std::move(placements);
  for (const Placement& placement : placements_) leader_->start({.settings = settings, .placement = placement});
  workers_ = static_cast<int>(placements_.size());
  for (; uses_mpi && workers_ < leader_->launch().nodes; ++workers_) {
    placements_.push_back({.rank = workers_, .node = workers_});
    leader_->start({.task = Task::kJoinMpi, .placement = placements_.back()});
  }
}

void CaseRun::finish_alone(Result result) {
  workers_ = 1;
  finished_[0] = std::move(result);
}

void CaseRun::handle(int rank, msg::Message message) {
  std::visit(Overloaded{[&](msg::Progress& now) { on_progress_({now.phase, now.share, now.rate}); },
                        [&](msg::Resolved& resolved) {
                          adopt(std::move(resolved.result));
                          if (planned_->settings.streams_steps) on_progress_({.resolved = result_});
                        },
                        [&](msg::StepDone& done) { on_progress_({.step = done.step}); },
                        [&](msg::Finished& finished) { finished_[rank] = std::move(finished.result); },
                        [&](msg::Stalled& stall) {
                          if (finished_.contains(rank) || stall.seconds <= leader_->stall_timeout()) return;
                          end(Status::kFailed, {fmt::format("{} has waited more than {} for {}", name(rank),
                                                            format_seconds(leader_->stall_timeout()), stall.file),
                                                "check that storage, or raise --stall-timeout"});
                        },
                        [&](msg::Failed& failed) { handle_failure(rank, failed); },
                        [&](msg::Exited& exited) {
                          if (!finished_.contains(rank) && !bystanders_.contains(rank))
                            end(Status::kFailed, exited.outcome.prefixed(name(rank) + " "));
                        },
                        [](auto& /*other*/) {}},
             message);
}

void CaseRun::check_time() {
  if (is_over()) return;
  if (interrupt_signal() != 0) {
    end(Status::kInterrupted, {"interrupted before it had finished"});
  } else if (now() > deadline_) {
    end(Status::kTimeout,
        {fmt::format("it was still running after {}", format_seconds(planned_->settings.length.timeout.value_or(0))),
         "raise --timeout, or lower --batch or --steps"});
  } else if (now() > blame_deadline_) {
    end(Status::kFailed, collective_failure_);
  }
}

void CaseRun::end(Status status, const Diagnostic& reason) {
  if (std::exchange(cut_short_, true)) return;
  result_.status = status;
  result_.reasons = {reason};
}

Result CaseRun::take_result() {
  if (cut_short_) return std::move(result_);
  std::vector<Result> ranks;
  for (auto& [rank, own] : finished_) {
    if (own) ranks.push_back(std::move(*own));
  }
  adopt(merge_ranks(ranks));
  conclude(result_);
  return std::move(result_);
}

void CaseRun::handle_failure(int rank, const msg::Failed& message) {
  const Result& failed = message.result;
  const bool is_finding = failed.status == Status::kUnsupported || failed.status == Status::kDoesNotFit;
  const bool named = workers_ > 1 && (!is_finding || leader_->nodes().size() > 1);
  const Diagnostic reason = failed.reasons.at(0).prefixed(named ? name(rank) + ": " : "");
  if (message.blames_peer) {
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

std::string CaseRun::name(int rank) const {
  if (workers_ == 1) return "the worker";
  return fmt::format("rank {} on {}", rank, leader_->nodes()[placements_[rank].node].host);
}

// Takes a worker's account of the case in place of ours, which has only what was planned.
void CaseRun::adopt(Result account) {
  account.requested = result_.requested;
  account.suite = result_.suite;
  // An older build's worker leaves these out.
  account.settings.system.price = planned_->settings.system.price;
  account.settings.system.wrap = planned_->settings.system.wrap;
  account.settings.system.worker = planned_->settings.system.worker;
  account.id = result_.id;
  account.run = result_.run;
  account.started = result_.started;
  if (!leader_->launch().launcher.empty()) account.software["launcher"] = leader_->launch().launcher;
  result_ = std::move(account);
}

}  // namespace gradmark
