#pragma once

#include "engines/engine.h"

namespace gradmark {

// The settings with the ranges that int8 needs, from one batch that the torch engine runs in fp32 on their device. For
// any other precision they are unchanged. The ranges hold for the same model at any batch.
EngineSettings calibrated(EngineSettings settings, const Graph& graph, const Weights& weights, const Inputs& inputs);

}  // namespace gradmark
