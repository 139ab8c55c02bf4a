#include "rows.cuh"

namespace gradmark::cuda::kernels {

// chosen [rows, 2] = the place of the first largest among the first `count` of each row's logits, and then 0 if they
// are all finite. Reads the logits.
template <int V>
__device__ __forceinline__ void argmax(Tiling t, int count, Tensor logits, Tensor chosen) {
  const RowShare<V> share(t);
  share.for_rows([&](int row) {
    float most = -3.4e38F;
    int place = 0;
    float poison = 0;
    share.for_packs(row, [&](int c) {
      const Pack<V> values = logits.load<V>(row, c);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
        poison += 0 * values[v];
        if (c + v < count && values[v] > most) {
          most = values[v];
          place = c + v;
        }
      }
    });
    const float greatest = share.reduce(most, [](float a, float b) { return fmaxf(a, b); });
    const float first = share.reduce(static_cast<float>(most == greatest ? place : count),
                                     [](float a, float b) { return fminf(a, b); });
    poison = share.sum(poison);
    if (row < t.rows && share.lane == 0) chosen.store<2>(row, 0, {{first, poison}});
  });
}

}  // namespace gradmark::cuda::kernels
