#pragma once

#include "engines/cuda/plan/plan.h"
#include "engines/token_model.h"
#include "weights/weights.h"

namespace gradmark::cuda {

// A server's weights as constants of a plan, and the actions that read them.
class ServedMatrices {
 public:
  // All must outlive the plan's loading.
  ServedMatrices(Plan& plan, const TokenSetup& setup, const Weights& weights, int threads)
      : plan_(&plan), setup_(&setup), weights_(&weights), threads_(threads) {}

  // A norm's gain or bias, or the table of positions. Nothing for -1.
  Tensor plain(int parameter) const;
  // The rows of a table that int64 indices name.
  Tensor add_lookup(const DecoderStack::Matrix& table, const Tensor& indices) const;
  // Its outputs are padded with zeros to a multiple of 8.
  Tensor add_product(const DecoderStack::Matrix& matrix, const Tensor& x) const;

 private:
  struct Stored {
    // Bytes if they are quantised, with the scales in the last of each row.
    Tensor weights;
    Tensor scales;
    // The weights in a 32-bit word.
    int in_word = 1;
  };

  Stored stored(const DecoderStack::Matrix& matrix) const;
  Tensor bias_of(const DecoderStack::Matrix& matrix) const;
  Tensor add_dequantize(const Stored& from, const Tensor& indices, int64_t rows, int inputs) const;

  Plan* plan_;
  const TokenSetup* setup_;
  const Weights* weights_;
  int threads_;
};

}  // namespace gradmark::cuda
