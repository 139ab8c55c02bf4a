#pragma once

#include "engines/engine.h"

namespace gradmark {

// In int8, it equalizes the weights and sets the ranges that go with them, from one batch that the torch engine runs in
// fp32 on the settings' device. Both hold for the same model at any batch. In any other precision it does nothing.
void calibrate(EngineSettings& settings, Weights& weights, const Graph& graph, const Inputs& inputs);

}  // namespace gradmark
