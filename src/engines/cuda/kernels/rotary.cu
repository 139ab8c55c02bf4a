#include "common.cuh"

namespace gradmark::cuda::kernels {

// RoPE: y [tokens, heads * D] is x with the two halves of each head turned by the token's position. The tiling is of
// the first halves, and `table` is a rotary_table(). y may be x. Reads x and writes y.
template <int V>
__device__ __forceinline__ void rotary(Tiling t, Rotary r, Tensor table, Tensor x, Tensor y) {
  const Share<V> share(t);
  const int within = share.channel % r.half;
  const int c = 2 * share.channel - within;
  share.for_rows([&](int row) {
    Pack<V> first = x.load<V>(row, c);
    Pack<V> second = x.load<V>(row, c + r.half);
    const Pack<V> cosines = table.load<V>(row % r.positions, within);
    const Pack<V> sines = table.load<V>(row % r.positions, r.half + within);
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      const float old = first[v];
      first[v] = old * cosines[v] - r.direction * second[v] * sines[v];
      second[v] = second[v] * cosines[v] + r.direction * old * sines[v];
    }
    y.store(row, c, first);
    y.store(row, c + r.half, second);
  });
}

}  // namespace gradmark::cuda::kernels
