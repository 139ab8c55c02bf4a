#pragma once

#include <cstdint>

namespace gradmark::kernels {

// out = silu(gate) * up, in fp32. With `dy`, `out` gets the gate's gradient instead.
struct SwiGlu {
  const float* gate = nullptr;
  const float* up = nullptr;
  float* out = nullptr;
  const float* dy = nullptr;
  float* up_gradient = nullptr;
};

// Over elements `begin` to `end`.
void swiglu(const SwiGlu& work, int64_t begin, int64_t end);

}  // namespace gradmark::kernels
