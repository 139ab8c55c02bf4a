#pragma once

#include <functional>
#include <optional>
#include <string>

#include "results/result.h"
#include "supervisor/nodes/leader.h"

namespace gradmark {

struct Progress {
  // Such as "warming up".
  std::string phase;
  // From 0 to 1, if the end is known.
  std::optional<double> share;
  // Samples a second so far, on rank 0.
  std::optional<double> rate;
  // With Case::streams_steps, one of these comes in place of the above: the case once all of it is decided, or a timed
  // step of rank 0's.
  std::optional<Result> resolved;
  std::optional<Step> step;
};

struct Supervised {
  // One for each case.
  std::vector<Result> results;
  // Set if no further case can run on this job.
  std::optional<std::string> ends_job;
};

// Runs one case to its result, whatever becomes of its workers. `most_ranks` is that of the sweep's largest case.
Supervised supervise(Leader& leader, const PlannedCase& planned, int most_ranks,
                     const std::function<void(const Progress&)>& on_progress);

struct Tenant {
  PlannedCase planned;
  int node = 0;
  // How many tenants divide its host's memory.
  int on_host = 1;
};

// Runs them all at once. If one has no valid result, none has.
Supervised supervise_tenants(Leader& leader, const std::vector<Tenant>& tenants,
                             const std::function<void(const Progress&)>& on_progress);

// A case with its ranks' places.
struct PlacedCase {
  PlannedCase planned;
  std::vector<Placement> placements;
};

// Runs them all at once, each to its own end: one that fails or hangs leaves the others alone.
Supervised supervise_apart(Leader& leader, const std::vector<PlacedCase>& cases,
                           const std::function<void(const Progress&)>& on_progress);

}  // namespace gradmark
