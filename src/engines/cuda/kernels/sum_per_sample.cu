#include "common.cuh"

namespace gradmark::cuda::kernels {

// y [N, C] = factor * the sum over a sample's pixels of x * other, where `other` is optional: global average pooling,
// and the gradient of a squeeze-and-excitation's factors. The tiling is one sample's.
// Reads x and the other.
template <int V>
__device__ __forceinline__ void sum_per_sample(Tiling t, PerSample each, Tensor x, Tensor other, Tensor y) {
  const Share<V> share(t);
  Pack<V> sums{};
  share.template for_rows<2>(
      [&](int pixel) {
        const int row = share.sample * each.pixels + pixel;
        return Packs<V>{x.load<V>(row, share.channel), other.load<V>(row, share.channel, 1)};
      },
      [&](int, const Packs<V>& in) {
        GRADMARK_UNROLL for (int v = 0; v < V; ++v) sums[v] += in.first[v] * in.second[v];
      });
  share.for_sums(sums, {}, [&](int c, float total, float) { y.set(share.sample, c, total * each.factor); });
}

}  // namespace gradmark::cuda::kernels
