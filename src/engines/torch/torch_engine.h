#pragma once

#include "engines/engine.h"

namespace gradmark {

// Walks the graph with ATen and autograd, channels-last, on any device that LibTorch has.
const Engine& torch_engine();

bool built_with_cuda();
// How many GPUs LibTorch can use: none in a CPU build.
int cuda_device_count();

}  // namespace gradmark
