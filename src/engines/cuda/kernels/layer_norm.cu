#include "rows.cuh"

namespace gradmark::cuda::kernels {

// sum = x + dropout(branch), and y = its layer norm or RMS norm, each [rows, C]. Without a branch there is no sum.
// `wide_y` is y again in another type, and `statistics` [rows, 2] get the mean and the inverse deviation; both are
// optional. Reads x and the branch, and writes the sum and y.
template <int V>
__device__ __forceinline__ void layer_norm(Tiling t, LayerNorm norm, Dropout drop, Tensor state, Tensor x,
                                           Tensor branch, Tensor gain, Tensor bias, Tensor sum, Tensor y, Tensor wide_y,
                                           Tensor statistics) {
  const RowShare<V> share(t);
  const DropoutMask mask(drop, state);
  share.for_rows([&](int row) {
    const int token = row / norm.heads;
    const int head = row % norm.heads * t.channels;
    Pack<V> kept{};
    float total = 0;
    share.for_packs(row, [&](int c) {
      kept = x.load<V>(token, head + c);
      if (branch) kept = plus(kept, mask.apply(t, row, c, branch.load<V>(token, head + c)));
      sum.store(token, head + c, kept);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) total += norm.is_rms != 0 ? kept[v] * kept[v] : kept[v];
    });
    const auto again = [&](int c) {
      return share.has_one_pack() ? kept : branch ? sum.load<V>(token, head + c) : x.load<V>(token, head + c);
    };
    float mean = 0;
    if (norm.is_rms == 0) {
      mean = share.mean(total);
      total = 0;
      share.for_packs(row, [&](int c) {
        const Pack<V> values = again(c);
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) total += (values[v] - mean) * (values[v] - mean);
      });
    }
    const float scale = rsqrtf(share.mean(total) + norm.epsilon);
    share.for_packs(row, [&](int c) {
      Pack<V> values = again(c);
      const Pack<V> gains = gain.load<V>(0, c);
      const Pack<V> biases = bias.load<V>(0, c);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) values[v] = (values[v] - mean) * scale * gains[v] + biases[v];
      y.store(token, head + c, values);
      wide_y.store(token, head + c, values);
    });
    if (row < t.rows && share.lane == 0) statistics.store<2>(row, 0, {{mean, scale}});
  });
}

}  // namespace gradmark::cuda::kernels
