#pragma once

#include "engines/engine.h"

namespace gradmark::aten {

std::unique_ptr<Workload> load_graph(const Graph& graph, const EngineSettings& settings, const Weights& weights);

}  // namespace gradmark::aten
