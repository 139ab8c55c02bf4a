#pragma once

#include "engines/cpu/kernels/token_product.h"
#include "engines/cpu/plan/arena.h"
#include "weights/weights.h"

namespace gradmark::cpu {

// A language model's weights, as the kernels of its server read them.
class PackedDecoder {
 public:
  PackedDecoder(const DecoderStack& decoder, const DecoderFormat& format, const Weights& weights, int threads);

  const kernels::PackedMatrix& operator[](const DecoderStack::Matrix& matrix) const {
    return matrices_[matrix.weights[0]];
  }
  // A norm's gain or bias, or the table of positions. Null for -1.
  const float* values(int parameter) const { return parameter < 0 ? nullptr : plain_[parameter].data(); }

 private:
  Arena arena_;
  // Both by parameter. A matrix and its bias lie at their first.
  std::vector<kernels::PackedMatrix> matrices_;
  std::vector<std::vector<float>> plain_;
};

}  // namespace gradmark::cpu
