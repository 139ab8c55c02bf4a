#pragma once

#include "serving/load_generator.h"

namespace gradmark {

// Warms the target up, and then gives it the case's load, or searches for the highest rate within the case's limits.
// `blank` has the one rank's facts. Throws Error if no request of the warm-up succeeds.
Measurements measure_under_load(Target& target, const Case& settings, const Measurements& blank,
                                const LoadProgress& progress);

}  // namespace gradmark
