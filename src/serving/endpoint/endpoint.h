#pragma once

#include "serving/load_generator.h"

namespace gradmark {

// Measures the case's --endpoint from this process. `blank` has the one rank's facts. Throws Error if the server does
// not answer as it should before the load begins.
Measurements measure_endpoint(const Case& settings, const Measurements& blank, const LoadProgress& progress);

}  // namespace gradmark
