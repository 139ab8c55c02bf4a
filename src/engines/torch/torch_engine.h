#pragma once

#include "engines/engine.h"

namespace gradmark {

// Walks the graph with ATen and autograd, channels-last, on any device that LibTorch has.
const Engine& torch_engine();

// The same without its launch overhead: a fused optimiser, cuDNN's fused convolutions, and a captured step.
const Engine& tuned_gpu_engine();

// Whether LibTorch, or a library under it, ran out of the device's memory.
bool is_out_of_device_memory(const std::exception& error);

// Takes that much of a device's memory, until the handle goes.
std::shared_ptr<void> hold_device_memory(const std::string& device, int64_t bytes);

// For this thread and those that it starts later. The optimiser's state for a weight with no gradient decays to a
// denormal number and stays there, and those are so slow that a CPU's figure would fall as a run goes on.
void flush_denormals();

// tf32 is used only when it is asked for.
void allow_tf32(bool allowed);

}  // namespace gradmark
