#pragma once

#include "analysis/acceptance/known_good.h"
#include "options/suites/suite_file.h"
#include "supervisor/sweeps/sweep.h"

namespace gradmark {

// What the command line adds to a suite that has checks.
struct AcceptancePlan {
  const Suite* suite = nullptr;
  // Of the whole test. Without it, the suite's own lengths count.
  std::optional<double> duration;
  // With --steps or --epochs the burn-in has that length, and the checks are as short as they can be.
  bool counts_steps = false;
  std::optional<std::string> only;
  std::optional<Transport> collectives;
  KnownGood known_good;
};

// The checks in their order, and then the burn-in, on a job whose nodes have gathered and offer their devices' cases.
SweepOutcome run_acceptance(Leader& leader, const AcceptancePlan& plan, SweepObserver& observer);

}  // namespace gradmark
