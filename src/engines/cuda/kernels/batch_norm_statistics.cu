#include "common.cuh"

namespace gradmark::cuda::kernels {

// Partial sums of x [pixels, C] and of its squares. Both are taken around the first pixel, so that a large mean does
// not swallow the variance.
// Reads x.
template <int V>
__device__ __forceinline__ void batch_norm_statistics(Tiling t, Tensor x, Tensor partials) {
  const Share<V> share(t);
  const Pack<V> pivot = x.load<V>(0, share.channel);
  Pack<V> sums{};
  Pack<V> squares{};
  share.template for_rows<4>([&](int row) { return x.load<V>(share.from_the_end(row), share.channel); },
                             [&](int, const Pack<V>& values) {
                               GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
                                 const float centred = values[v] - pivot[v];
                                 sums[v] += centred;
                                 squares[v] += centred * centred;
                               }
                             });
  share.store_partial_sums(sums, squares, partials);
}

}  // namespace gradmark::cuda::kernels
