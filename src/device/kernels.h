#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tensor/dtype.h"

// Our own kernels on a GPU. An executable links cuda/launch.cpp, cuda/absent.cpp, or the tests' host in their place.
namespace gradmark {

// All that is fixed when a kernel is compiled.
struct KernelSpec {
  struct Operand {
    bool present = false;
    DType type = DType::kFp32;
    int pitch = 0;
    float scale = 1;
  };

  std::string name;
  // The channels that a thread takes at once.
  int width = 1;
  int threads = 1;
  // The first parameters, each as its 32-bit words. The operands follow them.
  std::vector<std::vector<uint32_t>> constants;
  std::vector<Operand> operands;
};

struct KernelSource {
  KernelSpec spec;
  // Whole, with one kernel of the spec's name that takes an address for each operand.
  std::string text;
};

// Queues it on the current stream.
using Kernel = std::function<void(int blocks, std::span<void*> addresses)>;

// For the current device. Throws Unsupported if one does not compile.
std::vector<Kernel> load_kernels(const std::vector<KernelSource>& sources);

struct KernelTarget {
  std::string name;
  int multiprocessors = 0;
};
// The current device.
KernelTarget kernel_target();

}  // namespace gradmark
