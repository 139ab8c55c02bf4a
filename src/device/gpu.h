#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "machine/gpu.h"
#include "tensor/device.h"

// All that gradmark asks of CUDA itself; the rest goes through LibTorch's device-neutral calls. An executable links one
// of cuda/present.cpp, cuda/absent.cpp and the tests' stand-in.
namespace gradmark {

bool built_with_cuda();

// Throws Unsupported, which says why, if there is none.
int count_gpus();

struct OpenGpu {
  Device device;
  Gpu facts;
};

// Makes it this thread's current device. Throws Unsupported if this build has no code for it.
OpenGpu open_gpu(int index);

// These four are for the current device.
int64_t total_gpu_memory();
int64_t free_gpu_memory();
// The most that LibTorch has held since the last release_gpu_memory().
int64_t peak_gpu_memory();
void release_gpu_memory();

// The current stream, as a cudaStream_t.
void* current_gpu_stream();

// Records what `work` queues on the current stream, without running it, and returns what runs that again. The stream
// must not be the default one.
std::function<void()> capture_gpu_work(const std::function<void()>& work);

// Name to version.
std::map<std::string, std::string> gpu_libraries();

}  // namespace gradmark
