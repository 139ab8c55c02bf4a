#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <vector>

#include "base/math/random.h"
#include "graph/graph.h"
#include "tensor/host_tensor.h"

namespace gradmark {

// Depend only on the seed and the parameter's name, so every engine and rank starts alike.
struct FreshWeights {
  uint64_t seed = 0;
  int threads = 1;

  // Value i is centre + spread * uniform(-1, 1) in fp32, of this stream's number i.
  Random stream_of(const Parameter& parameter) const { return Random{digest_of(parameter.name, seed)}; }
  std::vector<float> operator()(const Parameter& parameter) const;
};

// A model's starting values. Engines ask for one tensor at a time, so no second copy of a model is held.
struct Weights {
  std::function<HostTensor(const Parameter&)> tensor;
  // Set if they are all fresh. An engine may then draw the same values on its device.
  std::optional<FreshWeights> fresh;

  std::vector<float> operator()(const Parameter& parameter) const { return tensor(parameter).floats(); }
};

inline Weights random_weights(uint64_t seed, int threads = 1) {
  const FreshWeights fresh{seed, threads};
  return {fresh, fresh};
}

// From a Checkpoint. Throws InputError unless that holds exactly this graph's parameters, apart from those
// that may be fresh or spare. The names of those that are fresh are added to `fresh`.
Weights load_weights(const std::filesystem::path& file, const Graph& graph, std::vector<std::string>* fresh = nullptr);

}  // namespace gradmark
