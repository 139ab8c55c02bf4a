#pragma once

#include "worker/settle.h"

namespace gradmark {

// Takes the first engine, in order of preference, that can run the graph, and settles the precision and the optimiser.
// Throws Unsupported.
void settle_engine(const Graph& graph, Settled& settled, Result& result);

}  // namespace gradmark
