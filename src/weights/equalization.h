#pragma once

#include <vector>

#include "weights/weights.h"

namespace gradmark {

// Weights that give the same output, while the weak channels of the values on the way are scaled up towards the strong
// ones, so that one scale in int8 suits all. The layers that read them are scaled down by as much, and their weights
// are rounded too, so each side takes half of the spread, as in SmoothQuant (Xiao et al.). `maxima` has, by node, each
// channel's greatest magnitude; or nothing for a value that is not stored.
Weights equalized(const Graph& graph, Weights weights, const std::vector<std::vector<float>>& maxima);

}  // namespace gradmark
