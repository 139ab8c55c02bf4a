#pragma once

#include "worker/setup/resolved_case.h"

namespace gradmark {

// In int8, sets the engine's ranges from the first images of the input, and says so.
void calibrate(ResolvedCase& resolved, const Weights& weights, SupervisorChannel& channel);

}  // namespace gradmark
