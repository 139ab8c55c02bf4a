#include "common.cuh"

namespace gradmark::cuda::kernels {

// g [pixels, C] = (dy + dy2) where the mask has a bit, and partial sums of g and of g * (x - mean), which a bias and a
// batch norm need. All but dy is optional.
// Reads dy, dy2 and x, and writes g.
template <int V>
__device__ __forceinline__ void relu_backward(Tiling t, Tensor dy, Tensor dy2, Tensor mask, Tensor x, Tensor statistics,
                                              Tensor g, Tensor partials) {
  struct Loaded {
    Pack<V> dy, dy2, x;
    unsigned bits;
  };
  const Share<V> share(t);
  const int c = share.channel;
  const Pack<V> mean = statistics.load<V>(kMean, c);
  Pack<V> sums{};
  Pack<V> products{};
  const auto load = [&](int turn) {
    const int row = share.from_the_end(turn);
    return Loaded{dy.load<V>(row, c), dy2.load<V>(row, c), x.load<V>(row, c),
                  mask ? mask.at<unsigned char>(row, c / V) : ~0U};
  };
  const auto use = [&](int turn, const Loaded& in) {
    Pack<V> passed;
    GRADMARK_UNROLL for (int v = 0; v < V; ++v) {
      passed[v] = (in.bits >> v & 1U) == 0 ? 0 : dy2 ? in.dy[v] + in.dy2[v] : in.dy[v];
      sums[v] += passed[v];
      if (x) products[v] += passed[v] * (in.x[v] - mean[v]);
    }
    g.store(share.from_the_end(turn), c, passed);
  };
  if (dy2) {
    share.template for_rows<1>(load, use);
  } else {
    share.template for_rows<2>(load, use);
  }
  if (partials) share.store_partial_sums(sums, products, partials);
}

}  // namespace gradmark::cuda::kernels
