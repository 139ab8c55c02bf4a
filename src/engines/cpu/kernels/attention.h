#pragma once

#include <cstdint>

#include "engines/cpu/kernels/target.h"

// Scaled dot-product attention for one head of one sequence, in fp32. It takes a block of queries at a time, and the
// backward pass works their probabilities out again, so that no [length, length] array is kept.
namespace gradmark::kernels {

// Each is `length` rows of `size` values.
template <class Float>
struct Projections {
  Float* queries = nullptr;
  Float* keys = nullptr;
  Float* values = nullptr;
};

struct Head {
  int64_t length = 0;
  int64_t size = 0;
  // From row to row: in the projections and their gradients, and in the output and its gradient.
  int64_t in_stride = size;
  int64_t out_stride = size;
  bool causal = false;
  float dropout = 0;
  // Decides what is dropped.
  uint64_t key = 0;
  Projections<const float> in;
  // As in op::Attention.
  int64_t window = 0;
};

int64_t query_blocks(int64_t length);
// In floats.
int64_t attention_scratch_size(int64_t length);

void attend(const Head& head, int64_t block, float* out, float* scratch);
void attention_gradients(const Head& head, const float* out_gradient, const Projections<float>& gradients,
                         float* scratch);

}  // namespace gradmark::kernels
