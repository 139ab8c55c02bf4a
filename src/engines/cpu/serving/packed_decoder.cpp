#include "engines/cpu/serving/packed_decoder.h"

#include <omp.h>

#include "weights/served_weights.h"

namespace gradmark::cpu {
namespace {

kernels::Packing packing_of(const DecoderFormat& format, const DecoderStack::Matrix& matrix) {
  using enum kernels::Packing;
  if (const auto quantize = format.quantize_of(matrix)) return quantize == Quantize::kInt8 ? kInt8 : kInt4;
  return format.type == DType::kFp32 ? kFp32 : kBf16;
}

}  // namespace

PackedDecoder::PackedDecoder(const DecoderStack& decoder, const DecoderFormat& format, const Weights& weights,
                             int threads)
    : matrices_(decoder.parameters.size()), plain_(decoder.parameters.size()) {
  std::vector<std::pair<const DecoderStack::Matrix*, Buffer>> buffers;
  std::vector<bool> is_in_matrix(decoder.parameters.size());
  for (const DecoderStack::Matrix* matrix : decoder.matrices()) {
    const auto& packed = matrices_[matrix->weights[0]] = {packing_of(format, *matrix), matrix->outputs, matrix->inputs};
    buffers.emplace_back(matrix, arena_.persistent(packed.panels() * packed.words_in_panel() * sizeof(uint32_t)));
    for (const int index : matrix->weights) is_in_matrix[index] = true;
    for (const int index : matrix->biases) is_in_matrix[index] = true;
  }
  arena_.allocate();
  // Each thread first touches the panels that it will read, so that they lie on its own memory node.
#pragma omp parallel num_threads(threads)
  for (const auto& [matrix, buffer] : buffers) {
    const kernels::PackedMatrix& packed = matrices_[matrix->weights[0]];
    const kernels::Interval own = kernels::Interval{0, packed.panels()}.share(omp_get_thread_num(), threads);
    std::fill_n(arena_.at<uint32_t>(buffer) + own.begin * packed.words_in_panel(), own.size() * packed.words_in_panel(),
                0);
  }
  for (const auto& [matrix, buffer] : buffers) {
    kernels::PackedMatrix& packed = matrices_[matrix->weights[0]];
    packed.words = arena_.at<uint32_t>(buffer);
    kernels::Interval outputs;
    for (const int index : matrix->weights) {
      const std::vector<float> values = matrix_part(decoder, *matrix, index, weights);
      outputs = {outputs.end, outputs.end + std::ssize(values) / matrix->inputs};
      const int64_t each = kernels::PackedMatrix::panel_outputs();
      const int64_t end = kernels::divide_up(outputs.end, each);
#pragma omp parallel for schedule(static) num_threads(threads)
      for (int64_t panel = outputs.begin / each; panel < end; ++panel)
        kernels::pack_panel(packed, values, outputs, panel);
    }
    if (matrix->biases.empty()) continue;
    std::vector<float>& bias = plain_[matrix->biases[0]] = joined_values(decoder, matrix->biases, weights);
    bias.resize(packed.panels() * kernels::PackedMatrix::panel_outputs());
    packed.bias = bias.data();
  }
  for (size_t index = 0; index < plain_.size(); ++index) {
    if (!is_in_matrix[index]) plain_[index] = weights(decoder.parameters[index]);
  }
}

}  // namespace gradmark::cpu
