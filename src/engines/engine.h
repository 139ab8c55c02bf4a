#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "comm/collectives.h"
#include "engines/token_model.h"
#include "engines/training_state.h"
#include "graph/graph.h"
#include "graph/settings.h"
#include "tensor/device.h"
#include "weights/quantization.h"

namespace gradmark {

// How the tuned engine chooses between its own kernels and a library's: oneDNN's for each pass of each layer on a CPU,
// and cuDNN's fusions on a GPU.
enum class Methods : uint8_t { kByRule, kTimed, kOurs, kLibrary };

struct EngineSettings {
  Mode mode = Mode::kTrain;
  // Never kAmp: the caller has chosen by now.
  Precision precision = Precision::kFp32;
  Device device;
  int threads = 1;
  Optimizer optimizer;
  // If set, training is data-parallel: rank 0's weights are broadcast on loading, and each step averages the gradients.
  Collectives* peers = nullptr;
  // For dropout. Ranks have different ones.
  uint64_t seed = 0;
  // Whether there will be workloads of several batches.
  bool several_batches = false;
  Methods methods = Methods::kByRule;
  // For int8, from calibrate().
  std::shared_ptr<const Ranges> ranges;
  // With shards and no peers, a rank takes the memory that it would, and computes nonsense.
  Strategy strategy;
  int rank = 0;
  // False if nobody will ask for a training step's output, which for a language model is large.
  bool keeps_output = true;

  // For a check of the arithmetic, which runs by itself and is asked for its output.
  EngineSettings alone() const {
    EngineSettings plain = *this;
    plain.peers = nullptr;
    plain.strategy = {};
    plain.keeps_output = true;
    return plain;
  }
  bool on_cpu() const { return device.is_cpu(); }
  PrecisionPolicy policy() const { return policy_of(precision); }
  // Scaling the loss's gradient by this makes the sum over ranks their mean, at no cost.
  float gradient_scale() const { return peers == nullptr ? 1 : 1 / static_cast<float>(peers->ranks()); }
};

// One batch, or a step's micro-batches end to end: an array for each of Graph::inputs. It need only live through
// start_step(). It is in host memory, unless start_step_on_device() takes it.
using Inputs = std::vector<std::span<const std::byte>>;

// Seconds on a device's own clock.
struct DeviceTiming {
  // From the end of the step before, or from start_clock(), to this one's.
  double seconds = 0;
  // From its first operation to its last.
  double busy = 0;
  // How long it went on after the host had queued all of it. Next to nothing means that the device waits for the host.
  double backlog = 0;
  double exchange_wait = 0;
};

// A part of a step. The exchange, the update and a handwritten model's passes have no nodes.
struct ProfileSpan {
  Phase phase = Phase::kForward;
  std::vector<int> nodes;
  double seconds = 0;
};

// Sums over every pass through a layer of experts so far.
struct ExpertLoad {
  double passes = 0;
  // The busiest expert's tokens over the mean, and the share of experts that got none.
  double imbalance = 0;
  double idle = 0;
};

struct StepOutcome {
  // Training only.
  std::optional<double> loss;
  bool gradients_all_zero = false;
  // With loss scaling: whether the gradients overflowed, so that nothing was updated, and the scale from here on.
  bool skipped = false;
  std::optional<double> loss_scale;
  // Where the device works behind the host.
  std::optional<DeviceTiming> device;
  // In generation: how long each token took, the first from the start of the step.
  std::vector<double> token_seconds;
  ExpertLoad experts;
};

// A model that is ready to run at one shape, with its optimiser's state.
class Workload {
 public:
  virtual ~Workload() = default;

  // Forward, backward and update in training; forward in inference. Up to depth() steps may be unfinished at a time.
  virtual void start_step(const Inputs& inputs) = 0;
  // The same where the first array, the images, is in the device's memory already.
  virtual void start_step_on_device(const Inputs& /*inputs*/) {
    throw Unsupported("this engine takes its input from the host", "use --decoder cpu");
  }
  // Waits for the oldest.
  virtual StepOutcome finish_step() = 0;
  virtual int depth() const { return 1; }
  // Copies arrays to a device's memory once. An input that lies within one of them is then read there, so they must
  // not change or be freed before the last step. Returns false if the workload goes on copying every input.
  virtual bool keep_on_device(const Inputs& /*arrays*/) { return false; }
  // Whether the device replays a recording of the step.
  virtual bool is_captured() const { return false; }
  // What a reader of the figure should know. Asked for after the window.
  virtual std::vector<Diagnostic> warnings() { return {}; }
  virtual std::vector<std::string> notes() const { return {}; }

  // These three are for when no step is unfinished.
  StepOutcome step(const Inputs& inputs) {
    start_step(inputs);
    return finish_step();
  }
  virtual void start_clock() {}
  // A step, with the time of each of its parts.
  virtual std::vector<ProfileSpan> profile(const Inputs& inputs) = 0;

  // Graph::output of the step that finished last, row-major, valid until the next one starts. In training it waits for
  // the device, and is that of the step that started last.
  virtual std::span<const float> output() = 0;

  // In training: a parameter as it is now, and its gradient in the last step, row-major. With shards, all ranks must
  // ask alike.
  virtual std::vector<float> parameter(int index) = 0;
  virtual std::vector<float> gradient(int index) = 0;

  // For checkpoints of training, when no step is unfinished. The pieces are all that steps change, and stay valid.
  virtual std::vector<StatePiece> state_pieces() { throw Unsupported("this engine keeps no training state"); }
  virtual StepCounts step_counts() { return {}; }
  // Before the first step, and once the pieces have been written: goes on as if `steps` had been taken.
  virtual void resume(int64_t /*steps*/, const StepCounts& /*counts*/) {}
};

// A model's weights on a device. Its graphs may differ in their batch alone, and their workloads share the weights,
// which are read when the first needs them. A workload may outlive it.
class LoadedModel {
 public:
  virtual ~LoadedModel() = default;

  // An estimate of the host memory that these graphs' workloads will take together. It allocates none of it.
  virtual double host_bytes(std::span<const Graph> graphs) = 0;
  virtual std::unique_ptr<Workload> workload(const Graph& graph) = 0;
};

class Engine {
 public:
  virtual ~Engine() = default;

  // What this machine or build lacks for that. The catalogue says what the engine itself lacks.
  virtual std::optional<Diagnostic> unavailable_reason(const Graph& graph, const EngineSettings& settings) const = 0;
  virtual std::unique_ptr<LoadedModel> load(const EngineSettings& settings, Weights weights) const = 0;
  // For a language model's server. It reads all the weights now.
  virtual std::unique_ptr<TokenModel> load_decoder(const TokenSetup& /*setup*/, const EngineSettings& /*settings*/,
                                                   const Weights& /*weights*/) const {
    throw Unsupported("this engine has no continuous batching", "use --engine tuned");
  }
  // Whether a figure for this graph stands only once a small step has been compared with the reference engine's.
  virtual bool needs_comparison(const Graph& /*graph*/, const EngineSettings& /*settings*/) const { return false; }

  // The vector instructions that its CPU code uses in this process.
  virtual std::string instruction_set() const = 0;
  // Name to version.
  virtual std::map<std::string, std::string> libraries() const = 0;
};

inline Diagnostic no_native_bf16() {
  return {"the instruction set in use has no bf16 arithmetic, and emulating it would measure nothing useful",
          "use fp32"};
}

}  // namespace gradmark
