#pragma once

#include <functional>

#include "serving/tally.h"

namespace gradmark {

// What one trial sends.
struct OfferedLoad {
  // One of these two: Poisson arrivals a second, or users who each send again when answered.
  std::optional<double> rate;
  std::optional<int> users;
  int64_t requests = 0;
  // Users go on for at least this long.
  double seconds = 0;
  // Whether to stop sending once more than 1% of the requests have missed a limit.
  bool stops_when_missed = false;
};

struct TrialOutcome {
  ServerTrial summary;
  Measurements window;
  // The medians, however few requests there were.
  std::optional<double> first_token_ms, tpot_ms;
  // Why the figures may be the client's and not the server's.
  std::optional<Diagnostic> client_fault;
};

// Gets the share of the trial that has been sent. It may throw, to end the case.
using LoadProgress = std::function<void(const std::string& phase, std::optional<double> share)>;

// Sends each request when it is due, whatever is still unanswered, and times it from then.
class LoadGenerator {
 public:
  // Each window starts as `blank`.
  LoadGenerator(Target& target, Case settings, Measurements blank, LoadProgress progress);

  // Every trial has the same lengths in the same order. It ends when all that was sent has been answered.
  TrialOutcome run(const OfferedLoad& load, const std::string& phase);

 private:
  Request request_at(int64_t index);

  Target* target_;
  Case settings_;
  Measurements blank_;
  LoadProgress progress_;
  int64_t next_id_ = 0;
};

// Whether a queue has grown, from how many requests were unanswered at each arrival.
bool has_queue_grown(const std::vector<int>& backlogs);

}  // namespace gradmark
