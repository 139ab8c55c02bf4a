#pragma once

#include <array>
#include <cstdint>

#include "base/text/names.h"
#include "tensor/precision.h"

// How a graph is run: the words that engines, cases and results share.
namespace gradmark {

// `data` is the input pipeline with no model behind it, and `probe` the hardware with neither. A `check` looks for
// faults, and gives no throughput.
enum class Mode : uint8_t { kTrain, kInfer, kData, kProbe, kCheck, kCheckpoint };
constexpr auto names_of(Mode /*tag*/) { return std::array{"train", "infer", "data", "probe", "check", "checkpoint"}; }

enum class Collective : uint8_t { kAllReduce, kAllGather, kReduceScatter, kAllToAll, kBroadcast, kSendReceive };
constexpr auto names_of(Collective /*tag*/) {
  return std::array{"all-reduce", "all-gather", "reduce-scatter", "all-to-all", "broadcast", "send-receive"};
}

// The parts of a step.
enum class Phase : uint8_t { kForward, kBackward, kExchange, kUpdate };
constexpr auto names_of(Phase /*tag*/) { return std::array{"forward", "backward", "exchange", "update"}; }

// What the ranks divide among them: the optimiser's state as in ZeRO-1, or also the weights and gradients as in FSDP.
enum class Shard : uint8_t { kNone, kOptimizer, kFull };
constexpr auto names_of(Shard /*tag*/) { return std::array{"none", "optimizer", "full"}; }

// How training trades memory for time.
struct Strategy {
  Shard shard = Shard::kNone;
  // That share what is sharded.
  int ranks = 1;
  // The micro-batches in a step. The graph is that of one.
  int accumulate = 1;
  // Whether a block keeps only its input, and computes the rest again for the backward pass.
  bool recompute = false;

  constexpr bool is_plain() const { return shard == Shard::kNone && accumulate == 1 && !recompute; }
  // Under full sharding each block does all micro-batches while it has its weights, so that they travel once a step.
  constexpr int batches_in_flight() const { return shard == Shard::kFull ? accumulate : 1; }
};

enum class OptimizerKind : uint8_t { kSgd, kMomentum, kNesterov, kAdam, kAdamW, kRmsProp, kAdadelta };
constexpr auto names_of(OptimizerKind /*tag*/) {
  return std::array{"sgd", "momentum", "nesterov", "adam", "adamw", "rmsprop", "adadelta"};
}

// The update rules and constants are PyTorch's. Weight decay is added to the gradient, except that AdamW shrinks the
// weights directly.
struct Optimizer {
  OptimizerKind kind = OptimizerKind::kMomentum;
  double learning_rate = 0.01;
  double weight_decay = 1e-4;
  double momentum = 0.9;
  double beta1 = 0.9;
  double beta2 = 0.999;
  // RMSprop's and Adadelta's.
  double rms_decay = 0.99;
  double epsilon = 1e-8;

  constexpr bool is_adam() const { return kind == OptimizerKind::kAdam || kind == OptimizerKind::kAdamW; }
  constexpr bool is_adaptive() const { return is_adam() || kind == OptimizerKind::kRmsProp; }
  // How many values it keeps for each weight.
  constexpr int slots() const {
    if (kind == OptimizerKind::kSgd) return 0;
    return is_adam() || kind == OptimizerKind::kAdadelta ? 2 : 1;
  }
};

constexpr double kAdadeltaEpsilon = 1e-6;

}  // namespace gradmark
