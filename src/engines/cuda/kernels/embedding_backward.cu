#include "common.cuh"

namespace gradmark::cuda::kernels {

// Adds each row of dy [tokens, C] to the row of the table's fp32 gradient that `embedding` read. The order of the sums,
// and so their last bits, vary from run to run.
template <int V>
__device__ __forceinline__ void embedding_backward(Tiling t, int period, Tensor indices, Tensor dy, Tensor gradient) {
  const Share<V> share(t);
  share.for_rows([&](int row) {
    const int index = indices ? static_cast<int>(indices.at<long long>(row)) : row % period;
    atomicAdd(&gradient.at<float>(index, share.channel), dy.get(row, share.channel));
  });
}

}  // namespace gradmark::cuda::kernels
