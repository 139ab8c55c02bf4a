#pragma once

#include <cmath>
#include <functional>
#include <map>
#include <set>

#include "supervisor/sweeps/supervise.h"

namespace gradmark {

// The table through which workers find and wait for each other.
class KeyValueStore {
 public:
  explicit KeyValueStore(Leader& leader) : leader_(&leader) {}

  // Returns whether the message was for it.
  bool handle(int worker_index, const msg::Message& message);
  bool has(const std::string& key) const { return values_.contains(key); }

 private:
  Leader* leader_;
  std::map<std::string, std::string> values_;
  std::multimap<std::string, int> waiting_;
};

// Follows one case's workers from their start to its result.
class CaseRun {
 public:
  CaseRun(Leader& leader, const PlannedCase& planned, std::function<void(const Progress&)> on_progress);

  // Throws Unsupported.
  void start(std::vector<Placement> placements);
  // In place of that, for a case that was measured with no worker.
  void finish_alone(Result result);
  void handle(int rank, msg::Message message);
  // Ends it if it was interrupted, or has run out of time.
  void check_time();
  // The first call counts.
  void end(Status status, const Diagnostic& reason);

  bool was_cut_short() const { return cut_short_; }
  bool is_over() const { return cut_short_ || std::ssize(finished_) == workers_; }
  // Once it is over.
  Result take_result();

 private:
  void handle_failure(int rank, const msg::Failed& message);
  std::string name(int rank) const;
  void adopt(Result account);

  Leader* leader_;
  const PlannedCase* planned_;
  std::function<void(const Progress&)> on_progress_;
  Result result_;
  double deadline_;
  bool cut_short_ = false;

  std::vector<Placement> placements_;
  int workers_ = -1;
  std::map<int, std::optional<Result>> finished_;
  // Ranks that failed only because another did.
  std::set<int> bystanders_;
  Diagnostic collective_failure_;
  double blame_deadline_ = INFINITY;
};

}  // namespace gradmark
