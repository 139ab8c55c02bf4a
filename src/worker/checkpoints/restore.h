#pragma once

#include "worker/checkpoints/stored_state.h"

namespace gradmark {

// Reads --restore cold into a workload that has taken no step, on all ranks together, and notes what that took.
TrainingPosition restore_state(const ResolvedCase& resolved, SupervisorChannel& channel, Workload& workload,
                               Measurements& measured);

}  // namespace gradmark
