#include "common.cuh"

namespace gradmark::cuda::kernels {

// y [pixels, C] = factor * x * scales [N, C], where x is optional: a squeeze-and-excitation, and the gradient of global
// average pooling.
// Reads x and writes y.
template <int V>
__device__ __forceinline__ void scale_per_sample(Tiling t, PerSample each, Tensor x, Tensor scales, Tensor y) {
  const Share<V> share(t);
  share.template for_rows<2>(
      [&](int row) {
        return Packs<V>{x.load<V>(row, share.channel, 1), scales.load<V>(row / each.pixels, share.channel)};
      },
      [&](int row, Packs<V> in) {
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) in.first[v] *= in.second[v] * each.factor;
        y.store(row, share.channel, in.first);
      });
}

}  // namespace gradmark::cuda::kernels
