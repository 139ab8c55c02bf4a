#include "common.cuh"

namespace gradmark::cuda::kernels {

// y [rows, inputs] = quantised weights times their scales: the rows that int64 indices name, or else the first. A word
// holds `in_word` weights. Reads those rows and writes y.
template <int V>
__device__ __forceinline__ void dequantize(Tiling t, int in_word, Tensor indices, Tensor weights, Tensor scales,
                                           Tensor y) {
  const Share<V> share(t);
  const int c = share.channel;
  share.for_rows([&](int row) {
    const int index = indices ? static_cast<int>(indices.at<long long>(row)) : row;
    const float scale = scales.get(index, c / kScaledBlock);
    Pack<V> values;
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      const unsigned word = weights.vector_at<unsigned char, unsigned, 1>(index, (c / in_word + v / in_word) * 4)[0];
      values[v] = scale * weight_in(weights.type, in_word, word, v % in_word);
    }
    y.store(row, c, values);
  });
}

}  // namespace gradmark::cuda::kernels
