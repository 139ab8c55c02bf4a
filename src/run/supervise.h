#pragma once

#include <functional>
#include <optional>
#include <string>

#include "results/result.h"
#include "run/leader.h"

namespace gradmark {

struct Progress {
  // Such as "warming up".
  std::string phase;
  // From 0 to 1, if the end is known.
  std::optional<double> share;
  // Samples a second so far, on rank 0.
  std::optional<double> rate;
};

struct Supervised {
  Result result;
  // Set if no further case can run on this job.
  std::optional<std::string> ends_job;
};

// Runs one case to its result, whatever becomes of its workers. `most_ranks` is that of the sweep's largest case.
Supervised supervise(Leader& leader, const PlannedCase& planned, int most_ranks,
                     const std::function<void(const Progress&)>& on_progress);

}  // namespace gradmark
