#pragma once

#include "engines/arithmetic.h"

namespace gradmark {

// Compares one step of a graph, on seeded weights, with the torch engine's on the same device: the output, and in
// training each gradient, the running statistics and the optimiser. The graph must have no dropout. Returns what
// differs first, or else what comes nearest to its limit.
Deviation check_model(const Engine& engine, EngineSettings settings, const Graph& graph);

}  // namespace gradmark
