#pragma once

#include "worker/setup/resolved_case.h"

namespace gradmark {

// Takes the first engine, in order of preference, that can run the graph, and settles the precision and the optimiser.
// Throws Unsupported.
void resolve_engine(const Graph& graph, ResolvedCase& resolved);
// The same for a language model's server.
void resolve_serving_engine(ResolvedCase& resolved);

}  // namespace gradmark
