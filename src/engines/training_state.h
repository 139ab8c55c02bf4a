#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

// What a checkpoint holds of a training workload, in terms that are the same for every engine.
namespace gradmark {

// A parameter's values, or its values in one of the optimiser's slots; with shards, this rank's range of them.
struct StatePiece {
  int parameter = 0;
  // Empty for the weights themselves.
  std::optional<int> slot;
  int64_t first = 0;
  int64_t count = 0;
  // Whether the values of a parameter of four axes are counted with the second axis last, and not row-major.
  bool channels_last = false;
  // Otherwise every rank has it whole.
  bool is_shard = false;
  // To and from host memory, as fp32.
  std::function<void(std::span<float>)> read;
  std::function<void(std::span<float>)> write;
};

struct StepCounts {
  // Those that changed the weights. Adam's bias correction goes by it.
  int64_t updates = 0;
  // With loss scaling, and the steps since it last changed.
  std::optional<double> loss_scale;
  int64_t good_steps = 0;
  // The state of LibTorch's generator on this rank, where dropout draws from that.
  std::string generator;
};

}  // namespace gradmark
