#include "common.cuh"

namespace gradmark::cuda::kernels {

// x [N * C, B] to y [N * B, C], where B is x's pitch. It is for the small maps at a network's end.
// Reads x and writes y.
template <int V>
__device__ __forceinline__ void transpose(Tiling t, Tensor x, Tensor y) {
  const Share<V> share(t);
  share.for_rows([&](int row) {
    Pack<V> values;
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      values[v] = x.get(row / x.pitch * t.channels + share.channel + v, row % x.pitch);
    }
    y.store(row, share.channel, values);
  });
}

}  // namespace gradmark::cuda::kernels
