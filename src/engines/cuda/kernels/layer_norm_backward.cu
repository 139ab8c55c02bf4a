#include "rows.cuh"

namespace gradmark::cuda::kernels {

// For layer_norm: dx = the norm's gradient of (dy + dy2), plus `later`, which came to the sum from its other readers.
// The branch's gradient is dropout(dx). Each of the launch's chunks * block_rows slots leaves a row of partial sums for
// the gain, and one for the bias. dy2, `later`, the branch's gradient and the bias's sums are optional. Reads dy, dy2,
// x and `later`, and writes dx and the branch's gradient.
template <int V>
__device__ __forceinline__ void layer_norm_backward(Tiling t, LayerNorm norm, Dropout drop, Tensor state, Tensor dy,
                                                    Tensor dy2, Tensor later, Tensor x, Tensor gain, Tensor statistics,
                                                    Tensor dx, Tensor branch_gradient, Tensor gain_sums,
                                                    Tensor bias_sums) {
  const RowShare<V> share(t);
  const DropoutMask mask(drop, state);
  const int own = static_cast<int>(blockIdx.x) * t.block_rows + share.slot;
  Packs<V> sums{};
  const auto store_sums = [&](int c) {
    gain_sums.store(own, c, sums.first);
    bias_sums.store(own, c, sums.second);
  };
  if (!share.has_one_pack()) share.for_packs(0, store_sums);
  share.for_rows([&](int row) {
    const int token = row / norm.heads;
    const int head = row % norm.heads * t.channels;
    const Pack<2> mean_and_scale = statistics.load<2>(min(row, t.rows - 1), 0);
    // The gradient, and the normalised input.
    const auto load = [&](int c) {
      Packs<V> in{dy.load<V>(token, head + c), x.load<V>(token, head + c)};
      if (dy2) in.first = plus(in.first, dy2.load<V>(token, head + c));
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) in.second[v] = (in.second[v] - mean_and_scale[0]) * mean_and_scale[1];
      return in;
    };
    Packs<V> in{};
    float total = 0;
    float along = 0;
    share.for_packs(row, [&](int c) {
      in = load(c);
      if (!share.has_one_pack()) sums = {gain_sums.load<V>(own, c), bias_sums.load<V>(own, c)};
      const Pack<V> gains = gain.load<V>(0, c);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
        sums.first[v] += in.first[v] * in.second[v];
        sums.second[v] += in.first[v];
        in.first[v] *= gains[v];
        total += in.first[v];
        along += in.first[v] * in.second[v];
      }
      if (!share.has_one_pack()) store_sums(c);
    });
    total = norm.is_rms != 0 ? 0 : share.mean(total);
    along = share.mean(along);
    share.for_packs(row, [&](int c) {
      if (!share.has_one_pack()) {
        in = load(c);
        const Pack<V> gains = gain.load<V>(0, c);
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) in.first[v] *= gains[v];
      }
      Pack<V> out = later.load<V>(token, head + c);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) out[v] +=
          mean_and_scale[1] * (in.first[v] - total - in.second[v] * along);
      dx.store(token, head + c, out);
      if (branch_gradient) branch_gradient.store(token, head + c, mask.apply(t, row, c, out));
    });
  });
  if (share.has_one_pack()) share.for_packs(0, store_sums);
}

}  // namespace gradmark::cuda::kernels
