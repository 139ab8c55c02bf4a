#include "engines/cpu/serving/packed_decoder.h"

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
  for (const auto& [matrix, buffer] : buffers) {
    kernels::PackedMatrix& packed = matrices_[matrix->weights[0]];
    packed.words = arena_.at<uint32_t>(buffer);
    const std::vector<float> values = matrix_values(decoder, *matrix, weights);
    const int64_t panels = packed.panels();
    // Each thread first touches about the panels that it will read.
#pragma omp parallel for schedule(static) num_threads(threads)
    for (int64_t panel = 0; panel < panels; ++panel) kernels::pack_panel(packed, values, panel);
    if (matrix->biases.empty()) continue;
    std::vector<float>& bias = plain_[matrix->biases[0]] = joined_values(decoder, matrix->biases, weights);
    bias.resize(panels * kernels::PackedMatrix::panel_outputs());
    packed.bias = bias.data();
  }
  for (size_t index = 0; index < plain_.size(); ++index) {
    if (!is_in_matrix[index]) plain_[index] = weights(decoder.parameters[index]);
  }
}

}  // namespace gradmark::cpu
