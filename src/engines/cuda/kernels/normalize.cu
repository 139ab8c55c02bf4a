#include "common.cuh"

namespace gradmark::cuda::kernels {

// y [pixels, C] = bytes * table[0] + table[1]. It may have more channels than the bytes, and those are zeros.
// Reads the bytes and writes y.
template <int V>
__device__ __forceinline__ void normalize(Tiling t, Tensor bytes, Tensor table, Tensor y) {
  const Share<V> share(t);
  const Pack<V> scale = table.load<V>(0, share.channel);
  const Pack<V> shift = table.load<V>(1, share.channel);
  share.template for_rows<4>(
      [&](int row) {
        Pack<V> x;
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
          x[v] = share.channel + v < bytes.pitch ? bytes.get(row, share.channel + v) : 0;
        }
        return x;
      },
      [&](int row, Pack<V> x) {
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) x[v] = x[v] * scale[v] + shift[v];
        y.store(row, share.channel, x);
      });
}

}  // namespace gradmark::cuda::kernels
