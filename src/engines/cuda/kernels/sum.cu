#include "common.cuh"

namespace gradmark::cuda::kernels {

// y = a + b + c + d, each [rows, C] and optional. So it also copies, changes the type, and clears.
// Reads each term and writes y.
template <int V>
__device__ __forceinline__ void sum(Tiling t, Tensor a, Tensor b, Tensor c, Tensor d, Tensor y) {
  const Share<V> share(t);
  share.template for_rows<2>(
      [&](int row) {
        Pack<V> total = a.load<V>(row, share.channel);
        const auto add = [&](const Tensor& term) {
          if (!term) return;
          const Pack<V> values = term.load<V>(row, share.channel);
          GRADMARK_UNROLL for (int v = 0; v < V; ++v) total[v] += values[v];
        };
        add(b);
        add(c);
        add(d);
        return total;
      },
      [&](int row, const Pack<V>& total) { y.store(row, share.channel, total); });
}

}  // namespace gradmark::cuda::kernels
