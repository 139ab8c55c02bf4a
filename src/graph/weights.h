#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "graph/graph.h"

namespace gradmark {

// Gives a parameter's starting values, row-major. Engines ask for one at a time, so no second copy of a model is held.
using Weights = std::function<std::vector<float>(const Parameter&)>;

// Depends only on the seed and the parameter's name, so every engine and rank starts alike.
Weights random_weights(uint64_t seed);

// From a safetensors file. Throws InputError unless the file holds exactly this graph's parameters, apart from those
// that may be fresh or spare. The names of those that are fresh are added to `fresh`.
Weights load_weights(const std::filesystem::path& file, const Graph& graph, std::vector<std::string>* fresh = nullptr);

}  // namespace gradmark
