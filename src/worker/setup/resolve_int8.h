#pragma once

#include "worker/setup/resolved_case.h"

namespace gradmark {

// In int8, calibrates the engine's settings and the weights on images of the input, and says so.
void resolve_int8(ResolvedCase& resolved, Weights& weights, SupervisorChannel& channel);

}  // namespace gradmark
