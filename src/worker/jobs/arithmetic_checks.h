#pragma once

#include "engines/catalog/catalog.h"
#include "engines/engine.h"
#include "results/checks.h"

namespace gradmark {

// One for each precision and mode. `passed` is empty for what the device cannot run.
std::vector<CheckOutcome> check_arithmetic(const EngineInfo& engine, EngineSettings settings);

}  // namespace gradmark
