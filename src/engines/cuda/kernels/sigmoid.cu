#include "common.cuh"

namespace gradmark::cuda::kernels {

// out [rows, C] is the sigmoid of x. With dy, it is x's gradient.
// Reads x and dy, and writes out.
template <int V>
__device__ __forceinline__ void sigmoid(Tiling t, Tensor x, Tensor dy, Tensor out) {
  const Share<V> share(t);
  share.for_rows([&](int row) {
    Pack<V> values = x.load<V>(row, share.channel);
    const Pack<V> gradient = dy.load<V>(row, share.channel);
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      const float y = 1 / (1 + expf(-values[v]));
      values[v] = dy ? gradient[v] * y * (1 - y) : y;
    }
    out.store(row, share.channel, values);
  });
}

}  // namespace gradmark::cuda::kernels
