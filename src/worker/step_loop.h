#pragma once

#include "engines/engine.h"
#include "worker/accuracy_goal.h"
#include "worker/feed.h"
#include "worker/metered_collectives.h"

namespace gradmark {

struct StepParts {
  Feed& feed;
  // Null if the compute is emulated, or there is none.
  Workload* workload;
  // Null unless the ranks are in lockstep.
  MeteredCollectives* peers;
  Uplink& uplink;
  const Placement& placement;
  // Null without --until-accuracy.
  AccuracyGoal* goal;
};

// The warm-up and the timed window. Fills in this rank's measurements; a step that shows a fault ends it with a reason.
void run_steps(const StepParts& parts, Result& result);

}  // namespace gradmark
