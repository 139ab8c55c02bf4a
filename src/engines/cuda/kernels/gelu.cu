#include "common.cuh"

namespace gradmark::cuda::kernels {

// out [rows, C] = gelu(x), by erf or by tanh. With dy, `out` gets x's gradient instead, and `partials` the sums that
// the bias before it needs, if they are wanted. Reads x and dy, and writes out.
template <int V>
__device__ __forceinline__ void gelu(Tiling t, int by_tanh, Tensor x, Tensor dy, Tensor out, Tensor partials) {
  const Share<V> share(t);
  Pack<V> sums{};
  const auto load = [&](int row) { return Packs<V>{x.load<V>(row, share.channel), dy.load<V>(row, share.channel)}; };
  const auto use = [&](int row, const Packs<V>& in) {
    Pack<V> values;
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      const float u = in.first[v];
      // The share of x that passes, and its slope. (1 + tanh(a)) / 2 is the logistic function of 2a.
      const float passes =
          by_tanh != 0 ? logistic(u * (1.5957691216F + 0.0713548163F * u * u)) : 0.5F + 0.5F * erff(0.7071067812F * u);
      const float slope = by_tanh != 0 ? passes * (1 - passes) * (1.5957691216F + 0.2140644489F * u * u)
                                       : 0.3989422804F * __expf(-0.5F * u * u);
      values[v] = dy ? in.second[v] * (passes + u * slope) : u * passes;
      sums[v] += values[v];
    }
    out.store(row, share.channel, values);
  };
  if (dy) {
    share.template for_rows<1>(load, use);
  } else {
    share.template for_rows<2>(load, use);
  }
  if (partials) share.store_partial_sums(sums, {}, partials);
}

}  // namespace gradmark::cuda::kernels
