#pragma once

#include <cstdint>

namespace gradmark {

// The compute capability that brought tf32 and bf16.
constexpr int kAmpere = 80;
// The first to multiply in fp8.
constexpr int kAda = 89;

// Where a rank computes.
struct Device {
  // The last is LibTorch's slot for other devices, which the tests' stand-in for a GPU takes.
  enum class Kind : uint8_t { kCpu, kCuda, kPrivateUse };

  Kind kind = Kind::kCpu;
  int index = 0;
  // A GPU's, as 75 for 7.5.
  int capability = 0;

  bool is_cpu() const { return kind == Kind::kCpu; }
  bool is_cuda() const { return kind == Kind::kCuda; }
};

}  // namespace gradmark
