#include "weights/served_weights.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace gradmark {
namespace {

std::vector<float> transposed_values(const std::vector<float>& values, size_t rows) {
  const size_t columns = values.size() / rows;
  std::vector<float> turned(values.size());
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) turned[column * rows + row] = values[row * columns + column];
  }
  return turned;
}

}  // namespace

std::vector<float> joined_values(const DecoderStack& decoder, const std::vector<int>& indices, const Weights& weights) {
  std::vector<float> all;
  for (const int index : indices) {
    const std::vector<float> part = weights(decoder.parameters[index]);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

std::vector<float> matrix_part(const DecoderStack& decoder, const DecoderStack::Matrix& matrix, int index,
                               const Weights& weights) {
  std::vector<float> values = weights(decoder.parameters[index]);
  if (matrix.is_transposed) return transposed_values(values, matrix.inputs);
  return values;
}

std::vector<float> matrix_values(const DecoderStack& decoder, const DecoderStack::Matrix& matrix,
                                 const Weights& weights) {
  std::vector<float> all = matrix_part(decoder, matrix, matrix.weights[0], weights);
  all.reserve(static_cast<size_t>(matrix.count()));
  for (const int index : std::span(matrix.weights).subspan(1)) {
    const std::vector<float> part = matrix_part(decoder, matrix, index, weights);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

QuantizedBlock quantize_block(std::span<const float> values, Quantize quantize) {
  std::array<float, kQuantizedBlock> own{};
  std::ranges::copy(values.first(std::min(values.size(), own.size())), own.begin());
  // Without their signs, floats are in the order of their bits, with infinity and NaN last.
  int32_t above = 0;
  int32_t below = 0;
  for (const float value : own) {
    const auto bits = std::bit_cast<int32_t>(value);
    above = std::max(above, bits);
    below = std::max(below, bits ^ INT32_MIN);
  }
  // A weight that is no number must still show in the logits.
  if (!std::isfinite(std::bit_cast<float>(std::max(above, below)))) return {.scale = NAN};
  const auto most = std::bit_cast<float>(above);
  const float least = -std::bit_cast<float>(below);
  // int4 has one more negative integer, which the largest value gets.
  const bool is_int8 = quantize == Quantize::kInt8;
  const float exact = is_int8 ? std::max(most, -least) / 127 : (most > -least ? most : least) / -8;
  QuantizedBlock block{.scale = std::bit_cast<float>((std::bit_cast<uint32_t>(exact) + 0xffffU) & 0xffff0000U)};
  if (std::abs(block.scale) < 1e-30F) return {};
  const float inverse = 1 / block.scale;
  const int highest = is_int8 ? 127 : 7;
  for (size_t i = 0; i < own.size(); ++i)
    block.integers[i] = static_cast<int8_t>(std::min(highest, static_cast<int>(own[i] * inverse + 128.5F) - 128));
  return block;
}

Weights dequantized(const DecoderStack& decoder, const DecoderFormat& format, const Weights& weights) {
  std::map<std::string, DecoderStack::Matrix> matrices;
  for (const DecoderStack::Matrix* matrix : decoder.matrices()) {
    for (const int index : matrix->weights) matrices[decoder.parameters[index].name] = *matrix;
  }
  return {[=](const Parameter& parameter) {
    std::vector<float> values = weights(parameter);
    const auto found = matrices.find(parameter.name);
    const auto quantize = found == matrices.end() ? std::nullopt : format.quantize_of(found->second);
    if (!quantize) return values;
    const size_t inputs = found->second.inputs;
    if (found->second.is_transposed) values = transposed_values(values, inputs);
    for (size_t first = 0; first < values.size();) {
      const auto part = std::span(values).subspan(first, std::min<size_t>(kQuantizedBlock, inputs - first % inputs));
      const QuantizedBlock block = quantize_block(part, *quantize);
      for (size_t i = 0; i < part.size(); ++i) part[i] = block.scale * static_cast<float>(block.integers.at(i));
      first += part.size();
    }
    return found->second.is_transposed ? transposed_values(values, values.size() / inputs) : values;
  }};
}

}  // namespace gradmark
