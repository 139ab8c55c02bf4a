#pragma once

#include "engines/engine.h"

namespace gradmark {

// Walks the graph with ATen and autograd, channels-last, on any device that LibTorch has.
class TorchEngine : public Engine {
 public:
  std::optional<Diagnostic> unavailable_reason(const Graph& graph, const EngineSettings& settings) const override;
  std::unique_ptr<LoadedModel> load(const EngineSettings& settings, Weights weights) const override;
  std::string instruction_set() const override;
  std::map<std::string, std::string> libraries() const override;
};

// Whether LibTorch, or a library under it, ran out of the device's memory.
bool is_out_of_device_memory(const std::exception& error);

// Takes that much of a device's memory, until the handle goes.
std::shared_ptr<void> hold_device_memory(const Device& device, int64_t bytes);

// For this thread and those that it starts later. The optimiser's state for a weight with no gradient decays to a
// denormal number and stays there, and those are so slow that a CPU's figure would fall as a run goes on.
void flush_denormals();

// tf32 is used only when it is asked for.
void allow_tf32(bool allowed);

}  // namespace gradmark
