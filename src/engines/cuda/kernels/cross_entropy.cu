#include "rows.cuh"

namespace gradmark::cuda::kernels {

// Softmax, the loss and its gradient at once, from logits [rows, C] and int64 labels. Columns past `classes` are
// padding, and their gradient is zero. The gradient is multiplied by the factor and the loss scale, and may overwrite
// the logits, so that no row is ever stored in fp32. Reads the logits twice, and writes the gradient.
template <int V>
__device__ __forceinline__ void cross_entropy(Tiling t, int classes, float factor, Tensor state, Tensor logits,
                                              Tensor labels, Tensor losses, Tensor gradient) {
  constexpr float kLowest = -3e38F;
  const RowShare<V> share(t);
  const float scale = factor * loss_scale(state);
  const auto load = [&](int row, int c) {
    Pack<V> x = logits.load<V>(row, c);
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) x[v] = classes == t.channels || c + v < classes ? x[v] : kLowest;
    return x;
  };
  share.for_rows([&](int row) {
    // The sum is rescaled whenever a greater logit comes.
    float own_greatest = kLowest;
    float total = 0;
    share.for_packs(row, [&](int c) {
      const Pack<V> x = load(row, c);
      const float before = own_greatest;
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) own_greatest = fmaxf(own_greatest, x[v]);
      total *= __expf(before - own_greatest);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) total += __expf(x[v] - own_greatest);
    });
    const float greatest = share.reduce(own_greatest, [](float a, float b) { return fmaxf(a, b); });
    total = share.sum(total * __expf(own_greatest - greatest));
    if (row >= t.rows) return;

    const long long given = labels.at<long long>(row);
    const int label = given >= 0 && given < classes ? static_cast<int>(given) : -1;
    if (label < 0 && share.lane == 0) losses.set(row, 0, __uint_as_float(0x7fffffffU));
    const float each = scale / total;
    share.for_packs(row, [&](int c) {
      Pack<V> x = load(row, c);
      GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
        if (c + v == label) losses.set(row, 0, logf(total) + (greatest - x[v]));
        x[v] = __expf(x[v] - greatest) * each - (c + v == label ? scale : 0);
      }
      gradient.store(row, c, x);
    });
  });
}

}  // namespace gradmark::cuda::kernels
