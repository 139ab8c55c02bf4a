#include "common.cuh"

namespace gradmark::cuda::kernels {

// The loss of tests: losses [chunks, C] add up to the sum of x * direction, each [rows, C]. The gradient is the
// direction, multiplied by the factor and the loss scale.
template <int V>
__device__ __forceinline__ void dot(Tiling t, float factor, Tensor state, Tensor x, Tensor direction, Tensor losses,
                                    Tensor gradient) {
  const Share<V> share(t);
  const float scale = factor * loss_scale(state);
  Pack<V> sums{};
  share.for_rows([&](int row) {
    const Pack<V> values = x.load<V>(row, share.channel);
    Pack<V> along = direction.load<V>(row, share.channel);
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      sums[v] += values[v] * along[v];
      along[v] *= scale;
    }
    gradient.store(row, share.channel, along);
  });
  share.for_sums(sums, {}, [&](int c, float total, float) { losses.set(share.chunk, c, total); });
}

}  // namespace gradmark::cuda::kernels
