#include "engines/cuda/compiler/serving/matrices.h"

#include <algorithm>

#include "base/process/threads.h"
#include "weights/served_weights.h"

namespace gradmark::cuda {
namespace {

static_assert(kernels::kScaledBlock == kQuantizedBlock);

// For many rows, quantised weights are widened in slices that the L2 cache can hold until cuBLAS has read them.
constexpr int64_t kWidenedBytes = 32 << 20;
constexpr int kWarp = 32;

int rounded_up(int count, int unit) { return (count + unit - 1) / unit * unit; }
int padded_outputs(const DecoderStack::Matrix& matrix) { return rounded_up(matrix.outputs, 8); }

// The layout of a row of quantised weights, in bytes.
struct QuantizedRow {
  QuantizedRow(int inputs, Quantize quantize)
      : in_byte(quantize == Quantize::kInt8 ? 1 : 2),
        blocks(rounded_up(inputs, kQuantizedBlock) / kQuantizedBlock),
        scales_at(blocks * kQuantizedBlock / in_byte),
        bytes(rounded_up(scales_at + 2 * blocks, 32)) {}

  int in_byte, blocks, scales_at, bytes;
};

HostTensor quantized_bytes(const std::vector<float>& values, const DecoderStack::Matrix& matrix, Quantize quantize,
                           int threads) {
  const QuantizedRow layout(matrix.inputs, quantize);
  std::vector<uint8_t> bytes(static_cast<size_t>(padded_outputs(matrix)) * layout.bytes);
  for_each_in_parallel(matrix.outputs, threads, [&](int64_t output) {
    const std::span row = std::span(values).subspan(output * matrix.inputs, matrix.inputs);
    uint8_t* to = &bytes[output * layout.bytes];
    for (int64_t index = 0; index < layout.blocks; ++index) {
      const QuantizedBlock block = quantize_block(row.subspan(index * kQuantizedBlock), quantize);
      for (int i = 0; i < kQuantizedBlock; ++i) {
        const int8_t integer = block.integers[i];
        to[(index * kQuantizedBlock + i) / layout.in_byte] |=
            static_cast<uint8_t>(layout.in_byte == 1 ? integer : (integer + 8) << i % 2 * 4);
      }
      const uint16_t scale = block.scale_bits();
      std::memcpy(to + layout.scales_at + 2 * index, &scale, sizeof(scale));
    }
  });
  return {DType::kUint8, std::move(bytes)};
}

Tensor rows_from(Tensor matrix, int64_t first, int64_t rows) {
  if (!matrix) return matrix;
  matrix.buffer.offset += first * matrix.pitch * size_of(matrix.type);
  matrix.rows = rows;
  return matrix;
}

}  // namespace

Tensor ServedMatrices::plain(int parameter) const {
  if (parameter < 0) return {};
  const Parameter* own = &setup_->decoder.parameters[parameter];
  const Tensor like{
      {}, DType::kFp32, element_count(own->shape) / own->shape.back(), static_cast<int>(own->shape.back())};
  return plan_->constant(like, own->name, own->shape, [own, weights = weights_] { return weights->tensor(*own); });
}

ServedMatrices::Stored ServedMatrices::stored(const DecoderStack::Matrix& matrix) const {
  const DecoderStack* decoder = &setup_->decoder;
  const std::string& name = decoder->parameters[matrix.weights[0]].name;
  const int outputs = padded_outputs(matrix);
  const std::optional<Quantize> quantize = setup_->format.quantize_of(matrix);
  if (!quantize) {
    const DType type = setup_->format.type;
    const auto values = [decoder, matrix, outputs, weights = weights_]() -> HostTensor {
      std::vector<float> all = matrix_values(*decoder, matrix, *weights);
      all.resize(static_cast<size_t>(outputs) * matrix.inputs);
      return all;
    };
    return {plan_->constant({{}, type, outputs, matrix.inputs}, name, {outputs, matrix.inputs}, values),
            {},
            4 / size_of(type)};
  }
  const QuantizedRow layout(matrix.inputs, *quantize);
  const Tensor bytes =
      plan_->constant({{}, DType::kUint8, outputs, layout.bytes}, name, {outputs, layout.bytes},
                      [decoder, matrix, how = *quantize, weights = weights_, threads = threads_] {
                        return quantized_bytes(matrix_values(*decoder, matrix, *weights), matrix, how, threads);
                      });
  return {bytes,
          {bytes.columns(layout.scales_at, 1).buffer, DType::kBf16, outputs, layout.blocks, layout.bytes / 2},
          4 * layout.in_byte};
}

Tensor ServedMatrices::bias_of(const DecoderStack::Matrix& matrix) const {
  if (matrix.biases.empty()) return {};
  const DecoderStack* decoder = &setup_->decoder;
  const int outputs = padded_outputs(matrix);
  return plan_->constant({{}, setup_->format.type, 1, outputs}, decoder->parameters[matrix.biases[0]].name, {outputs},
                         [decoder, biases = matrix.biases, outputs, weights = weights_]() -> HostTensor {
                           std::vector<float> all = joined_values(*decoder, biases, *weights);
                           all.resize(outputs);
                           return all;
                         });
}

Tensor ServedMatrices::add_dequantize(const Stored& from, const Tensor& indices, int64_t rows, int inputs) const {
  const Tensor y = plan_->temporary(setup_->format.type, rows, inputs);
  plan_->add(launch("dequantize", plan_->grid(rows, inputs, 8), {indices, from.weights, from.scales, y}, from.in_word));
  return y;
}

Tensor ServedMatrices::add_lookup(const DecoderStack::Matrix& table, const Tensor& indices) const {
  const Stored from = stored(table);
  if (from.scales) return add_dequantize(from, indices, indices.rows, table.inputs);
  const Tensor y = plan_->temporary(setup_->format.type, indices.rows, table.inputs);
  plan_->add(launch("embedding", plan_->grid(y), {indices, from.weights, {}, y}, 1));
  return y;
}

Tensor ServedMatrices::add_product(const DecoderStack::Matrix& matrix, const Tensor& x) const {
  const Stored from = stored(matrix);
  const Tensor bias = bias_of(matrix);
  const int outputs = padded_outputs(matrix);
  const Tensor y = plan_->temporary(x.type, x.rows, outputs);
  if (x.rows <= kernels::kMostVectors) {
    const int width = 4 * from.in_word;
    // No more than a warp for each output, so that it adds up its sums by shuffles alone.
    Grid grid = plan_->row_grid(outputs, std::min(kWarp, (matrix.inputs + width - 1) / width) * plan_->width_for(8));
    grid.tiling.channels = matrix.inputs;
    grid.width = width;
    // Several vectors need the registers of a smaller block.
    if (x.rows > 1 && grid.tiling.lanes * grid.tiling.block_rows == kernels::kMostThreads) grid.tiling.block_rows /= 2;
    plan_->add(launch("matrix_vector", grid, {x, from.weights, from.scales, bias, y}, static_cast<int>(x.rows)));
    return y;
  }
  const int slice =
      from.scales ? rounded_up(static_cast<int>(kWidenedBytes / size_of(x.type) / matrix.inputs), 256) : outputs;
  for (int first = 0; first < outputs; first += slice) {
    const int count = std::min(slice, outputs - first);
    const Stored part{rows_from(from.weights, first, count), rows_from(from.scales, first, count), from.in_word};
    plan_->add(Multiply{.a = x,
                        .b = from.scales ? add_dequantize(part, {}, count, matrix.inputs) : from.weights,
                        .product = y.columns(first, count),
                        .transposes_b = true,
                        .bias = bias ? bias.columns(first, count) : bias});
  }
  return y;
}

}  // namespace gradmark::cuda
