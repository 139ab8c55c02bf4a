#pragma once

#include <cstdint>

#include "graph/graph.h"
#include "graph/settings.h"

namespace gradmark {

// Frozen ones too, but no running statistics. Tied weights count once.
int64_t parameter_count(const Graph& graph);
int64_t trained_parameter_count(const Graph& graph);

// For the whole batch. A multiply-add is two FLOPs. Only matrix products count: convolutions as computed directly,
// linear layers, LSTMs, the experts that a token is sent to, and attention over all pairs, masked or not. Training adds
// as much again for the gradient of each factor that needs one.
double flop_count(const Graph& graph, Mode mode);

// The same for one pass of one node.
double flop_count(const Graph& graph, const Node& node, Phase phase);

// The least that one pass of some nodes that run as one must read and write.
double traffic_count(const Graph& graph, const std::vector<int>& nodes, Phase phase, Precision precision);

}  // namespace gradmark
