#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cluster/collectives.h"
#include "graph/graph.h"
#include "graph/settings.h"
#include "graph/weights.h"

namespace gradmark {

struct EngineSettings {
  Mode mode = Mode::kTrain;
  // Never kAmp: the caller has chosen by now.
  Precision precision = Precision::kFp32;
  // As PyTorch spells it: "cpu", "cuda:0".
  std::string device = "cpu";
  int threads = 1;
  Optimizer optimizer;
  // If set, training is data-parallel: rank 0's weights are broadcast on loading, and each step averages the gradients.
  Collectives* peers = nullptr;

  // Scaling the loss's gradient by this makes the sum over ranks their mean, at no cost.
  float gradient_share() const { return peers == nullptr ? 1 : 1 / static_cast<float>(peers->ranks()); }
};

// One batch in host memory: an array for each of Graph::inputs. It need only live through the step.
using Inputs = std::vector<std::span<const std::byte>>;

struct StepOutcome {
  // Training only.
  std::optional<double> loss;
  bool gradients_all_zero = false;
};

// A model that is ready to run, with its weights and its optimiser's state.
class Workload {
 public:
  virtual ~Workload() = default;

  // Forward, backward and update in training; forward in inference. The work is done when it returns.
  virtual StepOutcome step(const Inputs& inputs) = 0;

  // Graph::output of the last step, row-major, valid until the next one.
  virtual std::span<const float> output() = 0;

  // In training: a parameter as it is now, and its gradient in the last step, row-major.
  virtual std::vector<float> parameter(int index) = 0;
  virtual std::vector<float> gradient(int index) = 0;
};

class Engine {
 public:
  virtual ~Engine() = default;

  // Why it cannot run this, or nothing if it can.
  virtual std::optional<std::string> obstacle(const Graph& graph, const EngineSettings& settings) const = 0;

  // An estimate of the host memory that load() and the steps will take. It allocates none of it.
  virtual double host_bytes(const Graph& graph, const EngineSettings& settings) const = 0;

  virtual std::unique_ptr<Workload> load(const Graph& graph, const EngineSettings& settings,
                                         const Weights& weights) const = 0;

  // The vector instructions that its CPU code uses in this process.
  virtual std::string instruction_set() const = 0;
  // Name to version.
  virtual std::map<std::string, std::string> libraries() const = 0;
};

}  // namespace gradmark
