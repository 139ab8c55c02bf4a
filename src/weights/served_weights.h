#pragma once

#include <bit>
#include <span>

#include "graph/passes/decoder.h"
#include "weights/weights.h"

// A language model's weights as a server holds them.
namespace gradmark {

// One of a matrix's weights, as [its outputs, inputs], row-major.
std::vector<float> matrix_part(const DecoderStack& decoder, const DecoderStack::Matrix& matrix, int index,
                               const Weights& weights);
// All of them.
std::vector<float> matrix_values(const DecoderStack& decoder, const DecoderStack::Matrix& matrix,
                                 const Weights& weights);
// These parameters, end to end.
std::vector<float> joined_values(const DecoderStack& decoder, const std::vector<int>& indices, const Weights& weights);

// A weight is its integer times the scale. Integers run from -127 to 127, or from -8 to 7.
struct QuantizedBlock {
  std::array<int8_t, kQuantizedBlock> integers{};
  // Exact in bf16. It may be negative.
  float scale = 0;

  uint16_t scale_bits() const { return std::bit_cast<uint32_t>(scale) >> 16; }
};

// Of the first kQuantizedBlock values. If there are fewer, zeros follow.
QuantizedBlock quantize_block(std::span<const float> values, Quantize quantize);

// The values that the quantised weights stand for.
Weights dequantized(const DecoderStack& decoder, const DecoderFormat& format, const Weights& weights);

}  // namespace gradmark
